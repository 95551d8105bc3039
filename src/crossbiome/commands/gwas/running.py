"""Running a scan's parts, resuming those that are done, and adding up what they found."""

from collections import Counter
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from crossbiome.commands.gwas.scan import Z_BINS, Z_STEP, Scan, scan_part
from crossbiome.commands.gwas.summary_statistics import part_files
from crossbiome.execution.cache import open_cache
from crossbiome.execution.executor import open_executor
from crossbiome.execution.fingerprint import fingerprint

_CACHE = "finished.sqlite"
_TASK_BYTES = 1 << 27


class Totals:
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
        filled = [own for _, own in sorted(self._skylines.items()) if len(own[0])]
        places, heights = zip(*filled, strict=True)
        return pd.concat(places, ignore_index=True), np.vstack(heights)

    def exceeding(self, z: np.ndarray) -> np.ndarray:
        """Features x values: how many tests have a |z| above each value in the feature's row."""
        above = self.histogram[:, ::-1].cumsum(axis=1)[:, ::-1]
        edges = np.arange(Z_BINS) * Z_STEP
        return np.array([np.interp(own, edges, row) for own, row in zip(z, above, strict=True)])

    @property
    def inflation(self) -> np.ndarray:
        """Each feature's median z², over that of chance."""
        below = np.pad(self.histogram.cumsum(axis=1), ((0, 0), (1, 0)))
        edges = np.arange(Z_BINS + 1) * Z_STEP
        medians = np.array([np.interp(row[-1] / 2, row, edges) for row in below])
        return np.where(below[:, -1] > 0, np.square(medians / special.ndtri(0.75)), np.nan)


def run_scan(scan: Scan, identity: str, work: Path, scheduler: str | None) -> Totals:
    """``identity`` digests all that the scan's results depend on."""
    totals, waiting = Totals(scan.features), []
    with open_cache(work / _CACHE) as cache:
        for part in scan.parts:
            found = cache.get(fingerprint(identity, part))
            files = () if scan.folder is None else part_files(scan.folder, part)
            if found is not None and all(path.is_file() for path in files):
                totals.add(part, found)
                totals.resumed += 1
            else:
                waiting.append(part)

        def finished(part: range, found: dict[str, Any]) -> None:
            cache.put({fingerprint(identity, part): found})
            totals.add(part, found)

        with open_executor(scan, _TASK_BYTES, scheduler) as executor:
            executor.run(scan_part, waiting, finished, "Scanning")
    return totals
