"""Setting aside the host's reads, and the taxa or features that --exclude names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from crossbiome.data.dataset import Dataset
from crossbiome.data.levels import parent_rows
from crossbiome.data.lineage import is_lineage, parse_lineage, without_prefix
from crossbiome.data.taxonomy import completed, name_key, own_names, taxon_name
from crossbiome.data.units import dense
from crossbiome.errors import InputError, counted, listing, suggestion

_HOST_SPECIES = {
    "9606": "Homo sapiens",
    "9544": "Macaca mulatta",
    "10090": "Mus musculus",
    "10116": "Rattus norvegicus",
    "9986": "Oryctolagus cuniculus",
    "9823": "Sus scrofa",
    "9913": "Bos taurus",
    "9940": "Ovis aries",
    "9925": "Capra hircus",
    "9796": "Equus caballus",
    "9612": "Canis lupus",
    "9615": "Canis lupus familiaris",
    "9685": "Felis catus",
    "9031": "Gallus gallus",
    "7955": "Danio rerio",
    "8030": "Salmo salar",
    "7227": "Drosophila melanogaster",
    "7460": "Apis mellifera",
    "6239": "Caenorhabditis elegans",
    "3702": "Arabidopsis thaliana",
    "4530": "Oryza sativa",
    "4577": "Zea mays",
    "4565": "Triticum aestivum",
    "4513": "Hordeum vulgare",
    "3847": "Glycine max",
    "4081": "Solanum lycopersicum",
    "4113": "Solanum tuberosum",
    "29760": "Vitis vinifera",
}
_HOST_CLADES = {"Mammalia", "Primates", "Hominidae", "Muridae"}
_HOST_GENERA = {name.split()[0] for name in _HOST_SPECIES.values()} - {"Glycine"}  # an amino acid
_HOST_NAMES = {*_HOST_SPECIES.values(), *_HOST_GENERA, *_HOST_CLADES}
_HOST_LABELS = {
    "Chordata",
    *(name.replace(" ", space) for name in _HOST_NAMES for space in " _."),
    *(f"{name} (taxid {taxid})" for taxid, name in _HOST_SPECIES.items()),
}
# 16S databases file chloroplasts as bacteria called Streptophyta, or after their plant.
_WITHIN = r"(?!k__(?:Bacteria|Archaea|Viruses))(?:.*(?:__|[|;] ?))?(?:{})(?:$|[|;])"
_HOST_LINEAGE = re.compile(_WITHIN.format("|".join(sorted(_HOST_NAMES)).replace(" ", "[ _]")))
_HOST_PHYLUM = re.compile(_WITHIN.format("Chordata|Streptophyta"))
_ORGANELLE = re.compile(r"__(chloroplast|mitochondria)(?:$|\|)", re.IGNORECASE)


def host_features(taxonomy: pd.DataFrame, paths: Mapping[str, str] | None = None) -> np.ndarray:
    """Which features are the usual hosts, or the kin that a classifier takes their reads for.

    An OTU of another vertebrate or plant is no mistake, but what its survey was looking for.
    """
    taxonomy = completed(taxonomy)
    lineage, label, taxid = taxonomy["lineage"], taxonomy["label"], taxonomy["taxid"]
    is_taxon = (taxonomy["rank"] != "").to_numpy()
    distinct = lineage.unique()
    found = label.isin(_HOST_LABELS).to_numpy() & (lineage == "").to_numpy()
    found |= lineage.isin(list(filter(_HOST_LINEAGE.match, distinct))).to_numpy()
    found |= lineage.isin(list(filter(_HOST_PHYLUM.match, distinct))).to_numpy() & is_taxon
    # Some databases number their taxa serially, so an id counts only where there is no name.
    for row in np.flatnonzero(taxid.isin(_HOST_SPECIES) & (lineage == "")):
        found[row] |= label.iloc[row].endswith(taxid.iloc[row])
    # The lineages of eukaryotes often have more ranks than can be placed.
    for row in np.flatnonzero(lineage.isin([t for t in distinct if t.startswith("k__Eukaryota")])):
        name = str(taxonomy.index[row])
        found[row] |= bool(_HOST_LINEAGE.match((paths or {}).get(name) or name))
    return found


def _clades(lineage: str) -> set[str]:
    """The names of a lineage's taxa, a species also with its genus where that is left out."""
    names = parse_lineage(lineage)
    return {*names, *(taxon_name(names[:end]) for end in range(1, len(names) + 1))} - {""}


