"""Pieces of a table that holds both its features and its metadata."""

import numpy as np
import pandas as pd

SAMPLES = pd.Index([f"S{number:02}" for number in range(30)], name="sample_id")
TAXA = [
    *("Bacteroides", "Blautia", "Prevotella", "Roseburia", "Bilophila", "Faecalibacterium"),
    *("Lachnospira", "Romboutsia", "Ruminococcus", "Sutterella", "Gemmiger", "Anaerostipes"),
]
ACIDS = ["Acetate", "Propionate", "Butyrate", "Valeric acid", "L-Alanine", "Glucose"]
CLINICAL = ["clin.age", "crp_mg_l", "Responder", "Calprotectin", "change", "bristol"]
RANKS = ["Kingdom", "Phylum", "Family", "Genus"]


def counts(names=TAXA, seed=0):
    random = np.random.default_rng(seed)
    shape = len(SAMPLES), len(names)
    values = random.lognormal(5, 1, shape).round() * (random.random(shape) < 0.85)
    return pd.DataFrame(values.astype(int), SAMPLES, names)


def clinical(seed=0):
    random, size = np.random.default_rng(seed + 1000), len(SAMPLES)
    columns = [
        random.integers(20, 80, size),
        [np.nan, *random.lognormal(1, 1, size - 1).round(1)],
        random.integers(0, 2, size),
        random.integers(10, 900, size),
        random.normal(size=size).round(2),
        random.integers(1, 8, size),
    ]
    return pd.DataFrame(dict(zip(CLINICAL, columns, strict=True)), SAMPLES)


def ranked(seed=0):
    """Taxa in rows, with a column for each rank and none of ids."""
    genera = [*TAXA[:10], "uncultured", ""]
    rows = [("Bacteria", "Firmicutes", f"Family{n % 2}", name) for n, name in enumerate(genera)]
    return pd.DataFrame(rows, columns=RANKS).join(counts(seed=seed).T.reset_index(drop=True))
