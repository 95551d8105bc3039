"""phyloseq objects and Bioconductor's experiments: a table with its samples, taxa and tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from crossbiome.data.units import Units
from crossbiome.errors import InputError, counted, listing
from crossbiome.io.containers import r_values as r
from crossbiome.io.containers.r_serialization import NULL, RObject
from crossbiome.io.headings import names_taxon_ids, names_taxonomy, rank_of
from crossbiome.io.tables.dialects import Reading, with_dialect
from crossbiome.io.tables.table import Facts, FileTable, TextColumn, as_facts

Place = tuple[str, ...]
"""The names that lead to an object inside a file."""
_TRANSFORMED = re.compile(r"log|[acir]+lr|standardi[sz]|vst|z$", re.IGNORECASE)
"""How mia, scater and DESeq2 name assays that are no abundances."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """Its assays have features in rows, unless ``samples_in`` says otherwise.

    Attributes
    ----------
    sample_data, taxonomy
        With one cell for each of ``samples`` and ``features``.
    unused
        What else it holds, in words.
    """

    format: str
    assays: dict[str, RObject]
    samples: list[str]
    features: list[str]
    samples_in: str = "columns"
    sample_data: Facts = field(default_factory=dict)
    taxonomy: Facts = field(default_factory=dict)
    tree: RObject = NULL
    nodes: dict[int, list[str]] = field(default_factory=dict)
    unused: tuple[str, ...] = ()

    def sheets(self) -> dict[str, list[TextColumn]]:
        """The sample data and the taxonomy after their ids, under R's names for them."""
        slots = ("sam_data", "tax_table") if self.format == "phyloseq" else ("colData", "rowData")
        sides = ((self.samples, self.sample_data), (self.features, self.taxonomy))
        return {
            slot: [("", ids), *facts.items()]
            for slot, (ids, facts) in zip(slots, sides, strict=True)
            if facts
        }

    def table(self, name: str, assay: str, reading: Reading) -> FileTable:
        values = self.assays[assay]
        size = r.shape(values)
        if size is None or values.is_text:
            raise InputError(
                f"{name}: the assay {assay!r} is no matrix of numbers within the file. In R, "
                "replace it by as.matrix() of itself, and save the object again."
            )
        if 0 in size:
            raise InputError(f"{name} is empty.")
        in_rows = self.samples_in == "rows"
        rows, columns = (self.samples, self.features) if in_rows else (self.features, self.samples)
        sheets = self.sheets().values()
        ragged = any(len({len(cells) for _, cells in sheet}) > 1 for sheet in sheets)
        if ragged or size != (len(rows), len(columns)):
            raise ValueError("the names do not fit the table")
        table = FileTable(name, self.format, r.matrix_values(values), rows, columns)
        table = replace(
            with_dialect(table, [], reading),
            row_facts=self.sample_data if in_rows else self.taxonomy,
            column_facts=self.taxonomy if in_rows else self.sample_data,
            samples_in=self.samples_in,
            tree=r.newick(self.tree, self.nodes) if self.nodes else None,
        )
        if _TRANSFORMED.match(assay):
            table = replace(table, units=Units.UNBOUNDED)
        lacking = len(self.features) - sum(map(len, self.nodes.values()))
        if self.nodes and lacking:
            table = table.noting(f"The tree of {name} lacks {counted(lacking, 'feature')}.")
        unused = list(self.unused)
        if other := [h for h in self.taxonomy if not (names_taxonomy(h) or names_taxon_ids(h))]:
            unused.append(f"the features' columns {listing(other, 5)}")
        if unused:
            table = table.noting(f"Not used in {name}: {'; '.join(unused)}.")
        return table


def _facts(frame: RObject, ids: list[str], frame_ids: list[str] | None) -> tuple[Facts, list[str]]:
    """A frame's columns in the order of ``ids``, given its ``frame_ids``; and what was left out."""
    plain, nested = r.text_columns(r.columns(frame))
    facts = as_facts(plain)
    if frame_ids is not None and frame_ids != ids:
        row_of = {name: row for row, name in enumerate(frame_ids)}
        rows = [row_of.get(name) for name in ids]
        facts = {h: ["" if row is None else c[row] for row in rows] for h, c in facts.items()}
    return facts, [f"the nested columns {listing(nested, 5)}"] if nested else []


def _numbered(names: list[str] | None, count: int, noun: str) -> list[str]:
    return names or [f"{noun}_{number}" for number in range(1, count + 1)]


def _tips(tree: RObject, features: list[str]) -> dict[int, list[str]]:
    wanted = set(features)
    labels = r.cells(tree.member("tip.label")) or []
    return {node: [label] for node, label in enumerate(labels, 1) if label in wanted}


