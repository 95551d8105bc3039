"""What the benchmarks share: real data, timers, and a Markdown table to print."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from tests.shared import SHARED

DATA = SHARED / "data"
COMMAND = [str(Path(sys.executable).with_name("crossbiome"))]
THREADS = int(os.environ.get("BENCH_THREADS", os.cpu_count()))


def seconds(function, repeats=3):
    """The best wall time of several calls, so compiling and a cold disk do not count."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def r_seconds(code, setup="", repeats=3, **frames):
    """The best wall time of R ``code``, after ``setup``. Each keyword is a data frame in R."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for name, frame in frames.items():
            pd.DataFrame(frame).to_csv(Path(folder, f"{name}.csv"))
            lines.append(f'{name} <- read.csv("{name}.csv", row.names=1, check.names=FALSE)')
        lines.append(setup)
        lines.append(
            f"times <- sapply(1:{repeats}, function(i) {{ start <- Sys.time(); {{\n{code}\n}}\n"
            'as.numeric(Sys.time() - start, units="secs") })\ncat("\\n", min(times))'
        )
        Path(folder, "script.R").write_text("\n".join(lines))
        threads = {"OMP_NUM_THREADS": str(THREADS), "OPENBLAS_NUM_THREADS": str(THREADS)}
        done = subprocess.run(
            ["Rscript", "script.R"], cwd=folder, env=os.environ | threads,
            capture_output=True, text=True,
        )  # fmt: skip
    if done.returncode:
        raise RuntimeError(done.stderr)
    return float(done.stdout.split()[-1])


def print_table(title, rows):
    """Rows are dicts with the same keys."""
    print(f"\n### {title}\n")
    print("| " + " | ".join(rows[0]) + " |\n|" + "---|" * len(rows[0]))
    for row in rows:
        cells = (f"{value:.3g}" if isinstance(value, float) else value for value in row.values())
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def process_cost(command, folder=None):
    """Wall seconds and peak gigabytes of one run of a program."""
    with tempfile.NamedTemporaryFile("r") as peak:
        # A child forked from here would count this process's memory as its own.
        timed = ["/usr/bin/time", "--format=%M", f"--output={peak.name}", *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(timed, cwd=folder, capture_output=True, text=True)
        elapsed = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(done.stderr)
        return elapsed, int(peak.read()) * 1024 / 1e9
