"""Do weights that see the test cohort's labels bias its AUC? Simulated, with labels of pure noise.

A method fails if its mean AUC exceeds 0.5 by more than three Monte Carlo standard errors. A mean
below 0.5 is reported and allowed: it is a property of leaving out, and flatters no model.
Each cell is the mean AUC, and its standard deviation.
"""

import sys

import numpy as np

from crossbiome.stats.ensemble_weights import validated_scores
from crossbiome.validation.targets import binary_metrics

REPEATS = 1000
METHODS = ("val-auc", "loso-auc")


def aucs(samples, models, shift, rng):
    """The AUC of the plain average, then of each method."""
    y, subject = np.arange(samples) % 2, np.arange(samples)
    predictions = rng.normal(size=(samples, models)) + shift * y[:, None]
    seed = int(rng.integers(1 << 31))
    scores = [validated_scores(m, predictions, y, subject, "binary", seed) for m in METHODS]
    once = np.ones((samples, 1))
    return [binary_metrics(y, score, once)[0, 0] for score in (predictions.mean(axis=1), *scores)]


def main():
    rng, failed = np.random.default_rng(0), False
    print(f"| signal | samples | models | avg | {' | '.join(METHODS)} |\n{'|---' * 6}|")
    for signal, shift in (("none", 0), ("equal in all models", 0.5)):
        for samples, models in ((30, 2), (30, 7), (100, 2), (100, 7), (400, 7)):
            values = np.array([aucs(samples, models, shift, rng) for _ in range(REPEATS)])
            mean, error = values.mean(axis=0), values.std(axis=0) / REPEATS**0.5
            failed |= not shift and bool((mean > 0.5 + 3 * error).any())
            cells = (f"{m:.3f} ({sd:.3f})" for m, sd in zip(mean, values.std(axis=0), strict=True))
            print(f"| {signal} | {samples} | {models} | {' | '.join(cells)} |")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
