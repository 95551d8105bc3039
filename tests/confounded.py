"""Cohorts in which age drives both the label and the microbiome."""

import numpy as np
import pandas as pd
from scipy.special import expit


def confounded_study(seed, sizes=(80, 80, 80), own_signal=0.0, curved=False, missing=0.0):
    """Fractions and a sheet. Given age, the microbiome says nothing unless ``own_signal`` is set.

    Age moves ten of 40 taxa. With ``curved``, it does so through its distance from 60, as it does
    the risk.
    """
    random, samples = np.random.default_rng(seed), sum(sizes)
    cohort, z = np.repeat(range(len(sizes)), sizes), random.normal(size=samples)
    driver = (np.abs(z) - 0.8) / 0.6 if curved else z
    ill = random.random(samples) < expit(1.5 * driver)
    logs = random.normal(size=(samples, 40)) + random.normal(0, 0.3, (len(sizes), 40))[cohort]
    logs[:, :10] += np.outer(driver, np.tile([0.8, -0.8], 5))
    logs[:, 10:16] += np.outer(ill, np.tile([own_signal, -own_signal], 3))
    amounts = np.exp(logs) * (random.random(logs.shape) < 0.9)
    ids = [f"S{number:04}" for number in range(samples)]
    sheet = {
        "study": [f"Cohort {number + 1}" for number in cohort],
        "diagnosis": np.where(ill, "case", "control"),
        "age": np.where(random.random(samples) < missing, np.nan, np.round(60 + 10 * z, 1)),
        "sex": random.choice(["f", "m"], samples),
    }
    taxa = [f"Taxon {number:02}" for number in range(40)]
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    return pd.DataFrame(shares, ids, taxa), pd.DataFrame(sheet, ids)
