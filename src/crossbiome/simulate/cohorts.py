"""Case-control cohorts from different populations, after scenario 1 of Gao's dissertation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

_SPECIES_PER_GENUS = 4


class Cohorts(NamedTuple):
    counts: pd.DataFrame
    """Samples x species."""
    metadata: pd.DataFrame
    """``study`` and ``diagnosis`` (case or control)."""
    truth: pd.DataFrame
    """Each disease ``feature``, and its ``fold_change`` in cases."""


def simulate_cohorts(
    sizes: Sequence[int] = (140, 120, 100, 160, 80),
    *,
    features: int = 400,
    disease_features: int = 10,
    effect: float = 1.6,
    difference: float = 1.0,
    concentration: float = 80.0,
    reads: int = 100_000,
    seed: int = 0,
) -> Cohorts:
    """Cohorts of these sizes, each half cases and half controls.

    Cohort k has the mean composition ``difference * v_k + (1 - difference) * v``, where ``v`` is a
    common log-normal community and ``v_k`` a log-normal variation of it. In cases, half of the
    disease features are multiplied by ``effect`` and half divided by it. Each person is a
    Dirichlet draw around the mean, and each sample a multinomial draw of ``reads`` reads.

    The dissertation's ``concentration`` is 1e6, at which people hardly differ and an ``effect`` of
    1.05 shows. The default gives the zeros and the spread of real stool, and needs larger effects.
    """
    random = np.random.default_rng(seed)
    common = _closed(random.lognormal(0, 1.8, features))
    # Among the commoner species, so that every cohort can show them.
    candidates = np.argsort(-common)[: max(disease_features, features // 10)]
    disease = random.choice(candidates, disease_features, replace=False)
    change = np.ones(features)
    change[disease] = np.where(np.arange(disease_features) % 2, 1 / effect, effect)

    counts, sheets = [], []
    for number, size in enumerate(sizes, 1):
        own = _closed(common * random.lognormal(0, 0.6, features))
        population = difference * own + (1 - difference) * common
        is_case = np.arange(size) % 2 == 1
        for mean, people in ((population, ~is_case), (_closed(population * change), is_case)):
            shares = random.dirichlet(concentration * mean, people.sum())
            counts.append(random.multinomial(reads, shares))
            ids = [f"C{number}-{person + 1:04}" for person in np.flatnonzero(people)]
            diagnosis = "case" if people is is_case else "control"
            sheets.append(pd.DataFrame({"study": f"Cohort {number}", "diagnosis": diagnosis}, ids))
    metadata = pd.concat(sheets).rename_axis("sample_id")
    genera = [f"Genus{f // _SPECIES_PER_GENUS + 1}" for f in range(features)]
    names = pd.Index(f"g__{genus}|s__{genus}_species{f + 1}" for f, genus in enumerate(genera))
    table = pd.DataFrame(np.concatenate(counts), metadata.index, names)
    truth = pd.DataFrame({"feature": names[disease], "fold_change": change[disease]})
    return Cohorts(table.sort_index(), metadata.sort_index(), truth)


def _closed(amounts: np.ndarray) -> np.ndarray:
    return amounts / amounts.sum()
