"""Ordination and tests on whole communities, for each distance: pooled and by cohort."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.cohorts.communities import even_distances, sample_distances
from crossbiome.cohorts.depth import DepthCorrection
from crossbiome.cohorts.splitting import scopes
from crossbiome.commands.diversity.model import DiversityModel
from crossbiome.commands.diversity.options import DiversityOptions
from crossbiome.commands.diversity.words import HARDLY_BIASED
from crossbiome.data.study import Study
from crossbiome.execution.progress import progress
from crossbiome.execution.seeds import derive_seed
from crossbiome.stats.ecology.dispersion import centroid_distances, dispersion_test
from crossbiome.stats.ecology.mirkat import KernelTest, mirkat, omnibus_p
from crossbiome.stats.ecology.ordination import pcoa
from crossbiome.stats.ecology.permanova import permanova
from crossbiome.stats.groups import group_codes
from crossbiome.stats.meta import POOLED
from crossbiome.stats.multiple import adjust_p
from crossbiome.stats.regression.design import build_design

AXES = ["PCo1", "PCo2", "PCo3"]
_TEST = ("p", "q", "n")
_ANOVA = ("df", "sum_of_squares", "r2", "f")
_COLUMNS = {
    "axes": ["axis", "explained"],
    "permanova": ["term", "test", *_ANOVA, *_TEST, "subjects", "permuted", "status"],
    "dispersion": ["term", "df", "f", *_TEST, "status"],
    "mirkat": ["term", "statistic", *_TEST, "status"],
}


@dataclass(frozen=True)
class _Scope:
    """All samples, or one cohort's."""

    name: str
    rows: np.ndarray
    terms: pd.DataFrame
    y: np.ndarray
    cohort: np.ndarray
    subject: np.ndarray
    seed: int

    def within(self, distances: np.ndarray) -> np.ndarray:
        return distances if self.name == POOLED else distances[np.ix_(self.rows, self.rows)]


def beta_diversity(
    depth: DepthCorrection, model: DiversityModel, options: DiversityOptions
) -> dict[str, pd.DataFrame]:
    """The tables ``ordination``, ``axes``, ``permanova``, ``dispersion`` and ``mirkat``."""
    study, metrics, permutations = depth.study, options.distance, options.permutations
    parts = [
        _Scope(
            name=name,
            rows=rows,
            terms=model.terms if name == POOLED else model.within_cohort(rows),
            y=study.y[rows],
            cohort=study.cohort[rows],
            subject=study.subject[rows],
            seed=derive_seed(options.seed, name),
        )
        for name, rows in scopes(study).items()
    ]
    found: dict[str, list[dict[str, Any]]] = defaultdict(list)
    kernels: dict[str, dict[str, KernelTest | None]] = defaultdict(dict)
    ordinations = []
    with progress("Permuting", len(metrics) * len(parts)) as advance:
        for metric in metrics:
            unthinned = depth.needed and metric in HARDLY_BIASED
            anova = _unthinned(study, metric, parts, options.marginal) if unthinned else {}
            distances = even_distances(depth, metric)
            coordinates = np.zeros((2, len(distances), len(AXES)))
            for scope in parts:
                whole = scope.name == POOLED
                within = scope.within(distances)
                key = {"distance": metric, "cohort": scope.name, "n": len(scope.rows)}
                # The pooled axes come first, and stand for the cohort's where there is only one.
                coordinates[0 if whole else 1 :, scope.rows], shares = pcoa(within, len(AXES))
                axes = zip(AXES, shares, strict=True)
                found["axes"] += [key | {"axis": name, "explained": share} for name, share in axes]
                tests = _permanova(within, scope, options.marginal, permutations)
                for row in tests:
                    found["permanova"].append(key | row | anova.get((scope.name, row["term"]), {}))
                if model.classes:
                    found["dispersion"].append(
                        key | _dispersion(within, scope, model, permutations)
                    )
                if model.outcome is not None and len(model.classes) <= 2:
                    kernels[scope.name][metric] = _mirkat(within, scope, model, permutations)
                advance()
            ordinations.append(_ordination(metric, coordinates, _spread(distances, study, model)))
            del distances, within  # before the next matrix is made
    for scope in parts:
        key = {"cohort": scope.name, "term": model.outcome, "n": len(scope.rows)}
        found["mirkat"] += [key | row for row in _kernel_rows(kernels[scope.name])]
    tables = {name: _table(found[name], columns) for name, columns in _COLUMNS.items()}
    return {"ordination": pd.concat(ordinations), **tables}


def _unthinned(
    study: Study, metric: str, parts: list[_Scope], marginal: bool
) -> dict[tuple[str, str], dict[str, Any]]:
    """By scope and term, the classical analysis of variance of all reads."""
    distances = sample_distances(study.dataset, metric)
    return {
        (scope.name, row["term"]): {name: row[name] for name in _ANOVA}
        for scope in parts
        for row in _permanova(scope.within(distances), scope, marginal, 0)
    }


def _spread(distances: np.ndarray, study: Study, model: DiversityModel) -> np.ndarray:
    groups = group_codes(study.cohort, study.y) if model.classes else study.cohort
    return centroid_distances(distances, groups, study.subject)


def _ordination(metric: str, coordinates: np.ndarray, spread: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(
        np.hstack(list(coordinates)), columns=[*AXES, *(f"cohort_{a}" for a in AXES)]
    )
    table.insert(0, "distance", metric)
    return table.assign(to_centroid=spread)


def _permanova(
    distances: np.ndarray, scope: _Scope, marginal: bool, permutations: int
) -> list[dict[str, Any]]:
    table = permanova(
        distances,
        scope.terms,
        marginal=marginal,
        cohort=scope.cohort,
        subject=scope.subject,
        permutations=permutations,
        seed=scope.seed,
    )
    facts = {"test": "marginal" if marginal else "sequential", "subjects": len(set(scope.subject))}
    return [row | facts for row in table.to_dict("records")]


def _dispersion(
    distances: np.ndarray, scope: _Scope, model: DiversityModel, permutations: int
) -> dict[str, Any]:
    test = dispersion_test(
        distances,
        scope.y,
        cohort=scope.cohort,
        subject=scope.subject,
        permutations=permutations,
        seed=scope.seed,
    )
    return test._asdict() | {"term": model.outcome}


def _mirkat(
    distances: np.ndarray, scope: _Scope, model: DiversityModel, permutations: int
) -> KernelTest | None:
    null = build_design(scope.terms.drop(columns=model.outcome), allow_collinear=True)
    return mirkat(
        distances,
        scope.y,
        null.matrix,
        cohort=scope.cohort,
        subject=scope.subject,
        permutations=permutations,
        seed=scope.seed,
    )


def _kernel_rows(tests: dict[str, KernelTest | None]) -> list[dict[str, Any]]:
    made = {metric: test for metric, test in tests.items() if test is not None}
    if len(made) < len(tests):
        status = "the outcome is constant, or follows from other terms"
        return [{"distance": metric, "status": status} for metric in tests]
    rows = [{"distance": name, "statistic": t.statistic, "p": t.p} for name, t in made.items()]
    if len(made) > 1:
        rows.append({"distance": "omnibus", "p": omnibus_p(list(made.values()))})
    return [row | {"status": ""} for row in rows]


def _table(rows: list[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=["distance", "cohort", *columns])
    if "q" in table and rows:
        family = [table["distance"], table["term"], table["cohort"] == POOLED]
        table["q"] = table["p"].groupby(family).transform(adjust_p)
    return table
