"""Scanning the genome in parts, which run on any thread or worker, resume, and are added up."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from crossbiome.commands.gwas.dosages import TiledColumns, centre, failures
from crossbiome.commands.gwas.null_models import NullModels, PairTest, Products
from crossbiome.commands.gwas.options import GwasOptions, VariantLimits
from crossbiome.commands.gwas.summary_statistics import part_files, save_part
from crossbiome.errors import InputError
from crossbiome.execution.cache import open_cache
from crossbiome.execution.executor import open_executor
from crossbiome.execution.fingerprint import code_fingerprint, fingerprint
from crossbiome.genetics.p_values import deviate
from crossbiome.io.genotypes import Genotypes
from crossbiome.io.genotypes.collection import NOT_AUTOSOMAL

Z_STEP, Z_BINS = 0.02, 300
"""Of the histogram of |z|, from which lambda and the QQ plot come."""
SEX_OR_MITOCHONDRIAL = "on a sex chromosome or mitochondrial"

_CELLS_A_BLOCK = 1 << 19  # so that a block and its residuals stay in the processor's cache
_CELLS_WAITING = 1 << 22
_LEAST_UNEXPLAINED = 1e-3
_SKYLINE_BINS = 1500
_MOST_CHANCE_HITS = 200_000
_CACHE = "finished.sqlite"
_TASK_BYTES = 1 << 27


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
    identity
        A digest of all that the results depend on.
    folder
        Where each part leaves all its estimates, if they are wanted.
    """

    genotypes: Genotypes
    samples: np.ndarray
    basis: np.ndarray
    test: PairTest
    features: int
    limits: VariantLimits
    listed: np.ndarray | None
    screen_z: float
    report_z: float
    identity: str
    folder: Path | None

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
    def columns(self) -> TiledColumns:
        return TiledColumns(np.hstack([self.test.scores, self.basis]))


def plan_scan(
    genotypes: Genotypes,
    samples: np.ndarray,
    listed: np.ndarray | None,
    basis: np.ndarray,
    models: NullModels,
    options: GwasOptions,
    *,
    digests: dict[str, str],
    work: Path,
) -> Scan:
    """``digests`` are those of the genotypes, and ``work`` is the run's workspace."""
    test = models.test
    limits = VariantLimits(**options.values(VariantLimits))  # workers need not get the tables
    screen_z = 0 if options.summary_statistics else deviate(options.screen_p)
    # Lambda is known only at the end, and one below 1 lifts pairs into the list.
    report_z = deviate(options.screen_p if options.divides_by_lambda else options.listed_p)
    data = (digests, genotypes.autosomes, samples, listed, basis, test.scores, test.scales)
    choices = (options.model, options.keep_failed, limits, screen_z, report_z)
    identity = fingerprint(code_fingerprint(), *data, *choices)
    scan = Scan(
        genotypes=genotypes,
        samples=samples,
        basis=basis,
        test=test,
        features=len(models.tested),
        limits=limits,
        listed=listed,
        screen_z=screen_z,
        report_z=report_z,
        identity=identity,
        folder=work / identity if options.summary_statistics else None,
    )
    if scan.records * scan.features * options.threshold > _MOST_CHANCE_HITS:
        raise InputError(
            f"At --threshold {options.threshold:g}, chance alone gives more hits than the limit "
            f"of {_MOST_CHANCE_HITS:,}. For every pair's p-value, use --summary-statistics."
        )
    return scan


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
    pairs = variants.iloc[rows].drop(columns="quality")
    pairs = pairs.assign(
        feature=features, effect=effect[rows, features], se=se[rows, features], z=z[rows, features]
    )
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
        kept = self._passing(failures(self.scan.limits, dosages, centred, quality))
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

    def _passing(self, reasons: dict[str, np.ndarray]) -> np.ndarray:
        """A variant is counted under the first reason that applies."""
        kept: Any = True
        for reason, failed in reasons.items():
            self.left_out[reason] += int(np.count_nonzero(failed & kept))
            kept = kept & ~failed
        return kept

    def _compute_exactly(self) -> None:
        if not self._waiting:
            return
        places, blocks = zip(*self._waiting, strict=True)
        self._waiting = []
        rows = np.concatenate(places)
        products = Products(*map(np.concatenate, zip(*blocks, strict=True)))
        promising = self.z[rows] >= self.scan.screen_z
        self.exact += int(promising.sum())
        for feature in np.flatnonzero(promising.any(axis=0)).tolist():
            chosen = promising[:, feature]
            cells = rows[chosen], feature
            screened = self.z[cells]
            exact = self.scan.test.exact(
                feature, products if chosen.all() else products.take(chosen)
            )
            self.effect[cells], self.se[cells], self.z[cells] = exact
            if (listed := np.abs(exact.z) >= self.scan.report_z).any():
                ratio = np.min(screened[listed] / np.abs(exact.z[listed]))
                self.screen_ratio = min(self.screen_ratio, float(ratio))


