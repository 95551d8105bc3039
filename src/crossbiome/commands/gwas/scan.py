"""Scanning one part of the genome: a task that can run on any thread or worker."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.commands.gwas.filters import VariantFilter, centre
from crossbiome.commands.gwas.multiplying import Columns
from crossbiome.commands.gwas.pair_tests import Products, Test
from crossbiome.commands.gwas.summary_statistics import save_part
from crossbiome.io.genotypes import Genotypes
from crossbiome.io.genotypes.collection import NOT_AUTOSOMAL

Z_STEP, Z_BINS = 0.02, 300
"""Of the histogram of |z|, from which lambda and the QQ plot come."""
SEX_OR_MITOCHONDRIAL = "on a sex chromosome or mitochondrial"

_CELLS_A_BLOCK = 1 << 19  # so that a block and its residuals stay in the processor's cache
_CELLS_WAITING = 1 << 22
_LEAST_UNEXPLAINED = 1e-3
_SKYLINE_BINS = 1500


@dataclass(frozen=True, eq=False)
class Scan:
    """All that the parts share.

    Attributes
    ----------
    samples
        The rows of ``genotypes.samples`` that the rows of ``basis`` belong to.
    listed
        The records to scan, or None for all.
    screen_z, report_z
        Pairs are computed exactly from the first |z| on, and listed from the second.
    folder
        Where each part leaves all its estimates, if they are wanted.
    """

    genotypes: Genotypes
    samples: np.ndarray
    basis: np.ndarray
    test: Test
    features: int
    filter: VariantFilter
    listed: np.ndarray | None
    screen_z: float
    report_z: float
    folder: Path | None = None

    @property
    def records(self) -> int:
        return self.genotypes.records if self.listed is None else len(self.listed)

    @property
    def parts(self) -> list[range]:
        """They do not depend on the threads, so neither do the results."""
        most = min(1 << 15, max(1 << 10, (1 << 22) // self.features))
        size = -(-min(most, max(self.records // 32, 1)) // 1024) * 1024
        return [range(s, min(s + size, self.records)) for s in range(0, self.records, size)]

    @cached_property
    def columns(self) -> Columns:
        return Columns(np.hstack([self.test.scores, self.basis]))


def scan_part(scan: Scan, part: range) -> dict[str, Any]:
    """What a part adds to the result, ready for JSON."""
    places = np.arange(part.start, part.stop)
    variants = scan.genotypes.variants(places if scan.listed is None else scan.listed[places])
    usable, removed = scan.genotypes.usable(variants)
    sweep = _Sweep(scan, variants[usable].drop(columns="failed").reset_index(drop=True))
    sweep.left_out[SEX_OR_MITOCHONDRIAL] = removed.pop(NOT_AUTOSOMAL)
    sweep.left_out.update(removed)
    sweep.run()
    variants = sweep.variants.assign(eaf=sweep.eaf, n=sweep.called)[sweep.tested]
    effect, se, z = (values[sweep.tested] for values in (sweep.effect, sweep.se, sweep.z))
    if scan.folder is not None:
        save_part(scan.folder, part, variants, np.array([effect.T, se.T, z.T]))
    size = np.abs(z)
    rows, features = np.nonzero(size >= scan.report_z)
    pairs = variants.iloc[rows].drop(columns="quality").assign(
        feature=features, effect=effect[rows, features], se=se[rows, features], z=z[rows, features]
    )  # fmt: skip
    return {
        "left_out": dict(+sweep.left_out),
        "tested": len(variants),
        "exact": sweep.exact,
        "screen_ratio": sweep.screen_ratio,
        "histogram": _histogram(size).tolist(),
        "skyline": _skyline(variants, size, -(-scan.records // _SKYLINE_BINS), scan.listed),
        "pairs": pairs.to_dict("list"),
    }


class _Sweep:
    """Variants x features. ``z`` is the screen's, without a sign, unless ``effect`` is known."""

    def __init__(self, scan: Scan, variants: pd.DataFrame) -> None:
        self.scan, self.variants = scan, variants
        self.left_out: Counter[str] = Counter()
        self.tested = np.zeros(len(variants), bool)
        self.eaf, self.called = np.zeros(len(variants)), np.zeros(len(variants), int)
        shape = (3, len(variants), scan.features)
        self.effect, self.se, self.z = np.full(shape, np.nan, np.float32)
        self.exact, self.screen_ratio = 0, 1.0
        self._waiting: list[tuple[np.ndarray, Products]] = []

    def run(self) -> None:
        scan, quality = self.scan, self.variants["quality"].to_numpy()
        people = len(scan.samples)
        size = min(1024, max(96, _CELLS_A_BLOCK // people))
        for rows, dosages in scan.genotypes.dosages(self.variants, scan.samples, size):
            self._screen(np.arange(rows.start, rows.stop), dosages, quality[rows])
            if sum(len(rows) for rows, _ in self._waiting) * people > _CELLS_WAITING:
                self._compute_exactly()
        self._compute_exactly()

    def _screen(self, rows: np.ndarray, dosages: np.ndarray, quality: np.ndarray) -> None:
        centred = centre(dosages)
        self.eaf[rows], self.called[rows] = centred.eaf, centred.called
        kept = self._passing(self.scan.filter.failures(dosages, centred, quality))
        if not kept.all():
            rows, centred = rows[kept], centred.take(kept)
        scores, on_basis = np.hsplit(
            self.scan.columns.times(centred), [self.scan.test.scores.shape[1]]
        )
        unexplained = centred.squares - np.vecdot(on_basis, on_basis)
        products = Products(centred.values, scores, on_basis, centred.squares, unexplained)
        explained = unexplained < _LEAST_UNEXPLAINED * centred.squares
        if not (kept := self._passing({"explained by the covariates": explained})).all():
            rows, products = rows[kept], products.take(kept)
        self.tested[rows] = True
        with np.errstate(all="ignore"):
            self.z[rows] = z = np.sqrt(self.scan.test.screen(products))
        if (promising := (z >= self.scan.screen_z).any(axis=1)).any():
            self._waiting.append((rows[promising], products.take(promising)))

    def _passing(self, failures: dict[str, np.ndarray]) -> np.ndarray:
        """A variant is counted under the first reason that applies."""
        kept: Any = True
        for reason, failed in failures.items():
            self.left_out[reason] += int(np.count_nonzero(failed & kept))
            kept = kept & ~failed
        return kept

    def _compute_exactly(self) -> None:
        if not self._waiting:
            return
        places, blocks = zip(*self._waiting, strict=True)
        self._waiting = []
        rows, products = (
            np.concatenate(places),
            Products(*map(np.concatenate, zip(*blocks, strict=True))),
        )
        promising = self.z[rows] >= self.scan.screen_z
        self.exact += int(promising.sum())
        for feature in np.flatnonzero(promising.any(axis=0)).tolist():
            own = promising[:, feature]
            cells = rows[own], feature
            screened = self.z[cells]
            exact = self.scan.test.exact(feature, products if own.all() else products.take(own))
            self.effect[cells], self.se[cells], self.z[cells] = exact
            if (listed := np.abs(exact.z) >= self.scan.report_z).any():
                ratio = np.min(screened[listed] / np.abs(exact.z[listed]))
                self.screen_ratio = min(self.screen_ratio, float(ratio))


def _histogram(size: np.ndarray) -> np.ndarray:
    """Features x bins; the last is open."""
    bins = np.minimum(size * np.float32(1 / Z_STEP), Z_BINS - 1)
    bins[np.isnan(bins)] = Z_BINS
    counts = [np.bincount(own, minlength=Z_BINS + 1) for own in bins.astype(np.int16).T]
    return np.array(counts)[:, :-1]


def _skyline(
    variants: pd.DataFrame, size: np.ndarray, width: int, listed: np.ndarray | None
) -> dict[str, list[Any]]:
    """Each feature's largest |z|, in hundredths, in each run of ``width`` records."""
    records, chrom = variants["record"].to_numpy(), variants["chrom"].to_numpy()
    runs = (records if listed is None else np.searchsorted(listed, records)) // width
    order = np.lexsort([pd.factorize(chrom)[0], runs])
    changes = (np.diff(runs[order]) != 0) | (chrom[order][1:] != chrom[order][:-1])
    starts = np.flatnonzero(np.r_[True, changes][: len(order)])
    highest = np.nan_to_num(np.fmax.reduceat(size[order], starts))
    return {
        "chrom": chrom[order[starts]].tolist(),
        "pos": variants["pos"].to_numpy()[order[starts]].tolist(),
        "z": np.rint(100 * highest).astype(int).tolist(),
    }
