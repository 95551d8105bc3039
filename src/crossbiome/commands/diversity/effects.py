"""The outcome's effect on a few measures, such as diversity indices: by cohort, then pooled."""

from functools import partial

import numpy as np
import pandas as pd

from crossbiome.cohorts.samples import by_cohort
from crossbiome.commands.diversity.model import Model
from crossbiome.commands.diversity.words import LINEAR, STANDARDISED
from crossbiome.data.study import Study
from crossbiome.options.studies import PoolingOptions
from crossbiome.stats.meta import POOLED, pool, standardised_difference
from crossbiome.stats.mixed import fit_mixed
from crossbiome.stats.multiple import adjust_p
from crossbiome.stats.regression.design import build_design
from crossbiome.stats.regression.linear import LinearFit, t_interval

_NUMBERS = ["effect", "se", "ci_low", "ci_high", "p"]
_COLUMNS = [
    "feature",
    "term",
    "cohort",
    "method",
    "adjusted",
    *_NUMBERS,
    "q",
    "n",
    "status",
    "cohorts",
    "tau2",
    "i2",
    "cochran_q",
    "cochran_p",
]
# With fewer in a class, a standard error is too uncertain to serve as a weight.
_FEWEST_SUBJECTS = 3

_Effects = dict[tuple[str, str], dict[str, np.ndarray]]
"""For each term and method, columns with one entry a measure."""


def outcome_effects(
    measures: pd.DataFrame, study: Study, model: Model, options: PoolingOptions
) -> pd.DataFrame:
    """Linear coefficients and standardised differences, without and with the covariates.

    Repeated samples get a random intercept. A study of one cohort has only pooled rows.
    """
    if model.outcome is None or measures.empty:
        return pd.DataFrame(columns=_COLUMNS)
    values = measures.to_numpy(dtype=float)
    has_covariates = model.within_cohort(np.arange(0)).shape[1] > 1
    tables = []
    for adjusted in (False, True) if has_covariates else (False,):
        whole, independent = by_cohort(
            study, partial(_cohort_effects, values, study.subject, model, adjusted)
        )
        for term, method in independent[0]:
            table = _pooled(
                _stacked(independent, term, method), options.estimator, options.interval
            )
            if len(whole) > 1:
                own = _stacked(list(whole.values()), term, method)
                rows = pd.DataFrame({name: cells.ravel() for name, cells in own.items()})
                rows["cohort"] = np.repeat(list(whole), values.shape[1])
                table = pd.concat([rows, table], ignore_index=True)
            features = np.resize(measures.columns, len(table))
            tables.append(
                table.assign(feature=features, term=term, method=method, adjusted=adjusted)
            )
    effects = pd.concat(tables, ignore_index=True)
    effects["q"] = effects.groupby(["cohort", "method", "adjusted"])["p"].transform(adjust_p)
    return effects[_COLUMNS]


def _cohort_effects(
    values: np.ndarray, subject: np.ndarray, model: Model, adjusted: bool, rows: np.ndarray
) -> _Effects:
    values, subject, outcome = values[rows], subject[rows], str(model.outcome)
    frame = model.within_cohort(rows)
    terms = {f"{outcome}[{name}]": name for name in model.classes[1:]} or {outcome: ""}
    reasons = {
        term: _shortage(frame[outcome].to_numpy(), subject, [*model.classes[:1], name])
        for term, name in terms.items()
    }
    effects: _Effects = {}
    for term, reason in reasons.items():
        blank = dict.fromkeys(_NUMBERS, np.full(values.shape[1], np.nan))
        blank |= {"n": np.full(values.shape[1], len(rows))}
        blank |= {"status": np.full(values.shape[1], reason, dtype=object)}
        effects |= {(term, LINEAR): blank, (term, STANDARDISED): blank}
    if all(reasons.values()):
        return effects
    design = build_design(
        frame if adjusted else frame[[outcome]],
        references={outcome: model.classes[0]} if model.classes else None,
        allow_collinear=True,
    )
    fit = fit_mixed(design.matrix, values, subject)
    for term in (term for term, reason in reasons.items() if not reason):
        column = design.columns.index(term)
        effects[term, LINEAR] = _row(fit, column, fit.coef[column], fit.se[column], fit.df[column])
        effects[term, STANDARDISED] = _row(
            fit, column, *standardised_difference(fit, column), np.inf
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


def _row(
    fit: LinearFit, column: int, effect: np.ndarray, se: np.ndarray, df: np.ndarray | float
) -> dict[str, np.ndarray]:
    numbers = (effect, se, *t_interval(effect, se, df), fit.p[column])
    status = fit.status(column)
    status[(status == "") & np.isnan(se)] = "too few samples"
    known = (np.where(status == "", values, np.nan) for values in numbers)
    return dict(zip(_NUMBERS, known, strict=True)) | {"n": fit.n, "status": status}


def _stacked(cohorts: list[_Effects], term: str, method: str) -> dict[str, np.ndarray]:
    """Each column as a cohorts x measures array."""
    columns = [cohort[term, method] for cohort in cohorts]
    return {name: np.stack([own[name] for own in columns]) for name in columns[0]}


def _pooled(estimates: dict[str, np.ndarray], estimator: str, interval: str) -> pd.DataFrame:
    used = estimates["status"] == ""
    pooled = pool(estimates["effect"], estimates["se"], estimator=estimator, interval=interval)
    alone = used.sum(axis=0) == 1
    for name in _NUMBERS:  # a lone cohort keeps its t-test
        pooled[name] = np.where(alone, np.nansum(estimates[name], axis=0), pooled[name])
    pooled = pooled.assign(cohort=POOLED, n=(estimates["n"] * used).sum(axis=0))
    if len(used) == 1:
        return pooled.assign(status=estimates["status"][0])
    return pooled.assign(status=np.where(used.any(axis=0), "", "no cohort has an estimate"))