def _histogram(size: np.ndarray) -> np.ndarray:
    """Features x bins; the last is open."""
    bins = np.minimum(size * np.float32(1 / Z_STEP), Z_BINS - 1)
    bins[np.isnan(bins)] = Z_BINS
    counts = [np.bincount(column, minlength=Z_BINS + 1) for column in bins.astype(np.int16).T]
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


class ScanTotals:
    """Of all parts, whatever the order in which they finish.

    Attributes
    ----------
    screen_ratio
        The least share of a listed pair's exact |z| that the screen gave it.
    """

    def __init__(self, features: int) -> None:
        self.left_out: Counter[str] = Counter()
        self.histogram = np.zeros((features, Z_BINS), np.int64)
        self.tested = self.exact = self.resumed = 0
        self.screen_ratio = 1.0
        self._skylines: dict[int, tuple[pd.DataFrame, np.ndarray]] = {}
        self._pairs: dict[int, pd.DataFrame] = {}
        self._lock = Lock()

    def add(self, part: range, found: dict[str, Any]) -> None:
        skyline = found["skyline"]
        places = pd.DataFrame({"chrom": skyline["chrom"], "pos": skyline["pos"]})
        heights = np.array(skyline["z"], np.float32).reshape(-1, len(self.histogram)) / 100
        with self._lock:
            self.left_out.update(found["left_out"])
            self.histogram += found["histogram"]
            self.tested += found["tested"]
            self.exact += found["exact"]
            self.screen_ratio = min(self.screen_ratio, found["screen_ratio"])
            self._skylines[part.start] = places, heights
            self._pairs[part.start] = pd.DataFrame(found["pairs"])

    @property
    def pairs(self) -> pd.DataFrame:
        """Those that were listed; ``feature`` is a position."""
        frames = [frame for _, frame in sorted(self._pairs.items())]
        filled = [frame for frame in frames if len(frame)]
        if filled:
            return pd.concat(filled, ignore_index=True)
        text = dict.fromkeys(["variant", "chrom", "effect_allele", "other_allele"], object)
        return frames[0].astype(text | dict.fromkeys(["pos", "n", "feature"], int))

    @property
    def skyline(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Places in the genome, and there each feature's largest |z|."""
        filled = [skyline for _, skyline in sorted(self._skylines.items()) if len(skyline[0])]
        places, heights = zip(*filled, strict=True)
        return pd.concat(places, ignore_index=True), np.vstack(heights)

    def exceeding(self, z: np.ndarray) -> np.ndarray:
        """Features x values: how many tests have a |z| above each value in the feature's row."""
        above = self.histogram[:, ::-1].cumsum(axis=1)[:, ::-1]
        edges = np.arange(Z_BINS) * Z_STEP
        return np.array([np.interp(at, edges, row) for at, row in zip(z, above, strict=True)])

    @property
    def inflation(self) -> np.ndarray:
        """Each feature's median z², over that of chance."""
        below = np.pad(self.histogram.cumsum(axis=1), ((0, 0), (1, 0)))
        edges = np.arange(Z_BINS + 1) * Z_STEP
        medians = np.array([np.interp(row[-1] / 2, row, edges) for row in below])
        return np.where(below[:, -1] > 0, np.square(medians / special.ndtri(0.75)), np.nan)


def run_scan(scan: Scan, work: Path, scheduler: str | None) -> ScanTotals:
    """Scan the parts that no earlier run has left in ``work``."""
    totals, waiting = ScanTotals(scan.features), []
    with open_cache(work / _CACHE) as cache:
        for part in scan.parts:
            found = cache.get(fingerprint(scan.identity, part))
            files = () if scan.folder is None else part_files(scan.folder, part)
            if found is not None and all(path.is_file() for path in files):
                totals.add(part, found)
                totals.resumed += 1
            else:
                waiting.append(part)

        def finished(part: range, found: dict[str, Any]) -> None:
            cache.put({fingerprint(scan.identity, part): found})
            totals.add(part, found)

        with open_executor(scan, _TASK_BYTES, scheduler) as executor:
            executor.run(scan_part, waiting, finished, "Scanning")
    return totals
