"""Telling a matrix of distances from a table of features."""

import re

import numpy as np

from crossbiome.data.dataset import Dataset
from crossbiome.data.sample_ids import match_ids
from crossbiome.data.units import dense
from crossbiome.errors import InputError
from crossbiome.io.delimited import Delimited, split

_LEAST_MATRIX = 5
_NOTHING = re.compile(r"[0.,]*([eE][-+]0+)?|NA")


def given_distances(dataset: Dataset) -> np.ndarray | None:
    """The table itself, if its features are its samples. R may have changed their names."""
    if len(dataset.features) < len(dataset.samples):
        return None
    columns, _ = match_ids(dataset.samples.tolist(), dataset.features.tolist())
    if (columns < 0).any():
        return None
    distances = dense(dataset.values[:, columns]).astype(float)
    symmetric = np.allclose(distances, distances.T, atol=1e-5)
    hollow = np.allclose(distances.diagonal(), 0, atol=1e-6)
    if symmetric and hollow:
        return distances
    if not (symmetric or hollow) and dataset.samples.str.isdigit().all():
        return None  # numbered samples and numbered features
    raise InputError(
        "The table's rows and columns are the same samples, but it is no distance matrix, "
        "which is symmetric and has zeros on its diagonal. Export the full matrix."
    )


def is_distance_matrix(text: Delimited) -> bool:
    """Whether the first rows have the names of the first columns, and zeros on the diagonal."""
    if text.comments[:1] and text.comments[0].strip().isdigit() and _starts_phylip(text):
        raise InputError(
            f"{text.name} is a distance matrix in PHYLIP's layout, without a header. Write the "
            "full square matrix, with the sample ids in its first row and its first column."
        )
    rows = text.probe[: len(text.header) - 1]
    if len(rows) < _LEAST_MATRIX or len(set(text.header)) < len(text.header):
        return False
    places = match_ids([row[0] for row in rows], text.header[1:])[0] + 1
    if (places > 0).mean() < 0.9:
        return False
    pairs = [(row, place) for row, place in zip(rows, places, strict=True) if place]
    # Numbered samples and numbered features also share their names.
    if rows[0][0].isdigit() and not all(_NOTHING.fullmatch(row[place]) for row, place in pairs):
        return False
    blank = np.isin([[row[place] for _, place in pairs] for row, _ in pairs], ["", "NA"])
    if blank.mean() > 0.4:
        raise InputError(
            f"{text.name} holds one triangle of a distance matrix. Write the full square matrix; "
            "in R, use write.csv(as.matrix(d), FILE)."
        )
    return not all(map(str.isdigit, rows[0]))


def _starts_phylip(text: Delimited) -> bool:
    """After the number of samples comes a name alone, or a name and its distance of zero."""
    first = split(text.comments[1], text.separator) if text.comments[1:] else text.header
    return len(first) == 1 or len(first) == int(text.comments[0]) + 1
