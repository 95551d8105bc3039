"""R's matrices, data frames and trees as arrays, columns of text and Newick."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse

from crossbiome.data.columns import Label, declared
from crossbiome.data.units import Matrix
from crossbiome.io.containers.r_serialization import NA_INTEGER, REAL, RObject
from crossbiome.io.tables.frames import texts

Columns = list[tuple[str, RObject]]
_SPARSE_CLASSES = {"dgCMatrix", "dgRMatrix", "dgTMatrix"}


def numbers(vector: RObject) -> np.ndarray:
    """A copy in floats, with NaN for NA."""
    stored = vector.value
    if "integer64" in vector.classes:
        stored = stored.astype(float).view(np.int64)
    values = stored.astype(float)
    # R's NA among doubles is a signalling NaN, which would make NumPy warn.
    missing = stored == np.iinfo(stored.dtype).min if stored.dtype.kind == "i" else np.isnan(values)
    values[missing] = np.nan
    return values


def is_quantity(vector: RObject) -> bool:
    """Whether its numbers stand for no labels or dates."""
    return vector.is_numeric and not {"factor", "Date", "POSIXct"}.intersection(vector.classes)


def cells(vector: RObject) -> list[str] | None:
    """A vector as R prints it, with NA empty; None if it is no plain vector."""
    if "Rle" in vector.classes:
        runs = zip(cells(vector["values"]) or (), vector["lengths"].value, strict=True)
        return [cell for cell, length in runs for _ in range(length)]
    if vector.is_text:
        return [cell.strip() if cell else "" for cell in vector.value]
    if vector.is_logical:
        return [{NA_INTEGER: "", 0: "FALSE"}.get(cell, "TRUE") for cell in vector.value.tolist()]
    if not vector.is_numeric:
        return None
    if "factor" in vector.classes:
        labels = dict(enumerate(cells(vector["levels"]) or (), 1))
        return declared([labels.get(code, "") for code in vector.value.tolist()], Label)
    values = numbers(vector)
    if is_quantity(vector):
        return texts(values.tolist())
    seconds = np.floor(values) * (86_400 if "Date" in vector.classes else 1)
    seconds[np.isinf(seconds)] = np.nan
    times = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC")
    with suppress(KeyError, ValueError):  # a zone that only R knows
        times = times.tz_convert((vector["tzone"].value or [""])[0] or "UTC")
    return texts(times.tz_localize(None))


def as_matrix(assay: RObject) -> RObject:
    """An assay may be a data frame of numbers, or a DelayedMatrix that merely wraps a matrix."""
    vectors = [vector for _, vector in assay.items()]
    if not (is_frame(assay) and vectors and all(map(is_quantity, vectors))):
        return assay["seed"] if "DelayedMatrix" in assay.classes else assay
    values = np.array([numbers(vector) for vector in vectors])
    return RObject(values.ravel(), {"dim": RObject(values.shape[::-1], {})}, REAL)


def shape(matrix: RObject) -> tuple[int, int] | None:
    """None if it is no matrix that can be read."""
    is_s4 = not {"dgeMatrix", *_SPARSE_CLASSES}.isdisjoint(matrix.classes)
    if not (is_s4 or matrix.is_numeric or matrix.is_logical or matrix.is_text):
        return None
    sizes = matrix["Dim" if is_s4 else "dim"].value
    return (int(sizes[0]), int(sizes[1])) if sizes is not None and len(sizes) == 2 else None


def dimension_names(matrix: RObject) -> tuple[list[str] | None, list[str] | None]:
    names = matrix["dimnames"].value or matrix["Dimnames"].value
    return (cells(names[0]), cells(names[1])) if names else (None, None)


def matrix_values(matrix: RObject) -> Matrix:
    size = shape(matrix)
    if _SPARSE_CLASSES.isdisjoint(matrix.classes):
        return numbers(matrix["x"] if matrix.value is None else matrix).reshape(size, order="F")
    stored = numbers(matrix["x"])
    places = {slot: matrix[slot].value.astype(int) for slot in "ijp" if slot in matrix.attributes}
    if "p" not in places:
        values = sparse.coo_array((stored, (places["i"], places["j"])), size)
    elif "i" in places:
        values = sparse.csc_array((stored, places["i"], places["p"]), size)
    else:
        values = sparse.csr_array((stored, places["j"], places["p"]), size)
    if "p" in places:
        values.check_format()  # SciPy trusts the indices, which damage may have changed
    values = sparse.csr_array(values)
    values.eliminate_zeros()
    return values


def is_frame(value: RObject) -> bool:
    """A data frame of any package, phyloseq's sample data, or Bioconductor's DataFrame."""
    return ("row.names" in value.attributes and bool(value.items())) or "nrows" in value.attributes


def row_names(frame: RObject) -> list[str] | None:
    """None where R merely numbers the rows."""
    if not is_frame(frame):
        return dimension_names(frame)[0]
    names = frame["rownames" if "nrows" in frame.attributes else "row.names"]
    automatic = names.is_numeric and (not len(names.value) or names.value[0] == NA_INTEGER)
    return None if automatic else cells(names)


def columns(frame: RObject) -> Columns:
    """Those of a data frame or of a plain matrix."""
    size = shape(frame)
    if size is None:
        return frame.items()
    height, width = size
    headings = dimension_names(frame)[1] or [f"V{number + 1}" for number in range(width)]
    return [
        (heading, RObject(frame.value[place * height : (place + 1) * height], {}, frame.kind))
        for place, heading in enumerate(headings)
    ]


def is_column(vector: RObject) -> bool:
    """Whether it has one plain cell a row, as opposed to a list or a matrix."""
    plain = vector.is_numeric or vector.is_text or vector.is_logical or "Rle" in vector.classes
    return plain and (shape(vector) or (0, 1))[1] == 1


def text_columns(vectors: Columns) -> tuple[list[tuple[str, list[str]]], list[str]]:
    """The plain columns, and the headings of the others."""
    plain = [(h.strip(), cells(vector) or []) for h, vector in vectors if is_column(vector)]
    return plain, [heading for heading, vector in vectors if not is_column(vector)]


def _quoted(name: str) -> str:
    return "'" + name.replace("'", "''") + "'" if re.search(r"[\s(),:;'\[\]]", name) else name


def newick(tree: RObject, features: Mapping[int, list[str]]) -> str:
    """The part of an ape tree that leads to ``features``, which are given by node number.

    Features that share a node, or lie at an inner one, hang from it on branches of length 0.
    """
    parents, nodes = tree.member("edge").value.astype(int).reshape(2, -1).tolist()
    parent_of = dict(zip(nodes, parents, strict=True))
    lengths = cells(tree.member("edge.length")) or [""] * len(nodes)
    branch = {node: length and f":{length}" for node, length in zip(nodes, lengths, strict=True)}
    children: dict[int, list[int]] = {}
    needed = set()
    for node in features:
        while node in parent_of and node not in needed:
            needed.add(node)
            node = parent_of[node]
    for node in filter(needed.__contains__, nodes):
        children.setdefault(parent_of[node], []).append(node)
    (root,) = set(parents) - set(nodes)
    pieces: list[str] = []
    pending: list[int | str] = [";", root]  # no recursion: a tree may be thousands of nodes deep
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
            continue
        names = [_quoted(name) for name in features.get(item, ())]
        if len(names) == 1 and item not in children:
            pieces.append(names[0] + branch.get(item, ""))
            continue
        members: list[int | str] = [*children.get(item, ()), *(f"{name}:0" for name in names)]
        pending.append(")" + branch.get(item, ""))
        for member in reversed(members):
            pending += [member, ","]
        pending[-1] = "("
    return "".join(pieces)
