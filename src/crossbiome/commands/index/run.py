"""The databases of ``profile``, from the user's sequences."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from crossbiome.commands.frame import command
from crossbiome.commands.saving import check_out, record_result
from crossbiome.data.journal import journal
from crossbiome.errors import InputError, choose, counted
from crossbiome.execution.threads import limit_threads
from crossbiome.io.files import InputFile, folder_files, user_path
from crossbiome.io.output.atomic import new_folder
from crossbiome.io.output.result import Result, write_result
from crossbiome.io.sheets.sheet import read_sheets
from crossbiome.reads.indexes import PROGRAMS, build_classifier, build_host, build_phages
from crossbiome.reads.taxa import FASTA_ENDING, Lineages, Tree
from crossbiome.reads.tools import missing_software, refuse

Paths = Sequence[Path | str] | Path | str
Value = TypeVar("Value")


@command
def index(
    kind: str,
    sequences: Paths,
    *,
    taxonomy: Path | str | None = None,
    taxdump: Path | str | None = None,
    proteins: Paths = (),
    threads: int | None = None,
    force: bool = False,
    out: Path | str | None = None,
) -> Result:
    """Build a database for the option of `profile` that is called ``kind``.

    Parameters
    ----------
    kind
        ``centrifuge``, ``kraken``, ``host`` or ``phages``.
    sequences
        FASTA files of genomes, or folders of them.
    taxonomy
        A table that gives sequence ids or file names their lineages or NCBI taxon ids. For
        ``phages``, it describes the ``proteins``.
    taxdump
        The folder of NCBI's nodes.dmp and names.dmp.
    proteins
        For ``phages``: FASTA files of reference proteins, whose taxonomy the genomes vote on.
    out
        The folder to write; by default ``KIND-index``.

    Returns
    -------
    Result
        With the table ``genomes``.
    """
    kind = choose(kind, PROGRAMS, "kind of index")
    folder = user_path(out or f"{kind}-index")
    problems = _option_problems(kind, taxonomy or taxdump, proteins)
    problems += missing_software(PROGRAMS[kind], ["pyrodigal"] * (kind == "phages"))

    def attempt(read: Callable[[], Value]) -> Value | None:
        try:
            return read()
        except InputError as error:
            problems.append(str(error))
            return None

    def files(paths: Paths) -> list[InputFile]:
        listed = [paths] if isinstance(paths, Path | str) else paths
        return [file for path in listed for file in attempt(partial(_fastas, path)) or []]

    genomes, references = files(sequences), files(proteins)
    journal().inputs.update(file.path for file in (*genomes, *references) if file.path)
    if taxdump:
        journal().inputs.update(user_path(taxdump).glob("*.dmp"))
    attempt(lambda: check_out(folder, {"force": force}, taxonomy, command="index"))
    tree = attempt(lambda: Tree.read(user_path(taxdump))) if taxdump else None
    sheets = (
        attempt(lambda: read_sheets(InputFile.at(taxonomy), "the taxonomy")) if taxonomy else []
    )
    refuse(problems if sequences else [*problems, "Give at least one FASTA file."])
    lineages = Lineages(sheets[0] if sheets else None, tree)

    with limit_threads(threads), new_folder(folder, force=force) as staged:
        if kind == "host":
            table, notes = build_host(genomes, staged)
        elif kind == "phages":
            table, notes = build_phages(genomes, references, lineages, staged)
        else:
            table, notes = build_classifier(kind, genomes, lineages, staged)
        summary = f"Indexed {counted(len(table), 'sequence')} of {table['length'].sum():,} bases."
        if kind == "phages":
            summary += f" The vote gave {table['lineage'].str.contains('f__').sum():,} a family."
        settings = {
            "kind": kind, "sequences": sequences, "taxonomy": taxonomy, "taxdump": taxdump,
            "proteins": proteins,
        }  # fmt: skip
        result = record_result(
            "index",
            {"genomes": table},
            summary=summary,
            settings=settings,
            data={"sequences": len(table)},
            notes=notes,
        )
        write_result(result, staged)
    return replace(result, folder=folder)


def _option_problems(kind: str, taxonomy: object, proteins: object) -> list[str]:
    faults = {
        f"A {kind} index needs --taxonomy or --taxdump.": kind != "host" and not taxonomy,
        "A host index takes no taxonomy. Leave it out.": kind == "host" and taxonomy,
        "Phages are classified by their genes, so give reference --proteins.": (
            kind == "phages" and not proteins
        ),
        "--proteins belongs to an index of phages. Leave it out.": kind != "phages" and proteins,
    }
    return [text for text, applies in faults.items() if applies]


def _fastas(path: Path | str) -> list[InputFile]:
    folder = user_path(path)
    if not folder.is_dir():
        return [InputFile.at(path)]
    if files := [file for file in folder_files(folder) if FASTA_ENDING.search(file.name)]:
        return files
    raise InputError(f"{path} holds no file that ends in .fna, .fa, .fasta or .faa.")
