"""How much of each feature's variance the outcome, the cohort and each covariate explain."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from crossbiome.data.taxonomy import completed, text_of
from crossbiome.data.units import dense
from crossbiome.evaluation.inputs import Inputs
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.stats.groups import centre_within, group_codes
from crossbiome.stats.regression.linear import orthonormal

OUTCOME, COHORT = "outcome", "cohort"
_CELLS = 1 << 21
_LEAST_PREVALENCE = 0.02


def variance_table(inputs: Inputs, recipe: Recipe, variables: pd.DataFrame) -> pd.DataFrame:
    """Adjusted R squared of each feature's ranks, for one explanation at a time.

    The outcome and the covariates are judged within cohorts, each in the samples that have it.
    """
    X, cohorts = inputs.whole(recipe.level).X, group_codes(inputs.cohort)
    response = np.column_stack([*inputs.target.contrasts(inputs.y).values()][:-1])
    terms = {OUTCOME: response}
    for name, own in variables.T.groupby(lambda name: name.partition(" = ")[0], sort=False):
        terms[f"{name} (covariate)" if name in (OUTCOME, COHORT) else name] = (
            own.T.rank().to_numpy()
        )
    columns = np.flatnonzero((X != 0).sum(axis=0) >= max(3, _LEAST_PREVALENCE * X.shape[0]))
    pieces = []
    for run in np.array_split(columns, 1 + len(columns) * X.shape[0] // _CELLS):
        ranks = rankdata(dense(X[:, run]), axis=0)
        shares = {name: _explained(ranks, term, cohorts) for name, term in terms.items()}
        if cohorts.any():
            members = np.eye(cohorts.max() + 1)[cohorts]
            shares[COHORT] = _explained(ranks, members, 0 * cohorts)
        pieces.append(pd.DataFrame(shares))
    taxonomy = inputs.taxonomies[recipe.level].iloc[columns]
    table = pd.concat(pieces, ignore_index=True).assign(
        feature=taxonomy.index, label=text_of(completed(taxonomy), "label")
    )
    table = table.melt(["feature", "label", OUTCOME], var_name="factor", value_name="by_factor")
    table = table.rename(columns={OUTCOME: "by_outcome"})
    return table.assign(outweighs=table["by_factor"] > table["by_outcome"])


def _explained(ranks: np.ndarray, term: np.ndarray, groups: np.ndarray) -> np.ndarray:
    known = ~np.isnan(term).any(axis=1)
    groups = group_codes(groups[known])
    centred = centre_within(ranks[known], groups)
    basis = orthonormal(centre_within(term[known], groups))[0]
    freedom, total = known.sum() - groups.max() - 1, np.square(centred).sum(axis=0)
    share = np.square(basis.T @ centred).sum(axis=0) / np.where(total > 0, total, np.inf)
    return (1 - (1 - share) * freedom / max(freedom - basis.shape[1], 1)).clip(0, 1)
