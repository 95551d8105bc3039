"""The outcome's effect on a few measures, such as diversity indices: by cohort, then pooled."""

from dataclasses import replace
from functools import partial
from itertools import product
from operator import itemgetter

import numpy as np
import pandas as pd

from crossbiome.cohorts.indices import index_effects
from crossbiome.cohorts.pooling import HETEROGENEITY, Pooling
from crossbiome.cohorts.rows import ESTIMATE, CohortEstimates, TidyTable, cohort_rows
from crossbiome.cohorts.splitting import split_study
from crossbiome.commands.diversity.model import DiversityModel
from crossbiome.commands.diversity.words import LINEAR, STANDARDISED
from crossbiome.data.study import Study
from crossbiome.options.studies import PoolingOptions
from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.meta import POOLED, standardised_difference
from crossbiome.stats.multiple import adjust_p
from crossbiome.stats.regression.design import build_design
from crossbiome.stats.regression.linear import LinearFit, fit_linear

_KEYS = ("feature", "term", "cohort", "method", "adjusted")
_COLUMNS = [*_KEYS, *ESTIMATE, "p", "q", "n", "status", *HETEROGENEITY, "loo_p"]
# With fewer in a class, a standard error is too uncertain to serve as a weight.
_FEWEST_SUBJECTS = 3


def outcome_effects(
    measures: pd.DataFrame, study: Study, model: DiversityModel, options: PoolingOptions
) -> pd.DataFrame:
    """Linear coefficients and standardised differences, without and with the covariates.

    Errors allow for unequal scatter and subjects. A study of one cohort has only pooled rows.
    """
    if model.outcome is None or measures.empty:
        return pd.DataFrame(columns=_COLUMNS)
    values = measures.to_numpy(dtype=float)
    has_covariates = model.within_cohort(np.arange(0)).shape[1] > 1
    reported = [*study.cohorts, POOLED] if len(study.cohorts) > 1 else [POOLED]
    table, cohorts = TidyTable(), split_study(study)
    pooling = Pooling(options, noisy_errors=True)
    for adjusted in (False, True) if has_covariates else (False,):
        fits = cohorts.map(partial(_cohort_effects, values, study.subject, model, adjusted))
        for term, method in product(_contrasts(model), (LINEAR, STANDARDISED)):
            rows = cohort_rows(fits.map(itemgetter((term, method))), pooling, leave_one_out=True)
            labels = {"feature": measures.columns, "term": term, "method": method}
            for cohort in reported:
                table.add(rows[cohort], cohort=cohort, adjusted=adjusted, **labels)
    effects = table.build(_COLUMNS)
    effects["q"] = effects.groupby(["cohort", "method", "adjusted"])["p"].transform(adjust_p)
    return effects


def _contrasts(model: DiversityModel) -> dict[str, str]:
    """The outcome's design columns, each with its class."""
    outcome = str(model.outcome)
    return {f"{outcome}[{name}]": name for name in model.classes[1:]} or {outcome: ""}


def _cohort_effects(
    values: np.ndarray, subject: np.ndarray, model: DiversityModel, adjusted: bool, rows: np.ndarray
) -> dict[tuple[str, str], CohortEstimates]:
    """By term and method."""
    values, subject, outcome = values[rows], subject[rows], str(model.outcome)
    frame = model.within_cohort(rows)
    reasons = {
        term: _shortage(frame[outcome].to_numpy(), subject, [*model.classes[:1], name])
        for term, name in _contrasts(model).items()
    }
    effects = {
        (term, method): CohortEstimates(Estimates.untested(values.shape[1], reason), len(rows))
        for (term, reason), method in product(reasons.items(), (LINEAR, STANDARDISED))
    }
    if all(reasons.values()):
        return effects
    design = build_design(
        frame if adjusted else frame[[outcome]],
        references={outcome: model.classes[0]} if model.classes else None,
        allow_collinear=True,
    )
    fit = fit_linear(design.matrix, values)
    for term in (term for term, reason in reasons.items() if not reason):
        column = design.columns.index(term)
        robust = index_effects(values, design.matrix, column, subject)
        fit.coef[column], fit.se[column] = robust.effect, robust.se
        effect, se = standardised_difference(fit, column)
        effects[term, LINEAR] = _with_status(robust, fit, column)
        effects[term, STANDARDISED] = _with_status(
            replace(robust, effect=effect, se=se), fit, column
        )
    return effects


def _shortage(outcome: np.ndarray, subject: np.ndarray, compared: list[str]) -> str:
    """Why these samples cannot compare two classes, or fit a slope; empty text if they can."""
    if len(compared) == 1:
        if len(set(subject)) < 2 * _FEWEST_SUBJECTS:
            return f"fewer than {2 * _FEWEST_SUBJECTS} subjects"
        return "" if np.ptp(outcome) else "the outcome is constant"
    for name in compared:
        subjects = len(set(subject[outcome == name]))
        if subjects < _FEWEST_SUBJECTS:
            return f"{f'fewer than {_FEWEST_SUBJECTS}' if subjects else 'no'} {name} subjects"
    return ""


def _with_status(found: Estimates, fit: LinearFit, column: int) -> CohortEstimates:
    status = fit.status(column)
    status[(status == "") & np.isnan(found.se)] = "too few samples"
    return CohortEstimates(replace(found.without(status != "", ""), reason=status), fit.n)
