"""The variance of a term's score where samples of one subject are not independent."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crossbiome.stats.regression.linear import orthonormal

_HIGHEST_CORRELATION = 0.99


@dataclass(frozen=True, eq=False)
class Clusters:
    """The subjects of one model's samples, and how a term's columns lie among them.

    Attributes
    ----------
    summing
        Subjects x samples: adds up each subject's.
    overlap
        With a correlation rho within subjects, the whitened score has variance I + rho x overlap.
    df
        Subjects, less the columns of the model that vary mostly between them.
    """

    summing: sparse.csr_array
    overlap: np.ndarray
    df: int

    def totals(self, values: np.ndarray) -> np.ndarray:
        """The last axis, of samples, added up by subject; in any order if each has only one."""
        subjects, samples = self.summing.shape
        if subjects == samples:
            return values
        return (self.summing @ values.reshape(-1, samples).T).T.reshape(*values.shape[:-1], -1)


def find_clusters(subject: np.ndarray, covariates: np.ndarray, term: np.ndarray) -> Clusters:
    """For centred covariates and a term, both as samples x columns."""
    _, codes, sizes = np.unique(subject, return_inverse=True, return_counts=True)
    summing = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    basis = orthonormal(np.column_stack([np.ones(len(codes)), covariates]))[0]
    adjusted = term - basis @ (basis.T @ term)
    whitened = adjusted @ _roots((adjusted.T @ adjusted)[None])[1][0].T
    totals = summing @ whitened
    # The leverage of the subjects' means: 1 for a column that is constant within them.
    between = ((summing @ np.hstack([basis, whitened])) ** 2 / sizes[:, None]).sum()
    return Clusters(summing, totals.T @ totals - np.eye(term.shape[1]), round(len(sizes) - between))


def within_correlation(residuals: np.ndarray, clusters: Clusters) -> np.ndarray:
    """For responses x parts x samples, the highest correlation within subjects of any part."""
    samples = residuals.shape[2]
    pairs = (np.diff(clusters.summing.indptr) ** 2).sum() - samples
    if not pairs:
        return np.zeros(len(residuals))
    squares = np.maximum((residuals**2).sum(axis=2), 1e-300)
    products = (clusters.totals(residuals) ** 2).sum(axis=2) - squares
    return np.clip((products / squares).max(axis=1) * samples / pairs, 0, _HIGHEST_CORRELATION)


def guarded_variance(
    empirical: np.ndarray, modelled: np.ndarray, correlation: np.ndarray, clusters: Clusters
) -> np.ndarray:
    """The sandwich's filling, raised where it is below that of equal correlation within subjects.

    The filling alone collapses when the few subjects of a level happen to agree, as they do for a
    feature that most people lack. All arrays have one entry or matrix for each response.
    """
    size = modelled.shape[1]
    overlap = np.kron(np.eye(size // len(clusters.overlap)), clusters.overlap)
    root = _roots(modelled)[0]
    working = root @ (np.eye(size) + correlation[:, None, None] * overlap) @ root.swapaxes(1, 2)
    # Measured against their sum, neither can swamp the other's digits.
    root, inverse = _roots(working + empirical)
    shares, directions = np.linalg.eigh(inverse @ empirical @ inverse.swapaxes(1, 2))
    root = root @ directions * np.sqrt(np.maximum(shares, 1 - shares))[:, None]
    return root @ root.swapaxes(1, 2) * (clusters.summing.shape[0] / clusters.df)


def _roots(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R with R R' equal to each matrix, and its inverse, whatever the order or scale of columns."""
    scale = np.sqrt(np.maximum(np.abs(np.diagonal(matrices, axis1=1, axis2=2)), 1e-30))[:, :, None]
    values, vectors = np.linalg.eigh(matrices / scale / scale.swapaxes(1, 2))
    roots, turned = np.sqrt(np.maximum(np.abs(values), 1e-13))[:, None], vectors.swapaxes(1, 2)
    return scale * (vectors * roots @ turned), vectors / roots @ turned / scale.swapaxes(1, 2)
