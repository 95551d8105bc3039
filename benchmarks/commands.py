"""Every command and its Python function, on simulated inputs with a seed of their own.

The small, usual and ten-times inputs have 100, 400 and 4,000 samples: counts of 500 species in five
cohorts; for `correlate`, two tables of 100 of those species; for `ancestry` and `gwas`, 5,000
variants and 20 features. `longitudinal` gets one series of a quarter as many time points, with 30
features. Settings are the defaults, except for those in the table, which keep the run short; the
default model's section has what `--specificity 0` saves. `predict` scores with the model that
`train` saved, and `report` redraws the result of `evaluate`. `demo` makes its own 600 samples, and
stands under small.

A command is timed as a whole process, which starts Python, reads the files and writes the result
and its report. The function reads the same files and gets no `out`, in a Python that has already
called it on the small input. A cold run is the first on the small input, imports included, with
empty caches of compiled kernels and of fonts. A kernel that only a larger input needs is compiled
within that input's Python time. Each figure is one run, and memory is the whole process's peak.
Growth is the ten-times input's time over the usual one's.

Distance correlation, PERMANOVA and kinship take every pair of samples, so `correlate`, `diversity`
and `gwas` can grow by more than ten. So can the models: their trees get deeper.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import crossbiome
from benchmarks.harness import COMMAND, THREADS, flags, print_table, process_cost, python_cost
from crossbiome.simulate.cohorts import simulate_cohorts

SAMPLES = {"small": 100, "usual": 400, "ten times": 4000}
COHORTS, SEED = 5, 11
FILES = ("abundance.tsv", "metadata.tsv")
DESIGN = {"outcome": "diagnosis", "case": "case", "control": "control", "cohort": "study"}


class Job(NamedTuple):
    inputs: tuple = FILES
    design: dict = DESIGN
    settings: dict = {}  # noqa: RUF012, as nothing changes it
    out: str | None = "result"
    threaded: bool = True


def jobs(samples):
    sizes = ",".join([str(samples // COHORTS)] * COHORTS)
    series = tuple(f"series/{name}" for name in FILES)
    return {
        "inspect": Job(out=None, threaded=False),
        "evaluate": Job(settings={"specificity": 0}, out="evaluated"),
        "search": Job(settings={"model": "forest:200,lasso", "select": "all,wilcoxon:0.5"}),
        "train": Job(settings={"specificity": 0}, out="model"),
        "predict": Job(("model", FILES[0]), {}, out="scores.tsv"),
        "correct": Job(design={"cohort": "study"}, out="corrected.tsv"),
        "diversity": Job(),
        "differential": Job(),
        "correlate": Job(("first.tsv", "second.tsv", FILES[1]), {"cohort": "study"}),
        "associate": Job(design={"terms": "diagnosis,age,sex", "cohort": "study"}),
        "ancestry": Job(("people/genotypes.bed",), {}, {"k": 3}),
        "gwas": Job(("people/genotypes.bed", "people/abundance.tsv"), {}),
        "longitudinal": Job(series, {"outcome": "response", "time": "time"}, {"repeats": 2}),
        "simulate": Job(("cohorts",), {"sizes": sizes, "features": 500}),
        "report": Job(("evaluated",), {}, out=None, threaded=False),
        "demo": Job((), {}),
    }


def write_inputs(samples, folder):
    folder.mkdir()
    counts, sheet, _ = simulate_cohorts([samples // COHORTS] * COHORTS, features=500, seed=SEED)
    random = np.random.default_rng(SEED)
    sheet["age"] = random.integers(20, 80, samples)
    sheet["sex"] = random.choice(["female", "male"], samples)
    common = counts[(counts > 0).sum().nlargest(200).index]
    tables = {FILES[0]: counts, FILES[1]: sheet}
    tables |= {"first.tsv": common.iloc[:, ::2], "second.tsv": common.iloc[:, 1::2]}
    for name, table in tables.items():
        table.to_csv(folder / name, sep="\t")
    crossbiome.simulate(
        "genotypes", people=samples, variants=5000, features=20, seed=SEED, out=folder / "people"
    )
    crossbiome.simulate("series", times=samples // 4, features=30, seed=SEED, out=folder / "series")


def options_of(job):
    return job.design | job.settings | ({"threads": THREADS} if job.threaded else {})


def python_call(name, size):
    """Code that calls the function in the folder of that input."""
    job = jobs(SAMPLES[size])[name]
    call = f"crossbiome.{name}(*{job.inputs!r}, **{options_of(job)!r})"
    return f"import os, crossbiome\nos.chdir({f'../{size}'!r})\n{call}"


def command_line(name, size):
    job = jobs(SAMPLES[size])[name]
    saving = ["--out", job.out, "--force"] if job.out else []
    return [*COMMAND, name, *job.inputs, *flags(options_of(job)), *saving]


def caches(folder):
    return {"NUMBA_CACHE_DIR": str(folder / "kernels"), "XDG_CACHE_HOME": str(folder)}


def measure(name, root):
    """For the command and for the function: seconds and peak gigabytes, by input."""
    cache, first = caches(root / f"{name}-command"), python_call(name, "small")
    command = {"cold": process_cost(command_line(name, "small"), root / "small", **cache)}
    function = {"cold": python_cost(first, "", root / "small", **caches(root / f"{name}-python"))}
    warm_up = python_call("evaluate", "small") if name == "demo" else first
    for size in ["small"] if name == "demo" else SAMPLES:
        function[size] = python_cost(python_call(name, size), warm_up, root / size, **cache)
        command[size] = process_cost(command_line(name, size), root / size, **cache)
    return command, function


def row(name, costs):
    settings = " ".join(flags(jobs(0)[name].settings))
    times, peaks = ({size: cost[part] for size, cost in costs.items()} for part in (0, 1))
    return (
        {"job": f"`{name} {settings}`" if settings else f"`{name}`"}
        | {f"{size} (s)": times.get(size, "") for size in ("cold", *SAMPLES)}
        | {"growth": times["ten times"] / times["usual"] if "usual" in times else ""}
        | {f"{size} (GB)": peaks.get(size, "") for size in SAMPLES}
    )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for size, samples in SAMPLES.items():
            write_inputs(samples, root / size)
        costs = {name: measure(name, root) for name in jobs(0)}
    for part, title in enumerate(("Commands", "Python functions")):
        print_table(title, [row(name, both[part]) for name, both in costs.items()])
    start = min(process_cost([*COMMAND, "--help"]) for _ in range(3))
    print_table("Starting up", [{"job": "`--help`", "time (s)": start[0], "peak (GB)": start[1]}])


if __name__ == "__main__":
    main()
