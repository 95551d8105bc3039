"""Reading and writing TSV against pandas, and reading a sparse BIOM table and folders of profiles.

Each table is read once, in a process of its own, after the imports. Nine cells in ten are zero.
Memory is the peak beyond that of the imports. Unlike `pandas.read_csv`, crossbiome also works out
the encoding, layout, names, units and the file's digest, and it turns a table of under 50 million
cells whose samples are in columns by copying it. Small tables can therefore be slower to read than
with pandas. `BENCH_SAMPLES` sets the larger size.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import biom
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.harness import compared, print_table, python_cost, seconds
from crossbiome.io.load import load_dataset
from crossbiome.io.output.tidy import write_tidy

SAMPLES = int(os.environ.get("BENCH_SAMPLES", 10_000))
FEATURES = 20_000
OURS = "from crossbiome.io.load import load_dataset as read"
PANDAS = "import pandas; read = lambda path: pandas.read_csv(path, sep='\\t', index_col=0)"


def measure(setup, path):
    """Seconds and extra bytes of memory for one read."""
    elapsed, peak = python_cost(f"read({str(path)!r})", setup)
    return elapsed, 1e9 * (peak - python_cost("", setup)[1])


def write_table(path, size, shares, samples_in_rows):
    """Nine cells in ten are zero. A hundred distinct rows repeat, so that writing is quick."""
    samples, features = [f"S{n}" for n in range(size)], [f"OTU{n}" for n in range(FEATURES)]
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


def large_tables(size, folder):
    result = size * FEATURES * 8
    for name, shares, in_rows in [
        ("counts, samples in columns", False, False),
        ("fractions, samples in rows", True, True),
    ]:
        write_table(folder / "table.tsv", size, shares, in_rows)
        ours, our_memory = measure(OURS, folder / "table.tsv")
        theirs, their_memory = measure(PANDAS, folder / "table.tsv")
        memory = {"memory / result": our_memory / result, "same for pandas": their_memory / result}
        yield {"table": name} | compared(ours, theirs) | memory


def written_tables(folder):
    random, rows = np.random.default_rng(0), 300_000
    names = [f"g__Genus{n}|s__Species{n}" for n in range(700)]
    pairs = {side: random.choice(names, rows) for side in ("first", "second")}
    pairs |= {name: random.normal(size=rows) for name in ("effect", "ci_low", "ci_high")}
    shares = random.lognormal(-9, 3, (600, 3000)) * (random.random((600, 3000)) < 0.3)
    for name, frame in {
        "300,000 pairs of features": pd.DataFrame(pairs | {"p": random.random(rows) ** 3}),
        "600 x 3,000 fractions": pd.DataFrame(shares).reset_index(),
    }.items():
        ours = seconds(partial(write_tidy, frame, folder / "table.tsv"))
        theirs = seconds(partial(frame.to_csv, folder / "table.tsv", sep="\t", index=False), 1)
        yield {"table": name} | compared(ours, theirs)


def sparse_biom(folder):
    shape = (200_000, 2_000)
    values = sparse.csr_matrix((sparse.random_array(shape, density=2e-3, rng=0) * 500).ceil())
    ids = [f"{n:032x}" for n in range(shape[0])], [f"S{n}" for n in range(shape[1])]
    with h5py.File(folder / "table.biom", "w") as store:
        biom.Table(values, *ids).to_hdf5(store, "benchmark")
    time, memory = measure(OURS, folder / "table.biom")
    yield {"time (s)": time, "memory (GB)": memory / 1e9, "if dense (GB)": 8e-9 * np.prod(shape)}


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
        yield {"profiles": count, "time (s)": time, "ms a profile": 1000 * time / count}


def main():
    for title, rows in [
        *(
            (f"A TSV of {size:,} samples x {FEATURES:,} features", partial(large_tables, size))
            for size in (600, SAMPLES)
        ),
        ("Writing a TSV", written_tables),
        ("A sparse BIOM table of 2,000 samples x 200,000 ASVs", sparse_biom),
        ("Folders of MetaPhlAn profiles", profile_folders),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            print_table(title, list(rows(Path(folder))))


if __name__ == "__main__":
    main()
