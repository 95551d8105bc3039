"""Least squares of every feature on cohort and covariates, from which linear methods start."""

from dataclasses import dataclass

import numpy as np

from crossbiome.errors import InputError

# Covariates are collinear once less than this share of their variance is their own.
_COLLINEAR = 1e-9


@dataclass(frozen=True, eq=False)
class CohortFit:
    """``value = levels[cohort] + covariates @ slopes + residual``, for each feature.

    Attributes
    ----------
    sizes, levels, squares, varies
        Cohorts x features: how many values were used, the intercept, the residual sum of squares,
        and whether the feature takes more than one value.
    slopes
        Covariates x features.
    identified
        The features whose slopes could be estimated.
    """

    sizes: np.ndarray
    levels: np.ndarray
    squares: np.ndarray
    varies: np.ndarray
    slopes: np.ndarray
    identified: np.ndarray

    @property
    def pooled_level(self) -> np.ndarray:
        """The mean of the levels over samples."""
        return (self.sizes * self.levels).sum(axis=0) / np.maximum(self.sizes.sum(axis=0), 1)


def fit_cohorts(
    values: np.ndarray,
    cohorts: list[np.ndarray],
    covariates: np.ndarray,
    *,
    present: np.ndarray | None = None,
    slopes: np.ndarray | None = None,
) -> CohortFit:
    """Fit samples x features ``values``.

    Parameters
    ----------
    cohorts
        The rows of each cohort.
    covariates
        Samples x columns, without an intercept. It may have no columns.
    present
        The cells to use, if not all.
    slopes
        Known slopes, which are then not estimated.
    """
    identified = np.ones(values.shape[1], bool)
    if slopes is None:
        slopes, identified = _slopes(values, cohorts, covariates, present)
    summaries = []
    for rows in cohorts:
        block = values[rows]
        varies = (block != block[0]).any(axis=0)
        if len(slopes):
            block -= covariates[rows] @ slopes
        size, level = _centre(block, None if present is None else present[rows])
        summaries.append((size, level, np.einsum("ij,ij->j", block, block), varies))
    sizes, levels, squares, varies = map(np.array, zip(*summaries, strict=True))
    return CohortFit(sizes, levels, squares, varies, slopes, identified)


def separable_columns(covariates: np.ndarray, cohorts: list[np.ndarray]) -> list[int]:
    """The covariates that add to those before them. One that follows from the cohort is refused.

    Some of a study's cohorts often lack a level of a factor, which leaves a column redundant.
    """
    used = covariates[np.concatenate(cohorts)]
    used = used - used[0]  # so that a constant becomes exactly 0
    centred = used - used.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    lengths[lengths == 0] = np.inf
    within = np.vstack([covariates[rows] - covariates[rows].mean(axis=0) for rows in cohorts])

    def independent(columns: np.ndarray, chosen: list[int]) -> bool:
        standard = columns[:, chosen] / lengths[chosen]
        return bool((np.linalg.eigvalsh(standard.T @ standard) >= _COLLINEAR).all())

    kept: list[int] = []
    for column in range(covariates.shape[1]):
        if independent(centred, [*kept, column]):
            kept.append(column)
    if not independent(within, kept):
        raise InputError(
            "A covariate follows from the cohort and the other covariates, so their effects "
            "cannot be separated. Leave it out."
        )
    return kept


def _centre(block: np.ndarray, present: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Turns the block into deviations, 0 where absent. Returns each column's count and mean."""
    if present is None:
        mean = block.mean(axis=0)
        block -= mean
        return np.full(len(mean), len(block)), mean
    size = present.sum(axis=0)
    mean = (block * present).sum(axis=0) / np.maximum(size, 1)
    block -= mean
    block *= present
    return size, mean


def _slopes(
    values: np.ndarray,
    cohorts: list[np.ndarray],
    covariates: np.ndarray,
    present: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Regression on deviations from the cohort means, which equals one with cohort indicators."""
    slopes, features = np.zeros((covariates.shape[1], values.shape[1])), values.shape[1]
    kept = separable_columns(covariates, cohorts)
    if not (columns := len(kept)):
        return slopes, np.ones(features, bool)
    lengths = np.linalg.norm(covariates - covariates.mean(axis=0), axis=0)[kept]
    standard = covariates[:, kept] / lengths
    within = [standard[rows] - standard[rows].mean(axis=0) for rows in cohorts]
    gram = np.sum([part.T @ part for part in within], axis=0)

    cross = np.zeros((columns, features))
    grams = np.zeros((features, columns, columns)) if present is not None else gram[None]
    for rows, part in zip(cohorts, within, strict=True):
        block, used = values[rows], None if present is None else present[rows]
        size, _ = _centre(block, used)
        cross += part.T @ block
        if used is not None:
            sums = used.T @ part
            products = used.T @ (part[:, :, None] * part[:, None, :]).reshape(len(rows), -1)
            grams += products.reshape(grams.shape)
            grams -= sums[:, :, None] * (sums / np.maximum(size, 1)[:, None])[:, None, :]
    identified = np.linalg.eigvalsh(grams)[:, 0] >= _COLLINEAR
    grams[~identified] = np.eye(columns)
    solved = (np.linalg.inv(grams) @ cross.T[:, :, None])[:, :, 0].T
    slopes[kept] = solved * identified / lengths[:, None]
    return slopes, np.broadcast_to(identified, features)
