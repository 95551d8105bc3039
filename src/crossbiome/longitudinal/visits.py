"""Which subject each row belongs to and when it was seen, and its place in the networks' input."""

from dataclasses import dataclass

import numpy as np

from crossbiome.stats.groups import group_averaging

WINDOW = 40
"""The most visits that a network remembers. Longer series are cut, and the pieces run abreast."""


@dataclass(frozen=True, eq=False)
class Visits:
    """Rows in order of subject, then time. ``subject`` holds the codes 0, 1, ..."""

    subject: np.ndarray
    time: np.ndarray

    @property
    def series(self) -> list[np.ndarray]:
        """Each subject's rows."""
        return np.split(np.arange(len(self.subject)), np.flatnonzero(np.diff(self.subject)) + 1)


def merge_visits(
    subject: np.ndarray, time: np.ndarray, *tables: np.ndarray
) -> tuple[Visits, list[np.ndarray]]:
    """The rows in order, with those of one subject and time averaged."""
    codes = np.unique(subject, return_inverse=True)[1]
    pairs, visit = np.unique(np.column_stack([codes, time]), axis=0, return_inverse=True)
    averaging = group_averaging(visit.ravel())
    return Visits(pairs[:, 0].astype(int), pairs[:, 1]), [averaging @ table for table in tables]


class Lanes:
    """Series laid end to end in lanes of one length, so that short ones cost no padding.

    Attributes
    ----------
    piece
        Steps x lanes. Places with the same number share a memory; -1 marks an empty place, which
        no other place sees and no loss counts.
    """

    def __init__(self, visits: Visits) -> None:
        pieces = [
            piece
            for rows in visits.series
            for piece in np.array_split(rows, -(-len(rows) // WINDOW))
        ]
        pieces.sort(key=len, reverse=True)
        steps = len(pieces[0])
        self._step, self._lane, numbers = np.zeros((3, len(visits.subject)), dtype=np.int32)
        used = np.zeros(len(pieces), dtype=int)
        for number, rows in enumerate(pieces):
            lane = np.argmax(used + len(rows) <= steps)
            self._step[rows] = used[lane] + np.arange(len(rows))
            self._lane[rows], numbers[rows] = lane, number
            used[lane] += len(rows)
        self.piece = np.full((steps, np.count_nonzero(used)), -1, dtype=np.int32)
        self.piece[self._step, self._lane] = numbers

    def pack(self, rows: np.ndarray) -> np.ndarray:
        """Visits x columns as steps x lanes x columns."""
        packed = np.zeros((*self.piece.shape, rows.shape[1]), dtype=np.float32)
        packed[self._step, self._lane] = rows
        return packed

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        return packed[self._step, self._lane].astype(float)
