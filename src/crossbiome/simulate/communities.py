"""The mean compositions of populations, and samples of their people."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crossbiome.data.study import Study
from crossbiome.data.units import dense
from crossbiome.errors import InputError, choose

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


def synthetic_populations(populations: int, features: int, seed: int) -> pd.DataFrame:
    """Populations x features: log-normal variations of one log-normal community."""
    random = np.random.default_rng(seed)
    common = common_community(features, random)
    shares = [variation(common, random) for _ in range(populations)]
    return pd.DataFrame(shares, columns=species_names(features))


def template_populations(study: Study, names: Sequence[str], features: int) -> pd.DataFrame:
    """Populations x features: the pooled composition of each named cohort.

    The features are the ``features`` most variable of each cohort but the last, which is the test
    population, taken together.
    """
    dataset = study.dataset
    if not dataset.units.is_abundance:
        raise InputError(
            "A template must hold counts or relative abundances, and this table's values are "
            f"{dataset.units}. Give the untransformed table, or say what it holds with --units."
        )
    names = [choose(name, study.cohorts, "--templates cohort") for name in names]
    tables = [dense(dataset.values[np.flatnonzero(study.cohort == name)]) for name in names]
    kept = np.zeros(len(dataset.features), bool)
    for table in tables[:-1] or tables:
        ranked = np.lexsort((dataset.features, -table.var(axis=0)))
        kept[ranked[table.max(axis=0)[ranked] > 0][:features]] = True
    totals = pd.DataFrame([table.sum(axis=0) for table in tables], names, dataset.features)
    totals = totals.loc[:, kept].sort_index(axis=1)
    if not totals.iloc[-1].any():
        raise InputError(
            f"Template {names[-1]!r} has none of the other templates' features. Check that all "
            "cohorts name their features alike."
        )
    return totals.div(totals.sum(axis=1), axis=0)
