"""A score as a baseline and terms that add up to it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_LEAST_GAP = 1e-6


class Additive(NamedTuple):
    """``base`` is the score that all samples start from; ``terms`` are samples x columns."""

    base: float
    terms: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return self.base + self.terms.sum(axis=1)

    def through(self, link: Callable[[np.ndarray], np.ndarray]) -> Additive:
        """The same on the scale of ``link(total)``. A sample's terms keep their proportions."""
        gap = self.terms.sum(axis=1)
        gap = np.where(np.abs(gap) < _LEAST_GAP, _LEAST_GAP, gap)
        base = float(link(np.array([self.base]))[0])
        return Additive(base, self.terms * ((link(self.base + gap) - base) / gap)[:, None])
