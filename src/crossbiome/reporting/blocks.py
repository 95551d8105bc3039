"""What a page is made of. Pages declare these as plain data; one template draws them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure and the numbers behind it, saved as ``figures/NAME.svg``, ``.png`` and ``.tsv``.

    Neighbouring plots stand side by side where they fit; the page is 9.6 inches wide.
    """

    name: str
    figure: Figure
    table: pd.DataFrame
    caption: str


@dataclass(frozen=True, eq=False)
class Table:
    """A frame without its index. Floats get three digits; rows past ``most`` are only counted."""

    frame: pd.DataFrame
    caption: str = ""
    most: int = 100


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until the reader opens them."""

    title: str
    blocks: Sequence[Block]


Block: TypeAlias = str | Plot | Table | Details
"""A string is a paragraph of plain text."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A section without blocks is not shown."""

    title: str
    sections: Sequence[Section]
