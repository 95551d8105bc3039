"""The samples that a pipeline is fitted on or scores."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from crossbiome.data.units import Matrix


@dataclass(frozen=True, eq=False)
class Part:
    """Rows of ``X`` with what is known about each. Steps ask for these facts by name."""

    X: Matrix
    y: np.ndarray | None = None
    cohort: np.ndarray | None = None
    subject: np.ndarray | None = None
    depth: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Part:
        known = {field.name: getattr(self, field.name) for field in fields(self)}
        return Part(**{name: facts[rows] for name, facts in known.items() if facts is not None})

    def held_out(self, rows: np.ndarray) -> Part:
        """These rows without their labels, which no step can then see."""
        return replace(self, y=None).take(rows)

    def keep(self, columns: np.ndarray) -> Part:
        if len(columns) == self.X.shape[1]:
            return self
        is_dense = isinstance(self.X, np.ndarray)
        return replace(self, X=self.X.take(columns, axis=1) if is_dense else self.X[:, columns])
