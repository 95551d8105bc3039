"""Found cohorts that are too small to be tested one by one: fixed blocks, or else the units."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from crossbiome.cohorts.samples import outcome_values
from crossbiome.data.study import ONE_COHORT, Study
from crossbiome.errors import listing
from crossbiome.stats.groups import centre_within, group_codes, in_main_cohort

SmallCohorts = Literal["pooled", "blocks", "units"]
SMALL_COHORT = "small cohort"

_LARGE, _IN_LARGE = 30, 0.8  # samples of a cohort, and the share of all that such cohorts hold
_FEWEST_UNITS = 6
_HARDLY = 0.1  # of a term's variance, within blocks


def are_small(cohort: np.ndarray) -> bool:
    """Whether there are under two large cohorts, or the small ones hold a good part of all."""
    sizes = np.bincount(group_codes(cohort))
    large = sizes[sizes >= _LARGE]
    return len(large) < 2 or large.sum() < _IN_LARGE * len(cohort)


def with_small_cohorts(study: Study, use: SmallCohorts) -> Study:
    """As one cohort, unless they are to be pooled or are too few to be the units."""
    if use == "pooled" or (use == "units" and len(study.cohorts) < _FEWEST_UNITS):
        return study
    name = str(study.design.cohort)
    blocked = replace(
        study,
        cohort=np.full(len(study.y), ONE_COHORT, dtype=object),
        covariates=study.covariates.assign(**{name: study.cohort}),
        design=replace(study.design, cohort=None, block=name),
    )
    if use == "units":
        return _remark(as_units(blocked), f"Each group of {name!r} is held out as a whole.")
    outcome = pd.DataFrame({"outcome": outcome_values(study)})
    if study.outcome is not None and lies_between_blocks(blocked, outcome):
        return with_unit_remark(as_units(blocked), name, [study.outcome.column])
    return _remark(
        blocked,
        f"Too much of the study is in small groups of {name!r} to test each by itself, so one "
        f"model adjusts for all {len(study.cohorts):,} as fixed blocks.",
    )


def lies_between_blocks(study: Study, term: pd.DataFrame) -> bool:
    """Whether a term hardly varies within the blocks, and they are enough to be compared."""
    if study.design.block is None:
        return False
    known = term.notna().all(axis=1).to_numpy()
    blocks = study.covariates[study.design.block].to_numpy()[known]
    if len(set(blocks)) < _FEWEST_UNITS:
        return False
    columns = pd.get_dummies(term[known]).to_numpy(dtype=float)
    within = np.square(centre_within(columns, group_codes(blocks))).sum()
    return bool(within < _HARDLY * np.square(columns - columns.mean(axis=0)).sum())


def as_units(study: Study) -> Study:
    """The blocks as the independent units. A subject of several goes with its main one."""
    name, subject = str(study.design.block), group_codes(study.subject)
    blocks = pd.factorize(study.covariates[name], sort=True)[0]
    main, home = in_main_cohort(subject, blocks), np.empty(subject.max() + 1, dtype=int)
    home[subject[main]] = blocks[main]
    units = group_codes(home[subject])
    levels = (
        *study.design.levels,
        (SMALL_COHORT, pd.Series(units, study.dataset.samples, name=name)),
    )
    design = replace(study.design, block=None, levels=levels, unit=len(levels) - 1)
    covariates = study.covariates.drop(columns=name)
    return replace(study, subject=units, covariates=covariates, design=design)


def with_unit_remark(study: Study, name: str, terms: list[str]) -> Study:
    text = f"Within {name!r} there is hardly any variation in {listing(terms)}"
    return _remark(study, f"{text}, for which its groups are the independent units.")


def _remark(study: Study, text: str) -> Study:
    return replace(study, design=replace(study.design, remarks=(text, *study.design.remarks)))
