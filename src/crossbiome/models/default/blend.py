"""Two forests and a linear term, whose weighted sum is the default model's score."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crossbiome.data.units import Matrix
from crossbiome.execution.seeds import derive_seed
from crossbiome.execution.threads import thread_map
from crossbiome.models.bases import shares
from crossbiome.models.default.coding import BalancedContrast, Coding
from crossbiome.models.forest import ForestClassifier

_FOREST_SHARES = np.array([2, 1]) / 3  # extra trees, random forest
_GUILD_SIZE = 5
_SAMPLES_PER_LEAF_STEP = 15
_BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Blend:
    """``score = weights @ (forests' probabilities - 1/2) + coef @ levels + intercept``.

    An input column's *guild* is the few that correlate best with it, itself included. Each row of
    ``guilds`` lists the features of one, and the same row of ``loadings`` weighs their levels.
    """

    coding: Coding
    guilds: np.ndarray
    loadings: np.ndarray
    forests: list[ForestClassifier]
    weights: np.ndarray
    coef: np.ndarray
    intercept: float

    @classmethod
    def of(
        cls,
        X: Matrix,
        moments: np.ndarray,
        coding: Coding,
        contrast: BalancedContrast,
        *,
        trees: float,
        leaf: int,
        linear_weight: float,
        seed: int,
    ) -> Blend:
        rows = contrast.rows
        values = np.concatenate([coding.values(X[rows[run]]) for run in _runs(len(rows))])
        levels = coding.levels(coding.relative(values, moments[rows]))
        centred = contrast.centred(levels)
        covariance = contrast.covariance(centred)
        coef = linear_weight * contrast.ridge(centred, covariance)
        intercept = -float(contrast.weight @ levels @ coef)
        guilds, loadings = _guilds(covariance, np.flatnonzero(np.diff(coding.starts) == 1))

        leaf = min(leaf, 1 + len(rows) // _SAMPLES_PER_LEAF_STEP)
        extra, bagged = np.rint(trees * _FOREST_SHARES).clip(1).astype(int).tolist()
        forests = [
            ForestClassifier(extra, splitter="random", bootstrap=False, min_samples_leaf=leaf),
            # A bootstrap holds fewer distinct samples.
            ForestClassifier(bagged, min_samples_leaf=max(1, leaf - 1)),
        ]
        weights = (1 - linear_weight) * _FOREST_SHARES
        blend = cls(coding, guilds, loadings, forests, weights, coef, intercept)
        del levels, centred
        for number, table in enumerate(blend.tables(values, moments[rows])[1:]):
            forests[number].set_params(random_state=derive_seed(seed, number))
            forests[number].fit(table, contrast.case, contrast.weight)
        return blend

    def tables(self, values: np.ndarray, moments: np.ndarray) -> list[np.ndarray]:
        """What the linear term and each forest see, from the features' values.

        The extra trees see the relative values followed by the guilds' levels. Of unbounded
        values the random forest sees the originals, in case a sample's overall level matters.
        """
        relative = self.coding.relative(values, moments)
        levels = self.coding.levels(relative)
        of_guilds = np.zeros((len(values), len(self.guilds)))
        for members, loading in zip(self.guilds.T, self.loadings.T, strict=True):
            of_guilds += levels.take(members, axis=1) * loading
        with_guilds = np.hstack([relative, of_guilds], dtype=np.float32)
        return [levels, with_guilds, relative if self.coding.abundances else values]

    def score(self, X: Matrix, moments: np.ndarray) -> np.ndarray:
        def score_run(run: slice) -> np.ndarray:
            levels, *tables = self.tables(self.coding.values(X[run]), moments[run])
            score = np.vecdot(levels, self.coef) + self.intercept
            for weight, forest, table in zip(self.weights, self.forests, tables, strict=True):
                score += weight * (forest.predict_proba(table)[:, 1] - 0.5)
            return score

        return np.concatenate(thread_map(score_run, _runs(X.shape[0])))

    def importances(self, totals: np.ndarray) -> np.ndarray:
        """A share for each input column. A sum's goes to its columns as their ``totals`` do."""
        width = len(self.coef)
        extra, bagged = (
            weight * forest.feature_importances_
            for weight, forest in zip(self.weights, self.forests, strict=True)
        )
        amounts = extra[:width] + bagged + (1 - self.weights.sum()) * shares(np.abs(self.coef))
        np.add.at(amounts, self.guilds, extra[width:, None] * self.loadings)
        sums = self.coding.sums(len(totals))
        whole = sums @ totals
        return shares(totals * (amounts / np.where(whole > 0, whole, 1) @ sums))


def _guilds(covariance: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = np.sqrt(covariance.diagonal()[features]) + 1e-9
    correlation = covariance[np.ix_(features, features)] / spread / spread[:, None]
    np.fill_diagonal(correlation, 1)
    size = min(_GUILD_SIZE, len(features))
    nearest = np.sort(np.argpartition(-correlation, size - 1, axis=1)[:, :size], axis=1)
    loadings = np.sqrt(np.take_along_axis(correlation, nearest, axis=1).clip(0))
    return features[nearest], loadings / loadings.sum(axis=1, keepdims=True)


def _runs(length: int) -> list[slice]:
    return [slice(first, first + _BLOCK_ROWS) for first in range(0, length, _BLOCK_ROWS)]
