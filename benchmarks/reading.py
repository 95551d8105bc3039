"""Reading: a large TSV against pandas, a sparse BIOM table, and folders of profiles."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import biom
import h5py
import numpy as np
from scipy import sparse

from benchmarks.harness import print_table, seconds
from crossbiome.io.load import load_dataset

SAMPLES = int(os.environ.get("BENCH_SAMPLES", 10_000))
FEATURES = 20_000
OURS = "from crossbiome.io.load import load_dataset as read"
PANDAS = "import pandas; read = lambda path: pandas.read_csv(path, sep='\\t', index_col=0)"
# A process of its own, whose peak memory (VmHWM, on Linux) is that of one read alone.
PROGRAM = """
import json, re, sys, time
{setup}
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before, start = peak(), time.perf_counter()
read(sys.argv[1])
print(json.dumps([time.perf_counter() - start, peak() - before]))
"""


def measure(setup, path):
    """Seconds and extra bytes of memory for one read."""
    command = [sys.executable, "-c", PROGRAM.format(setup=setup), str(path)]
    return json.loads(subprocess.check_output(command))


def write_table(path, shares, samples_in_rows):
    """Nine cells in ten are zero. A hundred distinct rows repeat, so that writing is quick."""
    samples, features = [f"S{n}" for n in range(SAMPLES)], [f"OTU{n}" for n in range(FEATURES)]
    rows, columns = (samples, features) if samples_in_rows else (features, samples)
    random = np.random.default_rng(0)
    shape = (100, len(columns))
    values = random.integers(1, 3000, shape) * (random.random(shape) < 0.1)
    if shares:
        values = values / values.sum(axis=1, keepdims=True)
    lines = ["\t".join(map(str, row)) for row in values.tolist()]
    with path.open("w") as file:
        file.write("\t".join(["id", *columns]) + "\n")
        file.writelines(f"{name}\t{lines[n % 100]}\n" for n, name in enumerate(rows))


def large_tables(folder):
    result = SAMPLES * FEATURES * 8
    for name, shares, in_rows in [
        ("counts, samples in columns", False, False),
        ("fractions, samples in rows", True, True),
    ]:
        write_table(folder / "table.tsv", shares, in_rows)
        ours, our_memory = measure(OURS, folder / "table.tsv")
        theirs, their_memory = measure(PANDAS, folder / "table.tsv")
        yield {
            "table": name, "crossbiome (s)": ours, "pandas (s)": theirs, "speed-up": theirs / ours,
            "memory / result": our_memory / result, "same for pandas": their_memory / result,
        }  # fmt: skip


def sparse_biom(folder):
    shape = (200_000, 2_000)
    values = sparse.csr_matrix((sparse.random_array(shape, density=2e-3, rng=0) * 500).ceil())
    ids = [f"{n:032x}" for n in range(shape[0])], [f"S{n}" for n in range(shape[1])]
    with h5py.File(folder / "table.biom", "w") as store:
        biom.Table(values, *ids).to_hdf5(store, "benchmark")
    time, memory = measure(OURS, folder / "table.biom")
    yield {"seconds": time, "memory (MB)": round(memory / 1e6), "if dense (MB)": 3200}


def profile_folders(folder):
    """Each profile lists 100 of 3,000 species, and the ranks above them."""
    random = np.random.default_rng(0)
    written = 0
    for count in (1250, 2500, 5000):
        for number in range(written, count):
            rows = {}
            for species in random.choice(3000, 100, replace=False).tolist():
                genus = f"k__Bacteria|p__P{species % 10}|g__G{species % 300}"
                for clade in (
                    "k__Bacteria",
                    genus.rpartition("|")[0],
                    genus,
                    f"{genus}|s__S{species}",
                ):
                    rows[clade] = rows.get(clade, 0) + 1.0
            lines = "".join(f"{clade}\t\t{share}\t\n" for clade, share in rows.items())
            header = "#mpa_v30\n#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\n"
            (folder / f"S{number}_profile.txt").write_text(header + lines)
        written = count
        time = seconds(lambda: load_dataset(folder), repeats=1)
        yield {"profiles": count, "seconds": time, "ms a profile": 1000 * time / count}


def main():
    for title, rows in [
        (f"A TSV of {SAMPLES:,} samples x {FEATURES:,} features", large_tables),
        ("A sparse BIOM table of 2,000 samples x 200,000 ASVs", sparse_biom),
        ("Folders of MetaPhlAn profiles", profile_folders),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            print_table(title, list(rows(Path(folder))))


if __name__ == "__main__":
    main()
