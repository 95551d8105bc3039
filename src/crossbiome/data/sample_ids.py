"""Joining a table and its metadata by sample id, also where a program has changed the ids."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from crossbiome.data.columns import fold
from crossbiome.data.dataset import Dataset
from crossbiome.errors import InputError, counted, listing

NO_METADATA, NOT_IN_TABLE = "is not in the metadata", "is not in the table"

_SUFFIX = re.compile(
    r"[._-](?:gz|bz2|xz|txt|tsv|csv|tab|out|fastq|fq|fasta|biom|gtdb|mpa|k?report2?|k2report"
    r"|profiled?|metagenome|taxonomic|metaphlan\d?|bugs_list|kraken2?|bracken(?:_species)?"
    r"|centrifuge|motus|kneaddata|genefamilies|pathabundance|abundance|rpks|cpm|relab"
    r"|kaiju(?:table|2table)?|rel-abundance(?:-threshold-[\d.e-]+)?|(?:sorted\.)?bam|sylphmpa"
    r"|(?:paired\.)?sylsp|taxpasta)$",
    re.IGNORECASE,
)
_READS = re.compile(r"\.(?:f(?:ast)?q|bam)\b", re.IGNORECASE)
_MATE = re.compile(r"(?:_S\d+(?:_L00\d)?(?=_R1))?[._]R?1(?:_001)?$")
_NUMERIC = re.compile(r"\d{1,30}(?:\.\d{0,30})?(?:[eE][-+]?\d{1,2})?")


def bare_id(name: str) -> str:
    """A name without the endings that profilers and file types add."""
    while (shorter := _SUFFIX.sub("", name)) and shorter != name:
        name = shorter
    return name


def file_stem(name: str) -> str:
    """`bare_id`, and without its folders if the name is a file's."""
    bare = bare_id(name)
    return name if bare == name else re.split(r"[/\\]", bare)[-1]


def sample_names(files: Sequence[str]) -> list[str]:
    """The samples that files are named after or, if the files are named alike, their folders."""
    paths = [PureWindowsPath(file) for file in files]  # which takes either slash
    for names in ([bare_id(p.name) for p in paths], [p.parent.name for p in paths]):
        if len(set(names)) == len(names) and all(names):
            return names
    return list(files)


def _without_mate(name: str) -> str:
    return _MATE.sub("", file_stem(name)) if _READS.search(name) else name


def _r_name(name: str) -> str:
    """What R's make.names does to a column name."""
    prefix = "" if re.match(r"[^\W\d_]|\.(?!\d)", name) else "X"
    return prefix + re.sub(r"[^\w.]", ".", name)


def _as_number(name: str) -> str:
    return str(Decimal(name).normalize()) if _NUMERIC.fullmatch(name) else name


_CHANGES: dict[str, Callable[[str], str]] = {
    "R changed them": _r_name,
    "they were read as numbers": _as_number,
    "a profiler added an ending": bare_id,
    "they are names of files": file_stem,
    "they are names of read files": _without_mate,
    "they are typed differently": fold,
    "R and a profiler changed them": lambda name: _r_name(bare_id(re.sub(r"^X(?=\d)", "", name))),
}


def match_ids(
    ids: Sequence[str], known: Sequence[str], *, from_files: bool = False
) -> tuple[np.ndarray, dict[str, list[int]]]:
    """Each id's position in ``known`` or -1, and by cause the ids that matched inexactly.

    An inexact match needs the changed form to belong to one id alone on each side. An id that is
    a file's name may also begin with the known one.
    """
    exact = {name: position for position, name in enumerate(known)}
    found = np.array([exact.get(name, -1) for name in ids], dtype=int)
    causes = {}
    changes = dict(_CHANGES)
    if from_files:
        changes["one side has folders"] = lambda name: PureWindowsPath(name).name
        changes["the file names are longer"] = lambda name: _known_start(name, exact)
    for cause, change in changes.items():
        taken = set(found.tolist())
        if -1 not in taken or len(taken) > len(exact):
            break
        ours, theirs = [change(name) for name in ids], [change(name) for name in known]
        our_count, their_count = Counter(ours), Counter(theirs)
        free = {key: p for p, key in enumerate(theirs) if their_count[key] == 1 and p not in taken}
        pending = np.flatnonzero(found < 0).tolist()
        rows = [r for r in pending if ours[r] in free and our_count[ours[r]] == 1]
        if change is _r_name:  # a-1 and a+1 share a changed form, but neither is that form
            rows = [r for r in rows if ours[r] in (ids[r], known[free[ours[r]]])]
        if rows:
            found[rows] = [free[ours[row]] for row in rows]
            causes[cause] = rows
    return found, causes


