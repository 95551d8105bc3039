"""Least squares as a likelihood, so that linear models get the other models' tests."""

import numpy as np

from crossbiome.stats.regression.newton import Derivatives


class GaussianLikelihood:
    """Responses x samples with unit variance; an intercept, then the design's coefficients."""

    def __init__(self, values: np.ndarray, design: np.ndarray) -> None:
        self.values = values
        self.columns = np.vstack([np.ones(len(design)), design.T])
        self.squares = self.columns @ self.columns.T
        self.reach = np.zeros(len(self.columns))  # one step is exact, however long
        self.slopes, self.intercepts = {"": np.arange(1, len(self.columns))}, [np.array([0])]

    def start(self) -> np.ndarray:
        return np.zeros((len(self.values), len(self.columns)))

    def derivatives(self, parameters: np.ndarray, responses: np.ndarray) -> Derivatives:
        residuals = self.values[responses] - parameters @ self.columns
        value = -np.einsum("fn,fn->f", residuals, residuals) / 2
        return value, residuals @ self.columns.T, np.tile(self.squares, (len(value), 1, 1))

    def scores(self, parameters: np.ndarray, responses: np.ndarray, mix: np.ndarray) -> np.ndarray:
        return mix @ self.columns * (self.values[responses] - parameters @ self.columns)[:, None]
