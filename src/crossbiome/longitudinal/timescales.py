"""Series split by how fast they change, which makes their rows nearly independent.

Each subject's series goes through a cosine transform. Its first coefficient is the subject's own
level; the later ones are ever faster waves.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft

from crossbiome.longitudinal.visits import Visits

_OCTAVES = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_FEWEST_ROWS = 30


class Timescales:
    """An orthogonal transform of the rows. ``bands`` are the coefficients of like speed."""

    def __init__(self, visits: Visits) -> None:
        series = visits.series
        lengths = np.array([len(rows) for rows in series])
        self._alike = [
            np.array([rows for rows in series if len(rows) == length])
            for length in np.unique(lengths)
        ]
        speed = np.concatenate([np.arange(length) / length for length in lengths])
        slower, self.bands = speed > 0, [np.flatnonzero(speed == 0)]
        for edge in _OCTAVES:
            band = slower & (speed >= edge)
            if min(band.sum(), (slower & ~band).sum()) >= _FEWEST_ROWS:
                self.bands.append(np.flatnonzero(band))
                slower &= ~band
        if slower.any():
            self.bands.append(np.flatnonzero(slower))

    def split(self, values: np.ndarray) -> np.ndarray:
        return self._apply(fft.dct, values)

    def join(self, coefficients: np.ndarray) -> np.ndarray:
        return self._apply(fft.idct, coefficients)

    def _apply(self, transform: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
        result = np.empty_like(values)
        for rows in self._alike:
            result[rows] = transform(values[rows], axis=1, norm="ortho")
        return result