def _known_start(name: str, known: dict[str, int]) -> str:
    ends = [len(name), *reversed([mark.start() for mark in re.finditer(r"[._]", name)])]
    return next((name[:end] for end in ends if name[:end] in known), name)


def require_distinct(ids: Sequence[str], name: str, remedy: str = "") -> None:
    repeated = [sample for sample, count in Counter(ids).items() if count > 1]
    if repeated:
        raise InputError(
            f"{name} repeats the sample id {listing(repeated, 5)}. Each sample needs an id of its "
            f"own.{remedy}"
        )


def join_metadata(
    dataset: Dataset, sheet: pd.DataFrame, names: tuple[str, str], *, from_files: bool
) -> Dataset:
    """The samples that are in both, in the table's order and with the sheet's ids.

    ``names`` are those of the table and the sheet, for messages.
    """
    ids, known = dataset.samples.tolist(), sheet.index.tolist()
    found, causes = match_ids(ids, known, from_files=from_files)
    if (found < 0).all():
        raise InputError(no_overlap(ids, known, names))
    for cause, rows in causes.items():
        dataset = dataset.noting(
            f"{counted(len(rows), 'sample id')} matched although {cause}: {ids[rows[0]]!r} in "
            f"{names[0]} is {known[found[rows[0]]]!r} in {names[1]}.",
            warning="numbers" in cause,
        )
    unused = sheet.index.delete(found[found >= 0]).tolist()
    lost = [sample for sample, position in zip(ids, found, strict=True) if position < 0]
    if lost:
        others = f"; {len(unused):,} only in {names[1]} ({listing(unused, 3)})" if unused else ""
        dataset = dataset.noting(
            f"Left out for lack of metadata: {counted(len(lost), 'sample')} only in {names[0]} "
            f"({listing(lost, 3)}){others}.",
            warning=True,
        )
    dataset = dataset.without(found < 0, NO_METADATA)
    metadata = sheet.iloc[found[found >= 0]]
    have = set(map(fold, metadata.columns))
    from_table = dataset.metadata.loc[
        :, [fold(name) not in have for name in dataset.metadata.columns]
    ]
    return replace(
        dataset,
        metadata=pd.concat([metadata, from_table.set_axis(metadata.index)], axis=1),
        left_out=dataset.left_out | dict.fromkeys(unused, NOT_IN_TABLE),
    )


def no_overlap(ids: Sequence[str], known: Sequence[str], names: tuple[str, str]) -> str:
    def letters(name: str) -> str:
        return re.sub(r"[\W_]", "", name).casefold()

    ours, theirs = [letters(name) for name in ids[:300]], [letters(name) for name in known[:300]]
    if set(ours) & set(theirs):
        cause = "They seem to differ in punctuation, or to be ambiguous; make them agree."
    elif any(a in b or b in a for a in ours for b in theirs if min(len(a), len(b)) > 1):
        cause = "One side seems to add a prefix or an ending; make them agree."
    else:
        cause = "Check that the files belong together, and --id-column and --orientation."
    return (
        f"No sample id is in both {names[0]} ({listing(ids, 3)}) and {names[1]} "
        f"({listing(known, 3)}). {cause}"
    )