def _phyloseq(study: RObject, counts: RObject) -> Experiment:
    taxa_are_rows = bool(counts["taxa_are_rows"].value[0])
    rows, columns = (names or [] for names in r.dimension_names(counts))
    features, samples = (rows, columns) if taxa_are_rows else (columns, rows)
    sample_data, nested = _facts(study["sam_data"], samples, r.row_names(study["sam_data"]))
    taxonomy, _ = _facts(study["tax_table"], features, r.row_names(study["tax_table"]))
    sequences = ["the reference sequences"] if study["refseq"].attributes else []
    return Experiment(
        format="phyloseq",
        assays={"otu_table": counts},
        samples=samples,
        features=features,
        samples_in="columns" if taxa_are_rows else "rows",
        sample_data=sample_data,
        taxonomy=taxonomy,
        tree=study["phy_tree"],
        nodes=_tips(study["phy_tree"], features),
        unused=(*sequences, *nested),
    )


def _row_tree(study: RObject, features: list[str]) -> tuple[RObject, dict[int, list[str]]]:
    """The tree that a TreeSummarizedExperiment links most features to, and their nodes in it."""
    links, trees = study["rowLinks"], dict(study["rowTree"].items())
    nodes = r.cells(links.member("nodeNum"))
    if not (trees and nodes):
        return NULL, {}
    which = r.cells(links.member("whichTree")) or [next(iter(trees))] * len(nodes)
    name = max(trees, key=which.count)
    linked: dict[int, list[str]] = {}
    for feature, node, tree in zip(features, nodes, which, strict=True):
        if node and tree == name:
            linked.setdefault(int(node), []).append(feature)
    return trees[name], linked


def _summarized(study: RObject) -> Experiment:
    # Until Bioconductor 3.10 the assays were a field of a reference class.
    fields = study["assays"][".xData"]
    stores = (study["assays"]["data"], fields.member(".->data"), fields.member("data"))
    assays = next((dict(store.items()) for store in stores if store.items()), {})
    assays = {name: r.as_matrix(assay) for name, assay in assays.items()}
    first = next(iter(assays.values()), NULL)
    height, width = r.shape(first) or (0, 0)
    rows, columns = r.dimension_names(first)
    ranges = study["rowRanges"]
    places = (study, ranges["partitioning"], ranges["ranges"])
    names = next(filter(None, (r.cells(place["NAMES"]) for place in places)), rows)
    features = _numbered(names, height, "feature")
    samples = _numbered(r.row_names(study["colData"]) or columns, width, "sample")
    sample_data, nested = _facts(study["colData"], samples, None)
    row_data = (ranges if ranges.attributes else study)["elementMetadata"]
    taxonomy, nested_rows = _facts(row_data, features, None)
    tree, nodes = _row_tree(study, features)
    extras = {
        "the reference sequences": study["referenceSeq"].attributes,
        "the tree of samples": study["colTree"].items(),
        "the reduced dimensions": study["int_colData"].member("reducedDims").items(),
        "the list called metadata": study["metadata"].items(),
    }
    return Experiment(
        format="SummarizedExperiment",
        assays=assays,
        samples=samples,
        features=features,
        sample_data=sample_data,
        taxonomy=taxonomy,
        tree=tree,
        nodes=nodes,
        unused=(*(words for words, held in extras.items() if held), *nested, *nested_rows),
    )


def _sharing(inner: Experiment, facts: Facts) -> Experiment:
    """With the sample data of the object around it, where it has none of the same name."""
    return replace(inner, sample_data=facts | inner.sample_data)


def _multi_assay(study: RObject) -> Iterator[tuple[Place, Experiment]]:
    """Each experiment's samples are mapped to the rows of one table of subjects."""
    subjects, mapping = study["colData"], study["sampleMap"]
    links = [r.cells(mapping.member(heading)) or [] for heading in ("assay", "colname", "primary")]
    primary = {(assay, sample): subject for assay, sample, subject in zip(*links, strict=True)}
    for name, member in study["ExperimentList"].items():
        found = list(experiments(member))
        rows, columns = r.dimension_names(member)
        if not found and rows and columns:
            found = [((), Experiment("SummarizedExperiment", {name: member}, columns, rows))]
        for place, inner in found:
            ids = [primary.get((name, sample), "") for sample in inner.samples]
            facts, nested = _facts(subjects, ids, r.row_names(subjects))
            if ids != inner.samples:
                facts = {"primary": ids} | facts
            shared = _sharing(inner, facts)
            yield (name, *place), replace(shared, unused=(*inner.unused, *nested))


def experiments(study: RObject) -> Iterator[tuple[Place, Experiment]]:
    """Those of an object, the main one first. Slots tell the class, so subclasses are read too."""
    counts = study["otu_table"] if "otu_table" in study.attributes else study
    if "taxa_are_rows" in counts.attributes:
        yield (), _phyloseq(study, counts)
    elif "ExperimentList" in study.attributes:
        yield from sorted(_multi_assay(study), key=lambda found: not _has_ranks(found[1]))
    elif "assays" in study.attributes and "colData" in study.attributes:
        main = _summarized(study)
        if main.assays:
            yield (), main
        for name, wrapper in study["int_colData"].member("altExps").items():
            for place, inner in experiments(wrapper["se"]):
                yield (name, *place), _sharing(inner, main.sample_data)


def _has_ranks(experiment: Experiment) -> bool:
    return any(map(rank_of, experiment.taxonomy))
