"""Building the databases of ``profile`` in an empty folder.

Sequences are renumbered on the way, since the builders are particular about names.
"""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from crossbiome.data.journal import Note
from crossbiome.data.lineage import SPECIES, Lineage, cut, lineage_text
from crossbiome.errors import InputError, counted, listing
from crossbiome.execution.threads import thread_budget, thread_map
from crossbiome.io.fasta import fasta_text, read_fasta
from crossbiome.io.files import InputFile
from crossbiome.reads import tools
from crossbiome.reads.databases import find_database, require_intact
from crossbiome.reads.outputs import require_whole
from crossbiome.reads.taxa import Lineages, write_tree
from crossbiome.reads.vote import MOST_EVALUE, vote

PROGRAMS = {
    "centrifuge": ["centrifuge-build"],
    "kraken": ["kraken2-build"],
    "host": ["bowtie2-build"],
    "phages": ["centrifuge-build", "diamond"],
}
_BRACKEN_LENGTHS = (100, 150)
_GENOMES_AT_ONCE = 512
_NOT_DNA = re.compile("[EFILPQefilpq]")
_NOT_AMINO_ACID = re.compile("[^A-Za-z]")

Built = tuple[pd.DataFrame, list[Note]]


def _sequences(files: Sequence[InputFile]) -> Iterator[tuple[str, str, str]]:
    """The file, header and bases of each sequence that has any."""
    for file in files:
        for header, bases in read_fasta(file):
            if _NOT_DNA.search(bases, 0, 1000):
                raise InputError(f"{file.name}: {header!r} is no DNA. Give genomes, not proteins.")
            if bases:
                yield file.name, header, bases


def _write_library(sequences: Iterable[tuple[str, str, str]], path: Path) -> pd.DataFrame:
    rows = []
    with path.open("w", encoding="utf-8") as library:
        for number, (file, header, bases) in enumerate(sequences):
            library.write(fasta_text(f"s{number}", bases))
            rows.append((file, header, header.split()[0], len(bases)))
    if not rows:
        raise InputError("The FASTA files hold names, but no bases.")
    return pd.DataFrame(rows, columns=["file", "header", "sequence", "length"])


def _write_taxonomy(lineages: list[Lineage], tree: Path, table: Path) -> list[int]:
    ids = write_tree(lineages, tree)
    table.write_text("".join(f"s{number}\t{ids[own]}\n" for number, own in enumerate(lineages)))
    return [ids[own] for own in lineages]


def _check_built(kind: str, folder: Path) -> None:
    """The builders do not check all of their writes."""
    try:
        require_intact(kind, find_database(kind, folder))
    except InputError as error:
        raise InputError(f"The index was not written whole. Is the disk full? {error}") from error


def _build_centrifuge(folder: Path) -> None:
    inputs = ["seqid2taxid.map", "nodes.dmp", "names.dmp", "library.fna"]
    tools.run(
        folder, "centrifuge-build", "-p", thread_budget(), "--conversion-table", inputs[0],
        "--taxonomy-tree", inputs[1], "--name-table", inputs[2], inputs[3], "index",
    )  # fmt: skip
    _check_built("centrifuge", folder)
    for name in inputs:
        (folder / name).unlink()


def _build_kraken(folder: Path) -> None:
    for part, names in (("library", ["library.fna"]), ("taxonomy", ["nodes.dmp", "names.dmp"])):
        (folder / part).mkdir()
        for name in names:
            (folder / name).rename(folder / part / name)
    tools.run(folder, "kraken2-build", "--build", "--db", "./", "--threads", thread_budget())
    for length in _BRACKEN_LENGTHS if tools.installed("bracken-build") else ():
        tools.run(folder, "bracken-build", "-d", ".", "-t", thread_budget(), "-l", length)
    _check_built("kraken", folder)
    for path in folder.glob("database*.kraken"):
        path.unlink()
    shutil.rmtree(folder / "library")


def build_host(files: Sequence[InputFile], folder: Path) -> Built:
    sequences = _write_library(_sequences(files), folder / "library.fna")
    tools.run(folder, "bowtie2-build", "-q", "--threads", thread_budget(), "library.fna", "index")
    _check_built("host", folder)
    (folder / "library.fna").unlink()
    return sequences[["sequence", "length"]], []


