"""Case-control cohorts from different populations, after scenario 1 of Gao's dissertation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossbiome.simulate.communities import (
    closed,
    common_community,
    draw_counts,
    fold_changes,
    species_names,
    variation,
)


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
    common = common_community(features, random)
    # Among the commoner species, so that every cohort can show them.
    candidates = np.argsort(-common)[: max(disease_features, features // 10)]
    disease = random.choice(candidates, disease_features, replace=False)
    change = fold_changes(features, disease, effect)

    counts, sheets = [], []
    for number, size in enumerate(sizes, 1):
        population = difference * variation(common, random) + (1 - difference) * common
        is_case = np.arange(size) % 2 == 1
        for mean, people in ((population, ~is_case), (closed(population * change), is_case)):
            counts.append(draw_counts(mean, people.sum(), concentration, reads, random))
            ids = [f"C{number}-{person + 1:04}" for person in np.flatnonzero(people)]
            diagnosis = "case" if people is is_case else "control"
            sheets.append(pd.DataFrame({"study": f"Cohort {number}", "diagnosis": diagnosis}, ids))
    metadata = pd.concat(sheets).rename_axis("sample_id")
    names = species_names(features)
    table = pd.DataFrame(np.concatenate(counts), metadata.index, names)
    truth = pd.DataFrame({"feature": names[disease], "fold_change": change[disease]})
    return Cohorts(table.sort_index(), metadata.sort_index(), truth)