def _parts(path: str) -> list[str]:
    return [without_prefix(part.strip()) for part in re.split("[|;]", path)]


def _names(taxonomy: pd.DataFrame, paths: Mapping[str, str]) -> list[set[str]]:
    """All that each feature answers to: its names and id, and those of the taxa above it."""
    clades = {lineage: _clades(lineage) for lineage in taxonomy["lineage"].unique()}
    found = []
    for name, row in zip(own_names(taxonomy), taxonomy.itertuples(), strict=True):
        names = {name, str(row.Index), str(row.label), str(row.taxid), *clades[row.lineage]}
        names.update(_parts(paths.get(name, "")))
        # HUMAnN writes 'PWY-1: its name|a taxon', and mOTUs 'a species [its id]'.
        names.update(_parts(name), name.split(": ")[:1], re.split(r" \[(?=\w+\]$)|\]$", name))
        found.append(names - {""})
    return found


def _named(wanted: str, taxonomy: pd.DataFrame, names: list[set[str]]) -> np.ndarray:
    """The features that answer to a name, id or lineage, and all beneath them."""
    found = np.array([wanted in aliases for aliases in names], dtype=bool)
    if not found.any():
        keys = {name_key(part) for part in _parts(wanted)} - {""}
        if is_lineage(wanted) and (lineage := parse_lineage(wanted)):
            keys = {name_key(name) for name in lineage if name}
        folded = {name: name_key(name) for name in set().union(*names)}
        found = np.array(
            [bool(keys) and keys <= {folded[n] for n in aliases} for aliases in names], bool
        )
    if wanted.isdigit():
        taxa = taxonomy["lineage"][found & (taxonomy["rank"] != "").to_numpy()]
        found |= taxonomy["lineage"].str.startswith(tuple(taxa + "|")).to_numpy()
    return found


def _out_of_stack(dataset: Dataset, unwanted: np.ndarray) -> tuple[Dataset, np.ndarray]:
    """A stack without some rows, whose reads leave the rows above too; and each sample's loss."""
    parents = parent_rows(dataset.taxonomy)
    tops = np.flatnonzero(unwanted & ((parents < 0) | ~unwanted[parents]))
    holders = sparse.lil_array((len(tops), len(parents)))
    for position, row in enumerate(tops):
        while (row := parents[row]) >= 0:
            holders[position, row] = 1
    lost = dataset.values[:, tops]
    values = dataset.values - lost @ holders.tocsr()
    values = values * (values > 0)
    emptied = np.zeros(len(parents), dtype=bool)
    above = np.unique(holders.nonzero()[1])
    before = dataset.values[:, above].sum(axis=0)
    emptied[above] = values[:, above].sum(axis=0) <= 1e-9 * before
    kept = replace(dataset, values=values).take_features(np.flatnonzero(~(unwanted | emptied)))
    return kept, dense(lost).sum(axis=1)


class Exclusion:
    """What one run sets aside, from however many tables.

    ``like`` is the taxonomy of a model. One that knows the host gets the host's reads.
    """

    def __init__(self, wanted: Sequence[str] = (), like: pd.DataFrame | None = None) -> None:
        self.wanted = list(wanted)
        self.for_model = like is not None
        self.keeps_host = _says_none(wanted) or (like is not None and host_features(like).any())
        self.taxa = [name for name in wanted if not _says_none([name])]
        self.found: set[str] = set()
        self.known: set[str] = set()

    def apply(
        self,
        dataset: Dataset,
        name: str,
        *,
        stacked: bool = False,
        paths: Mapping[str, str] | None = None,
    ) -> Dataset:
        """``paths`` gives features' ancestors where a lineage of the main ranks lacks some."""
        earlier = dataset.provenance.get("exclude", [])
        self.found.update(earlier)
        if not len(dataset.features):
            return dataset
        if self.taxa:
            dataset = self._without_named(dataset, name, stacked, paths or {})
        if self.keeps_host or _says_none(earlier) or not dataset.units.is_abundance:
            return dataset
        return _noting_organelles(_without_host(dataset, name, stacked, paths), name, stacked)

    def _without_named(
        self, dataset: Dataset, name: str, stacked: bool, paths: Mapping[str, str]
    ) -> Dataset:
        taxonomy = completed(dataset.taxonomy)
        names = _names(taxonomy, paths)
        self.known.update(*names)
        masks = {wanted: _named(wanted, taxonomy, names) for wanted in self.taxa}
        found = [wanted for wanted, mask in masks.items() if mask.any()]
        self.found.update(found)
        if not found:
            return dataset
        unwanted = np.any(list(masks.values()), axis=0)
        rest, how_much = _set_aside(dataset, unwanted, stacked)
        if not len(rest.features):
            raise InputError(f"--exclude {listing(found)} leaves no feature of {name}.")
        return rest.noting(f"Set aside from {name} by --exclude {listing(found)}: {how_much}.")

    def finish(self, dataset: Dataset) -> Dataset:
        """Refuse a name that no table has, and record the others."""
        for wanted in self.taxa:
            if wanted not in self.found and not self.for_model:
                raise InputError(
                    f"--exclude: no feature is called {wanted!r}, or belongs to a taxon of that "
                    f"name.{suggestion(wanted, self.known)} For a taxon above the features, give "
                    "their lineages with --taxonomy."
                )
        every = list(dict.fromkeys([*dataset.provenance.get("exclude", []), *self.wanted]))
        return dataset.recording(exclude=every) if every else dataset


