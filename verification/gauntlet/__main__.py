"""Runs the gauntlet, or some of its cells. It fails if a default misses its rate.

python -m verification.gauntlet --designs bloom,cages --analyses differential --replicates 40
"""

import argparse
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from verification.gauntlet import page
from verification.gauntlet.analyses import ANALYSES
from verification.gauntlet.designs import DESIGNS
from verification.gauntlet.running import cells, run, stored
from verification.gauntlet.scoring import power_of_methods, summarise, verdict

SHOWN = ["design", "measure", "signal", "n", "error", "se", "coverage", "power", "equal_fdr_power"]


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    names = partial(str.split, sep=",")
    add("--designs", type=names, help=", ".join(DESIGNS))
    add(
        "--analyses",
        type=names,
        help=f"{', '.join(ANALYSES)}, associate:MODEL, or a differential method",
    )
    add("--tables", type=names, help="only these of each design's tables")
    add("--signal", choices=("signal", "none"), help="only the cells with it, or those without")
    add("--replicates", type=int, default=100, help="of each cell, dealt round its tables")
    add("--per-table", action="store_true", help="that many replicates on each table")
    add("--by-table", action="store_true", help="also print each table's own rates")
    add("--processes", type=int, default=1)
    add("--results", type=Path, help="a folder that keeps replicates, which are not run again")
    add("--again", action="store_true", help="first discard the chosen cells from --results")
    add("--write", action="store_true", help="rewrite the table of docs/error-rates.md")
    options = parser.parse_args()
    if unknown := set(options.designs or ()) - set(DESIGNS):
        parser.error(f"there is no design {', '.join(unknown)}")
    return options


def measure(chosen, options):
    groups = defaultdict(list)
    for cell in chosen:
        groups[cell.design, cell.signal].append(cell)
    work = partial(
        run,
        replicates=options.replicates,
        per_table=options.per_table,
        only_tables=options.tables,
        folder=options.results,
    )
    results = {}
    with ProcessPoolExecutor(options.processes) as pool:
        for number, done in enumerate(pool.map(work, groups.values()), 1):
            print(f"{number} of {len(groups)}: {next(iter(done)).design}", file=sys.stderr)
            results |= done
    return {cell: results[cell] for cell in chosen if results[cell]}


def show(title, rates):
    table = rates[[*SHOWN, "auc", "missed"]].dropna(axis=1, how="all")
    print(f"\n{title}\n{table.to_string(index=False, na_rep='', float_format='{:.3f}'.format)}")


def show_by_table(results):
    for table in sorted({key.split()[0] for replicates in results.values() for key in replicates}):
        own = {
            cell: {key: one for key, one in replicates.items() if key.split()[0] == table}
            for cell, replicates in results.items()
        }
        show(table, summarise({cell: kept for cell, kept in own.items() if kept}))


def show_failures_and_time(results):
    seconds = Counter()
    for cell, replicates in results.items():
        seconds[cell.analysis] += sum(one["seconds"] for one in replicates.values())
        failures = [(key, one["failure"]) for key, one in replicates.items() if "failure" in one]
        if failures:
            print(f"{cell} failed {len(failures)} times, first on {': '.join(failures[0])}")
    print("CPU seconds:", ", ".join(f"{name} {spent:.1f}" for name, spent in seconds.items()))


def main():
    options = parse()
    chosen = list(cells(options.designs, options.analyses))
    if options.signal:
        chosen = [cell for cell in chosen if cell.signal == (options.signal == "signal")]
    if options.results:
        options.results.mkdir(parents=True, exist_ok=True)
        for cell in chosen if options.again else ():
            (options.results / f"{cell}.json").unlink(missing_ok=True)
    results = measure(chosen, options)
    if not results:
        sys.exit("No cell crosses these designs, analyses and tables.")
    if options.by_table:
        show_by_table(results)
    rates = summarise(results)
    show("All tables", rates)
    if len(powers := power_of_methods(rates)):
        print(f"\n{powers.round(3).to_string()}")
    print(f"\n{verdict(rates)}")
    show_failures_and_time(results)
    if options.write:
        everything = {cell: results.get(cell) or stored(cell, options.results) for cell in cells()}
        if lacking := [str(cell) for cell, replicates in everything.items() if not replicates]:
            sys.exit(f"The page needs every cell, and {len(lacking)} are not run: {lacking[0]}...")
        page.write(summarise(everything))
    return int(rates["missed"].any())


if __name__ == "__main__":
    sys.exit(main())
