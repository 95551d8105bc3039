"""The share of ``profile`` that crossbiome's own steps take, and the vote on a large catalogue."""

import os
import resource
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import crossbiome
from benchmarks.harness import THREADS, print_table, process_cost, python_cost

SAMPLES, DEPTHS = 3, (4_000, 100_000)
GENOMES, REFERENCES = 140_000, 15_000

# Python loads this at start-up, so every Python process reports its CPU time as it ends.
REPORTER = """
import atexit, os, sys, time

@atexit.register
def report():
    words = sys.orig_argv
    with open(os.environ["TIMES"], "a") as times:
        print(words[2] if words[1] == "-m" else "tool", time.process_time(), file=times)
"""
TIMED_AWK = """#!/bin/bash
TIMEFORMAT=$'awk %3U\\nawk %3S'
{{ time {awk} "$@" 2>&3; }} 3>&2 2>>"$TIMES"
"""
LINEAGES = f"""
from crossbiome.reads.indexes import vote

lineages = [
    ("Viruses", "P", "C", f"O{{n // 1000}}", f"F{{n // 100}}", f"G{{n // 10}}", f"S{{n}}")
    for n in range({REFERENCES})
]
"""
VOTE = f"""
with open("hits.tsv") as hits:
    outcome = vote(hits, lineages, [50] * {GENOMES})
with open("families", "w") as families:
    print(sum(len(lineage) >= 5 for lineage, _ in outcome), file=families)
"""


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def own_share(folder, depth):
    """Ours are the command itself, with its report, and the workflow's Python and awk steps."""
    crossbiome.simulate("reads", samples=SAMPLES, depth=depth, out=folder)
    taxonomy = {"taxonomy": folder / "taxonomy.tsv"}
    crossbiome.index("centrifuge", folder / "bacteria.fna", **taxonomy, out=folder / "known")
    crossbiome.index("host", folder / "host.fna", out=folder / "host")
    crossbiome.index(
        "phages", folder / "phages.fna", proteins=folder / "proteins.faa", **taxonomy,
        out=folder / "phages",
    )  # fmt: skip
    (folder / "sitecustomize.py").write_text(REPORTER)
    (folder / "awk").write_text(TIMED_AWK.format(awk=shlex.quote(shutil.which("awk"))))
    (folder / "awk").chmod(0o755)
    environment = {"TIMES": str(folder / "times")}
    for name in ("PATH", "PYTHONPATH"):
        environment[name] = os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
    command = (
        "-m crossbiome profile samples.tsv --centrifuge known --host host --phages phages --novel "
        f"--hold-out cohort2 --threads {THREADS}"
    )
    before = children_cpu()
    wall, _ = process_cost([sys.executable, *command.split()], folder, **environment)
    cpu = children_cpu() - before
    times = [line.split() for line in (folder / "times").read_text().splitlines()]

    def spent(*starts):
        return sum(float(seconds) for name, seconds in times if name.startswith(starts))

    own = spent("crossbiome", "awk")
    return {
        "pairs a sample": f"{depth:,}", "wall (s)": wall, "CPU (s)": cpu,
        "Snakemake (s)": spent("snakemake"), "own steps (s)": own, "own share": f"{own / cpu:.1%}",
    }  # fmt: skip


def write_hits(path):
    """About 50 genes a genome, most with a hit near one reference, and a tenth with a tie."""
    rng, count = np.random.default_rng(0), 0
    with path.open("w") as out:
        for genome in range(GENOMES):
            genes = rng.integers(10, 91)
            rows = np.repeat(np.arange(genes), 1 + (rng.random(genes) < 0.1))
            near = (rng.integers(REFERENCES) + rng.integers(0, 30, len(rows))) % REFERENCES
            hits = np.where(rng.random(len(rows)) < 0.7, near, rng.permutation(near) // 2)
            pairs = zip(rows.tolist(), hits.tolist(), strict=True)
            out.writelines(f"{genome}_{gene}\t{hit}_123456\t1.5e-30\t211\n" for gene, hit in pairs)
            count += len(rows)
    return count


def large_vote(folder):
    count = write_hits(folder / "hits.tsv")
    seconds, peak = python_cost(VOTE, LINEAGES, folder)
    families = (folder / "families").read_text()
    return {
        "genomes": f"{GENOMES:,}", "hits": f"{count:,}", "given a family": f"{int(families):,}",
        "time (s)": seconds, "peak (GB)": peak,
    }  # fmt: skip


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = [own_share(Path(scratch, str(depth)), depth) for depth in DEPTHS]
        print_table(f"profile on {2 * SAMPLES} samples: host, phages, known and novel", rows)
        print_table("The vote on a phage catalogue's taxonomy", [large_vote(Path(scratch))])
