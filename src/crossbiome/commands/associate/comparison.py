"""Which model suits these data: what each finds, and what it finds when there is nothing."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.commands.associate.options import AssociateOptions
from crossbiome.commands.associate.scan import scan
from crossbiome.commands.associate.tables import tabulate
from crossbiome.commands.associate.terms import Term
from crossbiome.commands.associate.words import SHANNON, SHUFFLED_TERMS
from crossbiome.data.study import Study
from crossbiome.execution.seeds import derive_seed
from crossbiome.stats.groups import group_codes
from crossbiome.stats.meta import POOLED
from crossbiome.stats.regression.newton import NOT_CONVERGED


def shuffled(term: Term, study: Study, name: str, rng: np.random.Generator) -> Term:
    """Each subject with the values of another one's first sample, within cohorts."""
    source = np.arange(len(study.subject))
    known = term.values.notna().all(axis=1).to_numpy()
    for cohort in study.cohorts:
        rows = np.flatnonzero(known & (study.cohort == cohort))
        people = group_codes(study.subject[rows])
        source[rows] = rng.permutation(rows[np.unique(people, return_index=True)[1]])[people]
    return replace(term, name=name, values=term.values.iloc[source].set_axis(term.values.index))


def compare_models(
    study: Study,
    terms: list[Term],
    covariates: pd.DataFrame,
    results: pd.DataFrame,
    options: AssociateOptions,
) -> dict[str, pd.DataFrame]:
    """``comparison`` has a row for each model, and ``model_ranks`` for each term and model.

    On each pair of feature and term that all models could test, the one with the largest p-value
    has rank 1.
    """
    rows = _pooled(results)
    tested = set(rows.loc[rows["p"].notna(), "term"])
    terms = [term for term in terms if term.name in tested]
    rng = np.random.default_rng(derive_seed(options.seed, "shuffled terms"))
    drawn = np.resize(rng.permutation(len(terms)), SHUFFLED_TERMS)
    decoys = [shuffled(terms[i], study, str(place), rng) for place, i in enumerate(drawn)]
    null = _pooled(tabulate(study, scan(study, decoys, covariates, options), options)["results"])

    p = rows.pivot(index=["term", "feature"], columns="method", values="p").dropna()
    ranks = p.rank(axis=1, ascending=False)
    by_model = rows.assign(
        tested=rows["p"].notna(),
        not_converged=rows["status"] == NOT_CONVERGED,
        significant_bonferroni=rows["p_bonferroni"] < options.fdr,
    ).groupby("method")
    comparison = by_model[
        ["tested", "not_converged", "significant", "significant_bonferroni"]
    ].sum()
    comparison["mean_rank"] = ranks.mean()
    null = null.dropna(subset="p")
    comparison["shuffled_below_5_percent"] = (null["p"] < 0.05).groupby(null["method"]).mean()
    comparison["shuffled_significant"] = null.groupby("method")["significant"].sum()
    by_term = ranks.groupby("term").mean().reset_index().melt("term", value_name="mean_rank")
    return {
        "comparison": comparison.reindex(options.models).rename_axis("method").reset_index(),
        "model_ranks": by_term,
    }


def _pooled(results: pd.DataFrame) -> pd.DataFrame:
    return results[(results["cohort"] == POOLED) & (results["feature"] != SHANNON)]
