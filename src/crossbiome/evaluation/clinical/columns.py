"""The metadata columns that the clinical options name, in the row order of the inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossbiome.data.columns import column, fold
from crossbiome.data.outcome import Outcome
from crossbiome.errors import InputError
from crossbiome.models.pipeline.encoding import Encoding
from crossbiome.models.saved.decision import SPECIFICITY
from crossbiome.options.models import ClinicalOptions
from crossbiome.validation.splits import Split


@dataclass(frozen=True, eq=False)
class Columns:
    """``values`` are samples x coded columns, and NaN where missing. False if there are none."""

    encoding: Encoding
    values: np.ndarray

    @classmethod
    def of(
        cls, metadata: pd.DataFrame, names: Sequence[str], option: str, outcome: Outcome
    ) -> Columns:
        names = list({fold(name): name for name in names}.values())
        for name in names:
            if fold(name) in (fold(outcome.column), fold(outcome.event)):
                raise InputError(f"{option}: {name!r} is the outcome. Name other columns.")
            if column(metadata, name, option).map(fold, na_action="ignore").nunique() < 2:
                raise InputError(
                    f"{option}: column {name!r} does not vary among the samples. Leave it out."
                )
        encoding = Encoding.of(metadata, names, option)
        return cls(encoding, encoding.encode(metadata, option))

    def learnable(self, splits: Sequence[Split]) -> Columns:
        """Without the columns that no split has in both its training and its test samples."""
        levels, kept = {}, []
        for name, own in self.encoding.levels.items():
            coded = np.isin(self.encoding.names, Encoding({name: own}).names)
            known = ~np.isnan(self.values[:, coded]).any(axis=1)
            if any(known[split.train].any() and known[split.test].any() for split in splits):
                levels[name] = own
                kept += np.flatnonzero(coded).tolist()
        return Columns(Encoding(levels, self.encoding.units), self.values[:, kept])

    def __bool__(self) -> bool:
        return bool(self.encoding.levels)


def target_specificity(options: ClinicalOptions, outcome: Outcome) -> float:
    """0 where no cut-off is wanted, or none applies."""
    given = options.specificity
    if given and outcome.kind != "binary":
        raise InputError(
            f"--specificity sets a cut-off between two classes, and the outcome is {outcome.kind}."
        )
    if given == 0 or outcome.kind != "binary":
        return 0.0
    return SPECIFICITY if given is None else given
