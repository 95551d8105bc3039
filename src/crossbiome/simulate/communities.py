"""The mean compositions of populations, and samples of their people."""

import numpy as np
import pandas as pd

_SPECIES_PER_GENUS = 4


def closed(amounts: np.ndarray) -> np.ndarray:
    """Shares along the last axis."""
    return amounts / amounts.sum(axis=-1, keepdims=True)


def common_community(features: int, random: np.random.Generator) -> np.ndarray:
    return closed(random.lognormal(0, 1.8, features))


def variation(common: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One population's own version of a community."""
    return closed(common * random.lognormal(0, 0.6, len(common)))


def species_names(features: int) -> pd.Index:
    genera = [f"Genus{f // _SPECIES_PER_GENUS + 1}" for f in range(features)]
    return pd.Index(f"g__{genus}|s__{genus}_species{f + 1}" for f, genus in enumerate(genera))


def fold_changes(features: int, disease: np.ndarray, effect: float) -> np.ndarray:
    """Each feature's factor in cases. The disease features go up and down in turn."""
    change = np.ones(features)
    change[disease] = np.where(np.arange(len(disease)) % 2, 1 / effect, effect)
    return change


def draw_counts(
    mean: np.ndarray, people: int, concentration: float, reads: int, random: np.random.Generator
) -> np.ndarray:
    """Each person is a Dirichlet draw around ``mean``, and each sample a multinomial draw."""
    return random.multinomial(reads, random.dirichlet(concentration * mean, people))


def log_shares(counts: np.ndarray) -> np.ndarray:
    """Natural logs of relative abundances, with 0.65 of the smallest one in place of zero."""
    shares = closed(counts)
    return np.log(np.where(shares > 0, shares, 0.65 * shares[shares > 0].min()))
