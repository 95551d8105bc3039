"""How often `near_duplicates` links unrelated samples, and how many planted copies it finds."""

import itertools
import sys

import numpy as np

from benchmarks.harness import print_table
from crossbiome.stats.duplicates import near_duplicates

SAMPLES, COPIES, RUNS = 500, 20, 3
MOST_FALSE_PAIRS_A_SAMPLE, LEAST_RECALL = 1e-4, 0.95


def shares(generator, features, concentration):
    """Dirichlet samples about one skewed mean; the higher the concentration, the more alike."""
    mean = generator.lognormal(0, 2, features)
    return generator.dirichlet(concentration * mean / mean.sum(), SAMPLES)


def reprofiled(counts, generator):
    """Two cohorts, the second of which has a third of the features under other names."""
    second = np.arange(SAMPLES) >= SAMPLES // 2
    renamed = second[:, None] & (generator.random(counts.shape[1]) < 1 / 3)
    return np.hstack([counts * ~renamed, counts * renamed]).astype(float), second


def false_pairs():
    rows = []
    for features in (5, 15, 50, 300):
        found = tables = 0
        designs = itertools.product((0.5, 5, 50, 1e4), (50, 2000, 1e6), range(RUNS))
        for seed, (concentration, depth, _) in enumerate(designs):
            generator = np.random.default_rng([features, seed])
            counts = generator.multinomial(int(depth), shares(generator, features, concentration))
            # With a cohort each, every pair is held to the more lenient rule.
            found += len(near_duplicates(counts.astype(float), groups=np.arange(SAMPLES)))
            values, cohorts = reprofiled(counts, generator)
            found += len(near_duplicates(values, groups=cohorts))
            tables += 2
        rows.append({"features": features, "samples": tables * SAMPLES, "false pairs": found})
    return rows


def recall():
    changes = {
        "exact, in other units": lambda p, g: 100 * p,
        "each value changed by about 5%": lambda p, g: p * g.lognormal(0, 0.05, p.shape),
        "sequenced again, 100,000 reads": lambda p, g: g.multinomial(100_000, p),
        "sequenced again, 10,000 reads": lambda p, g: g.multinomial(10_000, p),
    }
    rows = []
    for name, change in changes.items():
        found = {"across cohorts": 0, "within a cohort": 0}
        for seed in range(RUNS):
            generator = np.random.default_rng(seed)
            counts = generator.multinomial(1_000_000, shares(generator, 300, 30))
            values = np.vstack([counts, change(counts[:COPIES] / 1e6, generator)]).astype(float)
            for place, groups in zip(found, (np.arange(len(values)) < SAMPLES, None), strict=True):
                pairs = near_duplicates(values, groups=groups)
                found[place] += (pairs["second"] - pairs["first"] == SAMPLES).sum()
        rows.append({"copy": name} | {k: float(v / (RUNS * COPIES)) for k, v in found.items()})
    return rows


if __name__ == "__main__":
    null, planted = false_pairs(), recall()
    print_table("Unrelated Dirichlet-multinomial samples", null)
    print_table("Share of planted copies found", planted)
    too_many = any(row["false pairs"] > MOST_FALSE_PAIRS_A_SAMPLE * row["samples"] for row in null)
    sys.exit(too_many or any(row["across cohorts"] < LEAST_RECALL for row in planted))
