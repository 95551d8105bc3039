"""A feature table with everything known about its samples and features."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.data.journal import Note, noted
from crossbiome.data.units import Matrix, Units, dense, in_row_order, scale_rows
from crossbiome.errors import InputError, counted, listing

_MOST_WARNINGS = 5


def notebook_html(headline: str, warnings: Iterable[str], preview: pd.DataFrame) -> str:
    """The classes keep Jupyter's MathJax from typesetting a ``$`` in a name."""
    shown = [f"Warning: {text}" for text in warnings]
    if len(shown) > _MOST_WARNINGS:
        shown[_MOST_WARNINGS:] = [f"And {len(shown) - _MOST_WARNINGS} more."]
    items = "".join(f"<li>{escape(text)}</li>" for text in shown)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(headline)}</p><ul>{items}</ul>'
        f"{preview.to_html(escape=True, border=0)}</div>"
    )


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Immutable samples x features values, with their metadata, taxonomy and units.

    `load_dataset` returns one, and every command takes one in place of a table and its metadata.

    Attributes
    ----------
    values
        Floats in ``units``; a CSR array where the source was sparse. Concentrations and unbounded
        values may be NaN, for missing; all others are finite.
    metadata
        One row a sample, indexed by sample id. Cells are text, or missing.
    taxonomy
        One row a feature, indexed by feature name. A loaded table has the text columns ``label``,
        ``lineage``, ``rank`` and ``taxid``, and where they apply ``synonyms`` and ``block``.
    unclassified
        Each sample's abundance, in ``units``, that belongs to no feature.
    depth
        Each sample's reads, where ``values`` are no counts; NaN where they are not known.
    provenance
        JSON-ready facts: ``format``, ``level``, ``database``, and ``inputs`` (name to SHA-256).
    left_out
        The reason for each sample id that was read and is not here.
    finest
        The same samples, row for row, before their features were added up to a coarser level.
        A few phyla cannot show that two samples are copies; their species can.
    tree
        The features' phylogeny as Newick text, where the table's file holds one.

    Examples
    --------
    >>> counts = pd.DataFrame({"Blautia": [300, 100], "Dorea": [100, 400]}, index=["S1", "S2"])
    >>> dataset = crossbiome.load_dataset(counts)
    >>> dataset
    Dataset(2 samples, 2 features, counts)
    >>> dataset.relative()
    array([[0.75, 0.25],
           [0.2 , 0.8 ]])
    >>> dataset.table.loc["S2"].to_dict()
    {'Blautia': 100.0, 'Dorea': 400.0}
    """

    values: Matrix
    metadata: pd.DataFrame
    taxonomy: pd.DataFrame
    units: Units
    unclassified: np.ndarray | None = None
    depth: np.ndarray | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    finest: Dataset | None = None
    tree: str | None = None

    def __post_init__(self) -> None:
        if self.finest is not None and len(self.finest.samples) != len(self.samples):
            object.__setattr__(self, "finest", None)  # `replace` gave the dataset other samples

    def __repr__(self) -> str:
        return f"Dataset({len(self.samples)} samples, {len(self.features)} features, {self.units})"

    def _repr_html_(self) -> str:
        corner = self.take(np.arange(len(self.samples))[:5])
        names = corner.taxonomy.get("label", corner.features).tolist()[:6]
        preview = pd.DataFrame(dense(corner.values[:, :6]), corner.samples, names)
        headline = (
            f"{counted(len(self.samples), 'sample')} × {counted(len(self.features), 'feature')} "
            f"({self.units}). Metadata: {listing(self.metadata.columns)}. The first values:"
        )
        return notebook_html(headline, (note.text for note in self.notes if note.warning), preview)

    @property
    def samples(self) -> pd.Index:
        return self.metadata.index

    @property
    def features(self) -> pd.Index:
        return self.taxonomy.index

    @property
    def table(self) -> pd.DataFrame:
        """The values as a dense, labelled frame."""
        return pd.DataFrame(dense(self.values), index=self.samples, columns=self.features)

    def relative(self) -> Matrix:
        """Abundances as fractions of each sample's classified whole; other values as they are.

        Fractions and percent are not closed to 1 again, so a table that lists only some taxa
        keeps their true shares.
        """
        if not self.units.is_abundance:
            return self.values
        return scale_rows(self.values, self.share_factors())

    def share_factors(self) -> np.ndarray:
        """What each sample's abundances are multiplied by to give `relative`."""
        totals = self.values.sum(axis=1)
        if self.units.whole is not None:
            unclassified = 0.0 if self.unclassified is None else self.unclassified
            stated = np.broadcast_to(self.units.whole - unclassified, totals.shape)
            totals = np.where(stated > 0, stated, totals)
        return 1 / np.where(totals > 0, totals, 1)

    def reads(self) -> np.ndarray | None:
        """Each sample's reads, if those of all samples are known."""
        if self.units is Units.COUNTS:
            return self.values.sum(axis=1)
        if self.depth is None or not self.units.is_abundance:
            return None
        return None if np.isnan(self.depth).any() else self.depth

    def require_reads(self, method: str) -> np.ndarray:
        """Each sample's reads, for a method that cannot do without them."""
        if not self.units.is_abundance:
            raise InputError(
                f"{method} models read counts, but the table's units are {self.units}, which no "
                "--depth can turn into reads. Choose another method or, if the values are "
                "abundances, say so with --units."
            )
        reads = self.reads()
        if reads is None and self.depth is not None:
            raise InputError(
                f"{method} models read counts, but the reads of samples "
                f"{listing(self.samples[np.isnan(self.depth)], 3)} are not known. Give --depth a "
                "column with a value for each, or a number."
            )
        if reads is None:
            raise InputError(
                f"{method} models read counts, but the table holds {self.units}, which do not say "
                "how many reads were seen. Give --depth COLUMN or --depth NUMBER."
            )
        return reads

    def counts(self, method: str) -> Matrix:
        """Read counts: the values themselves, or each share of its sample's ``depth``."""
        if self.units is Units.COUNTS:
            return self.values
        return np.rint(scale_rows(self.relative(), self.require_reads(method)))

    def take(self, rows: np.ndarray) -> Dataset:
        """The samples at these positions."""
        return replace(
            self,
            values=self.values[rows],
            metadata=self.metadata.iloc[rows],
            unclassified=None if self.unclassified is None else self.unclassified[rows],
            depth=None if self.depth is None else self.depth[rows],
            finest=self.finest and self.finest.take(rows),
        )

    def fingerprint(self) -> Dataset:
        """The finest values known of these samples, with nothing but their features."""
        units = Units.AMOUNTS if self.units.is_abundance else self.units
        level = {"level": self.provenance.get("level")}
        bare = Dataset(self.values, self.metadata[[]], self.taxonomy, units, provenance=level)
        return self.finest or bare

    def take_features(self, columns: np.ndarray) -> Dataset:
        """The features at these positions."""
        run = len(columns) > 0 and bool((np.diff(columns) == 1).all())
        values = self.values[:, slice(columns[0], columns[-1] + 1) if run else columns]
        return replace(self, values=in_row_order(values), taxonomy=self.taxonomy.iloc[columns])

    def unclassify(self, unwanted: np.ndarray) -> Dataset:
        """Count the features of a mask as unclassified."""
        if not unwanted.any():
            return self
        extra = self.values[:, np.flatnonzero(unwanted)].sum(axis=1)
        total = extra if self.unclassified is None else self.unclassified + extra
        return replace(self.take_features(np.flatnonzero(~unwanted)), unclassified=total)

    def without(self, unwanted: np.ndarray, reason: str) -> Dataset:
        """Leave out the samples of a mask, and remember why."""
        if not unwanted.any():
            return self
        left_out = self.left_out | dict.fromkeys(self.samples[unwanted], reason)
        return replace(self.take(np.flatnonzero(~unwanted)), left_out=left_out)

    def noting(self, text: str, *, warning: bool = False) -> Dataset:
        return replace(self, notes=(*self.notes, noted(text, warning=warning)))

    def recording(self, **facts: Any) -> Dataset:
        return replace(self, provenance=self.provenance | facts)
