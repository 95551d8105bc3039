"""Reading ``--synonyms``: pairs of names, or NCBI's taxonomy dump."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from crossbiome.data.matching import feature_keys
from crossbiome.data.taxonomy import describe_features, name_key
from crossbiome.errors import InputError
from crossbiome.io.files import InputFile, InputFiles, archive_members, is_path, user_path
from crossbiome.io.sheets.sheet import read_sheets

_NAME_CLASSES = ("scientific name", "synonym", "equivalent name", "genbank synonym")
_DUMPS = ("names.dmp", "merged.dmp")
_FIELD = "\t|\t"


def read_synonyms(
    source: Any, wanted: Collection[str], inputs: InputFiles
) -> dict[str, frozenset[str]]:
    """For each name key or ``ncbi ID`` in ``wanted`` that has synonyms, all keys of its taxon."""
    if is_path(source) and user_path(source).is_dir():
        return _from_dumps(_dumps_in(user_path(source), inputs), wanted, str(source))
    file = inputs.open(source)
    if not isinstance(file, InputFile):
        return _from_pairs(file)
    members = archive_members(file) or {}
    packed = {name: m for path, m in members.items() if (name := Path(path).name) in _DUMPS}
    if packed:
        return _from_dumps(packed, wanted, file.name)
    if _FIELD.encode() not in file.head(200):
        return _from_pairs(file)
    fields = next(file.lines()).count(_FIELD) + 1
    kind = {4: "names.dmp", 2: "merged.dmp"}.get(fields, "")
    beside = _dumps_in(file.path.parent, inputs, but=kind) if file.path and kind else {}
    return _from_dumps(beside | {kind: file}, wanted, file.name)


def _dumps_in(folder: Path, inputs: InputFiles, but: str = "") -> dict[str, InputFile]:
    places = [(name, folder / f"{name}{end}") for end in (".gz", "") for name in _DUMPS]
    paths = {name: path for name, path in places if name != but and path.is_file()}
    return {name: inputs.open(path) for name, path in paths.items()}


def _from_pairs(source: Any) -> dict[str, frozenset[str]]:
    sheet = read_sheets(source, "the synonyms")[0]
    columns = [[heading, *cells] for heading, cells in sheet.columns.items()]  # no header is needed
    if len(columns) == 3 and not columns[0][0]:
        del columns[0]
    if len(columns) != 2:
        raise InputError(
            f"--synonyms: {sheet.name} must have two columns, a taxon's two names, or be NCBI's "
            "names.dmp."
        )
    groups: dict[str, frozenset[str]] = {}
    for old, new in zip(*(feature_keys(describe_features(c)) for c in columns), strict=True):
        if old and new:
            joined = groups.get(old, frozenset([old])) | groups.get(new, frozenset([new]))
            groups |= dict.fromkeys(joined, joined)
    return groups


def _from_dumps(
    dumps: dict[str, InputFile], wanted: Collection[str], name: str
) -> dict[str, frozenset[str]]:
    if dumps.keys().isdisjoint(_DUMPS):
        raise InputError(
            f"--synonyms: {name} is not NCBI's names.dmp or merged.dmp, and holds neither."
        )
    former: dict[str, list[str]] = defaultdict(list)
    for line in dumps["merged.dmp"].lines() if "merged.dmp" in dumps else ():
        old, _, new = line.rstrip("\t|").partition(_FIELD)
        former[new].append(old)
    if "names.dmp" in dumps:
        groups = _named_groups(dumps["names.dmp"], former, wanted)
    else:
        groups = (frozenset(f"ncbi {taxid}" for taxid in (new, *former[new])) for new in former)
    found: dict[str, list[frozenset[str]]] = defaultdict(list)
    for group in groups:
        for key in group:
            if key in wanted:
                found[key].append(group)
    return {key: taxa[0] for key, taxa in found.items() if len(taxa) == 1}


def _named_groups(
    file: InputFile, former: dict[str, list[str]], wanted: Collection[str]
) -> Iterator[frozenset[str]]:
    """names.dmp lists a taxon's names together. Millions of lines fail a cheap first test."""
    starts = {key[:6] for key in wanted} | {key.partition(" ")[0][:6] for key in wanted}
    rows = (line.split(_FIELD) for line in file.lines() if line)
    for taxid, entries in groupby(rows, key=lambda row: row[0]):
        names = [row[1] for row in entries if len(row) == 4 and row[3].startswith(_NAME_CLASSES)]
        ids = [f"ncbi {number}" for number in (taxid, *former.get(taxid, ()))]
        first_words = (
            name.lstrip("['").partition(" ")[0].rstrip("]")[:6].lower() for name in names
        )
        if any(key in wanted for key in ids) or not starts.isdisjoint(first_words):
            yield frozenset([*ids, *map(name_key, names)])