def _says_none(names: Sequence[str]) -> bool:
    return "none" in map(str.casefold, names)


def _set_aside(dataset: Dataset, unwanted: np.ndarray, stacked: bool) -> tuple[Dataset, str]:
    """The rest, and in words how much is gone. It counts as unclassified, outside all shares."""
    rest = dataset.take_features(np.flatnonzero(~unwanted))
    if not dataset.units.is_abundance or (stacked and dataset.values.min() < 0):
        return rest, counted(int(unwanted.sum()), "feature")
    if stacked:
        rest, lost = _out_of_stack(dataset, unwanted)
        whole = dataset.values[:, np.flatnonzero(parent_rows(dataset.taxonomy) < 0)].sum(axis=1)
    else:
        lost = dataset.values[:, np.flatnonzero(unwanted)].sum(axis=1)
        whole = dataset.values.sum(axis=1)
    shares = lost / np.where(whole > 0, whole, 1)
    span = dict.fromkeys(f"{share:.1%}" for share in (shares.min(), shares.max()))
    before = 0 if dataset.unclassified is None else dataset.unclassified
    how_much = f"{' to '.join(span)} of a sample's classified total. Shares are of the rest"
    return replace(rest, unclassified=before + lost), how_much


def _without_host(
    dataset: Dataset, name: str, stacked: bool, paths: Mapping[str, str] | None
) -> Dataset:
    hosts = host_features(dataset.taxonomy, paths)
    if not hosts.any():
        return dataset
    leaves = np.arange(len(hosts))
    if stacked:
        leaves = np.setdiff1d(leaves, parent_rows(dataset.taxonomy))
    found = leaves[hosts[leaves]]
    if hosts.all() or len(found) > max(3, len(leaves) / 2):  # a survey of diet, or of wildlife
        return dataset.noting(
            f"Most features of {name} are animals or plants, so none is taken for the host. "
            "Name it with --exclude."
        )
    largest = found[np.argsort(-dataset.values[:, found].sum(axis=0))]
    labels = listing(completed(dataset.taxonomy)["label"].iloc[largest], 3)
    rest, how_much = _set_aside(dataset, hosts, stacked)
    return rest.noting(
        f"Host reads in {name} are set aside ({labels}): {how_much}. --exclude none keeps them."
    )


def _noting_organelles(dataset: Dataset, name: str, stacked: bool) -> Dataset:
    """They stay, since 16S databases file some bacteria under those names."""
    lineages = completed(dataset.taxonomy)["lineage"]
    kinds = {text: found[1] for text in lineages.unique() if (found := _ORGANELLE.search(text))}
    if not kinds or stacked:
        return dataset
    whole = dataset.values.sum()
    part = dataset.values[:, np.flatnonzero(lineages.isin(kinds))].sum()
    if part <= 0.01 * whole:
        return dataset
    names = ",".join(sorted({kind.capitalize() for kind in kinds.values()}))
    return dataset.noting(
        f"{part / whole:.0%} of {name} comes from organelles, which are kept. To set them aside, "
        f"give --exclude {names}.",
        warning=part > 0.1 * whole,
    )
