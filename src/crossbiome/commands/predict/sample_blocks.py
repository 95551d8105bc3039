"""Blocks of the pages that explain scores. They are plain HTML: a figure a sample would be slow."""

from dataclasses import dataclass
from typing import NamedTuple

from crossbiome.reporting.blocks import Table


class Bar(NamedTuple):
    """Lengths and places are percentages of a track.

    Attributes
    ----------
    length
        Negative for a contribution that lowers the score.
    marks
        The places of the usual range's start, its median, its end and the sample's value.
    """

    name: str
    amount: str
    length: float
    value: str = ""
    usual: str = ""
    marks: tuple[float, ...] = ()


@dataclass(frozen=True)
class Bars:
    rows: list[Bar]
    reference: str
    caption: str


@dataclass(frozen=True, eq=False)
class Links(Table):
    """A table whose first column leads to other pages, one ``targets`` entry a row, or ""."""

    targets: tuple[str, ...] = ()
