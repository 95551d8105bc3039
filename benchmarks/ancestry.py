"""``crossbiome ancestry`` against fastmixture, whole command against whole command.

fastmixture is found on PATH. Install it apart from crossbiome, as with `pipx install fastmixture`.
It can need ten minutes, so it is stopped after BENCH_PEER_SECONDS (default 45) and judged by the
last log-likelihood that it printed. Each crossbiome run compiles its kernels afresh.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import crossbiome
from benchmarks.harness import COMMAND, DATA, THREADS, print_table, process_cost

K = 5
PATIENCE = float(os.environ.get("BENCH_PEER_SECONDS", 45))
EVERY_VARIANT = ["--unfiltered"]


def run_peer(command):
    """Its seconds, its output, and whether it ended by itself."""
    start = time.perf_counter()
    try:
        output = subprocess.run(
            list(map(str, command)), env=os.environ | {"PYTHONUNBUFFERED": "1"}, timeout=PATIENCE,
            capture_output=True, check=True,
        ).stdout  # fmt: skip
        finished = True
    except subprocess.TimeoutExpired as stopped:
        output, finished = stopped.stdout or b"", False
    return time.perf_counter() - start, output.decode(), finished


def compare(name, prefix, folder):
    out = folder / name
    ours = [*COMMAND, "ancestry", prefix, "--k", K, *EVERY_VARIANT]
    ours += ["--threads", THREADS, "--out", out]
    seconds, _ = process_cost(ours, NUMBA_CACHE_DIR=str(folder / f"{name}-kernels"))
    reached = json.loads((out / "run.json").read_text())["log_likelihood"]
    peer = ["fastmixture", "--bfile", prefix, "--K", K, "--threads", THREADS, "--out", out]
    theirs, log, finished = run_peer(peer)
    printed = re.findall(r"(?i)log-like\w*: (-[\d.]+)", log)
    more = "" if finished else "over "
    return {
        "genotypes": name,
        "crossbiome (s)": seconds,
        "fastmixture (s)": f"{more}{theirs:.0f}",
        "ratio": f"{more}{theirs / seconds:.1f}",
        "crossbiome's log-likelihood": f"{reached:,.1f}",
        "fastmixture's": f"{float(printed[-1]):,.1f}" if printed else "none yet",
    }


def main():
    if shutil.which("fastmixture") is None:
        sys.exit("fastmixture is not on PATH. Install it apart: pipx install fastmixture")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        crossbiome.simulate(
            "genotypes", people=5000, variants=20_000, populations=K, spectrum="uniform",
            out=folder / "source",
        )  # fmt: skip
        panels = {name: DATA / "genotypes" / name for name in ("hapmap3", "1kg")}
        panels["5,000 x 20,000 simulated"] = folder / "source" / "genotypes"
        rows = [compare(name, prefix, folder) for name, prefix in panels.items()]
    print_table(f"Ancestry with K = {K}, threads: {THREADS}", rows)


if __name__ == "__main__":
    main()
