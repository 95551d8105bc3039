"""Columns outside the design that go with both the outcome and the community."""

from dataclasses import replace

import numpy as np

from crossbiome.cohorts.groupings import Grouping, Samples, first_rows, holds, means
from crossbiome.data.columns import fold
from crossbiome.data.study import Study
from crossbiome.stats.groups import centre_within, group_codes
from crossbiome.stats.regression.design import build_design
from crossbiome.stats.regression.linear import orthonormal
from crossbiome.stats.resemblance import directions, resemblance

_MOST_NAMED = 3
_OF_OUTCOME = 0.02  # the least shares of variance, as adjusted R squared
_OF_COMMUNITY, _IF_NESTED = 0.002, 0.03
_LEAST_LOSS = 0.1  # of the outcome's share, for the headline


def name_confounders(study: Study, samples: Samples) -> Study:
    """Note what remains of the outcome beside each. It may be a consequence, so none is used."""
    if study.outcome is None:
        return study
    levels = [codes for _, codes in study.design.levels]
    used = set(map(fold, [*study.covariates, *(codes.name for codes in levels)]))
    unit = group_codes(study.subject[samples.order])
    shares = {
        column.name: _shares(samples, column)
        for column in samples.columns
        if fold(column.name) not in used and _goes_with_both(samples, column, unit)
    }
    kept = {name: _kept(*shares[name]) for name in shares}
    telling = [name for name in kept if len({f"{share:.1%}" for share in shares[name]}) > 1]
    names = sorted(telling, key=kept.__getitem__)[:_MOST_NAMED]
    dataset, remarks = study.dataset, study.design.remarks
    for name in names:
        before, after = shares[name]
        text = (
            f"Column {name!r} goes with both the outcome and the community: adjusted for it, the "
            f"outcome's share of the community's variance is {after:.1%} in place of {before:.1%}."
        )
        advice = f" Unless it follows from the outcome, consider --covariates {name}."
        if np.isnan(after):
            text = f"Column {name!r} goes wholly with the outcome, so its effect may be all of it."
            advice = " No adjustment can tell them apart."
        weighty = kept[name] < 1 - _LEAST_LOSS
        dataset = dataset.noting(text + advice, warning=weighty)
        if name == names[0] or weighty:
            remarks += (text,)
    separable = (name for name in names if not np.isnan(shares[name][1]))
    suspect = next((name for name in separable if kept[name] < 1 - _LEAST_LOSS), None)
    design = replace(study.design, confounders=tuple(names), suspect=suspect, remarks=remarks)
    return replace(study, dataset=dataset, design=design)


def _kept(before: float, after: float) -> float:
    return 0 if np.isnan(after) else after / before if before else 1


def _goes_with_both(samples: Samples, column: Grouping, unit: np.ndarray) -> bool:
    """Within cohorts. A unit counts once for each of its values."""
    classes = column.classes
    known = classes >= 0
    if known.mean() < 0.5 or len(np.unique(classes)) > len(classes) / 3:
        return False
    if holds(unit, column.groups) and column.groups.max() >= unit.max():
        return False  # the units by another name, or their parts
    cells = group_codes(unit, classes, samples.classes)
    first = first_rows(cells)
    kept = np.flatnonzero(known[first])
    groups, cohort = classes[first][kept], samples.cohort[first][kept]
    with_outcome = resemblance(means(samples.outcome, cells)[kept], groups, cohort)
    if with_outcome.p > 0.05 or with_outcome.share < _OF_OUTCOME:
        return False
    # Within the outcome lie its other names and its stages, but also a run of cases alone.
    nested = holds(samples.classes[known], classes[known])
    if nested and (column.role in ("run", "cohort", "place") or column.noun):
        return True
    if nested and any(_completes(samples, other, column) for other in samples.columns):
        return False
    strata = group_codes(cohort, samples.classes[first][kept])
    rows = directions(means(samples.profiles, cells)[kept], strata)
    alike = resemblance(rows, groups, strata)
    return alike.p < 0.01 and alike.share > (_IF_NESTED if nested else _OF_COMMUNITY)


def _completes(samples: Samples, other: Grouping, column: Grouping) -> bool:
    """Whether ``column`` merely joins the outcome and another column, which is judged itself."""
    cells = group_codes(samples.classes, other.groups)
    coarser = other.groups.max() < column.groups.max()
    return coarser and holds(cells, column.groups) and holds(column.groups, cells)


def _shares(samples: Samples, column: Grouping) -> tuple[float, float]:
    """The outcome's share of the variance within cohorts, beyond chance: as it is, and adjusted.

    The second is NaN where the column leaves nothing of the outcome.
    """
    known = column.classes >= 0
    cohort = group_codes(samples.cohort[known])
    covariates = samples.study.covariates.iloc[samples.order[known]]
    others = np.zeros((known.sum(), 1))
    if len(covariates.columns):
        others = build_design(covariates, allow_collinear=True).matrix
    profiles, outcome = samples.profiles[known], samples.outcome[known]
    total = np.square(centre_within(profiles, cohort)).sum()
    shares = []
    for strata in (cohort, group_codes(cohort, column.classes[known])):
        terms = centre_within(np.column_stack([others, outcome]), strata)
        without, full = orthonormal(terms[:, : others.shape[1]])[0], orthonormal(terms)[0]
        centred = centre_within(profiles, strata)
        base, explained = (np.square(basis.T @ centred).sum() for basis in (without, full))
        free = max(len(strata) - strata.max() - 1 - full.shape[1], 1)
        added = full.shape[1] - without.shape[1]
        chance = added * (np.square(centred).sum() - explained) / free
        shares.append(max(explained - base - chance, 0) / total if added else np.nan)
    return shares[0], shares[1]