def build_classifier(
    kind: str, files: Sequence[InputFile], taxonomy: Lineages, folder: Path
) -> Built:
    sequences = _write_library(_sequences(files), folder / "library.fna")
    lineages = list(map(taxonomy.of, sequences["header"], sequences["file"]))
    unplaced = sequences["sequence"][[not lineage for lineage in lineages]]
    if len(unplaced):
        raise InputError(
            f"The taxonomy has no lineage for {counted(len(unplaced), 'sequence')}: "
            f"{listing(unplaced, 5)}. {taxonomy.advice}"
        )
    coarse = sum(len(lineage) <= SPECIES for lineage in lineages)
    if coarse == len(lineages):
        raise InputError(
            f"The taxonomy names no species, as in {lineage_text(lineages[0])!r}, and profile "
            "counts species. Give seven ranks, prefixes such as s__, or a column called species."
        )
    _write_taxonomy(lineages, folder, folder / "seqid2taxid.map")
    (_build_kraken if kind == "kraken" else _build_centrifuge)(folder)
    text = f"{counted(coarse, 'sequence')} without a species will count as unclassified."
    table = sequences[["sequence", "length"]].assign(lineage=list(map(lineage_text, lineages)))
    return table, [Note(text, warning=True)] * bool(coarse)


def build_phages(
    files: Sequence[InputFile], proteins: Sequence[InputFile], taxonomy: Lineages, folder: Path
) -> Built:
    """Each genome is a species of its own in the index, so that its unique reads are counted."""
    references, notes = _write_proteins(proteins, taxonomy, folder / "proteins.faa")
    genomes = _write_library(_sequences(files), folder / "library.fna")
    names = genomes["sequence"]
    if names.duplicated().any():
        repeated = listing(names[names.duplicated()].unique(), 5)
        raise InputError(f"Several phage genomes are called {repeated}. Give each its own name.")
    orfs = _call_genes(InputFile.at(folder / "library.fna"), folder / "genes.faa")
    threads = ("--threads", thread_budget())
    (folder / "hits.tsv").touch()
    tools.run(folder, "diamond", "makedb", "--in", "proteins.faa", "--db", "proteins", *threads)
    if any(orfs):
        tools.run(
            folder, "diamond", "blastp", "--query", "genes.faa", "--db", "proteins", *threads,
            "--evalue", MOST_EVALUE, "--top", 0, "--out", "hits.tsv",
            "--outfmt", 6, "qseqid", "sseqid", "evalue", "bitscore",
        )  # fmt: skip
    require_whole([folder / "hits.tsv"])
    with (folder / "hits.tsv").open() as hits:
        lineages, voters = zip(*vote(hits, references, orfs), strict=True)
    for name in ("proteins.faa", "proteins.dmnd", "genes.faa", "hits.tsv"):
        (folder / name).unlink()
    own = [(*cut(("Viruses",), SPECIES - 1), f"s{number}") for number in range(len(names))]
    taxids = _write_taxonomy(own, folder, folder / "seqid2taxid.map")
    _build_centrifuge(folder)
    table = {
        "genome": names, "lineage": list(map(lineage_text, lineages)), "length": genomes["length"],
        "orfs": orfs, "hits": voters, "index_id": taxids,
    }  # fmt: skip
    return pd.DataFrame(table), notes


def _write_proteins(
    files: Sequence[InputFile], taxonomy: Lineages, path: Path
) -> tuple[list[Lineage], list[Note]]:
    """The distinct lineages. A protein's new name begins with its lineage's position."""
    places: dict[Lineage, int] = {}
    unplaced = []
    with path.open("w") as out:
        records = ((file.name, *record) for file in files for record in read_fasta(file))
        for number, (file, header, residues) in enumerate(records):
            if not (lineage := taxonomy.of(header, file)):
                unplaced.append(header.split()[0])
            elif residues := _NOT_AMINO_ACID.sub("", residues):
                out.write(f">{places.setdefault(lineage, len(places))}_{number}\n{residues}\n")
    text = f"no lineage for {counted(len(unplaced), 'protein')} ({listing(unplaced, 3)})"
    if not places:
        raise InputError(f"The taxonomy has {text}. List each by its id or its [organism].")
    note = Note(f"The taxonomy has {text}, which take no part in the vote.", warning=True)
    return list(places), [note] * bool(unplaced)


def _call_genes(library: InputFile, path: Path) -> list[int]:
    """Write every genome's proteins, and give their numbers."""
    from pyrodigal import GeneFinder

    finder = GeneFinder(meta=True)

    def proteins(record: tuple[str, str]) -> list[str]:
        return [gene.translate(include_stop=False) for gene in finder.find_genes(record[1])]

    orfs: list[int] = []
    records = read_fasta(library)
    with path.open("w") as out:
        while batch := list(islice(records, _GENOMES_AT_ONCE)):
            for genes in thread_map(proteins, batch):
                out.writelines(f">{len(orfs)}_{n}\n{gene}\n" for n, gene in enumerate(genes))
                orfs.append(len(genes))
    return orfs
