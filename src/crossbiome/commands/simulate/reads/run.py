"""FASTQ files of small communities whose make-up is known."""

import gzip
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crossbiome.commands.frame import command
from crossbiome.commands.saving import check_out, record_result
from crossbiome.data.lineage import lineage_text
from crossbiome.errors import InputError, counted
from crossbiome.execution.seeds import derive_seed
from crossbiome.io.fasta import fasta_text, read_fasta
from crossbiome.io.files import InputFile
from crossbiome.io.output.atomic import new_folder
from crossbiome.io.output.result import Result, write_result
from crossbiome.simulate.reads import LONGEST_FRAGMENT, community_shares, sequence_reads
from crossbiome.simulate.reads_genomes import Organism, invent_organisms

_MOST_SAMPLES, _MOST_READS, _READS_AT_ONCE = 10_000, 10**9, 50_000
_FASTAS = {"known": "bacteria", "phage": "phages", "host": "host", "hidden": "hidden"}


@command
def reads(
    *,
    cohorts: int = 2,
    samples: int = 16,
    depth: int = 4000,
    effect: float = 4.0,
    single: bool = False,
    hidden: Path | str | None = None,
    seed: int = 0,
    force: bool = False,
    out: Path | str = "results",
) -> Result:
    """Simulate reads of cohorts in which only an organism of no database marks the disease.

    Parameters
    ----------
    cohorts, samples, depth
        The number of cohorts, of samples in each, and of read pairs in each sample.
    effect
        How many times higher the hidden organism's odds are in cases.
    single
        Write only the first read of each pair.
    hidden
        A FASTA file with the hidden organism's genome, in place of an invented one.
    out
        The folder for the reads, the sample sheet, and the sequences that `index` needs.

    Returns
    -------
    Result
        With the tables ``samples``, ``truth`` and ``taxonomy``.
    """
    check_out(out, {"force": force}, hidden)
    _check_design(cohorts, samples, depth, effect)
    organisms = invent_organisms(_generator(seed, "genomes"), _genome(hidden) if hidden else None)
    rows = [
        (f"c{cohort}_s{number + 1:02}", f"cohort{cohort}", ("control", "case")[number % 2])
        for cohort in range(1, cohorts + 1)
        for number in range(samples)
    ]
    sheet = pd.DataFrame(rows, columns=["sample_id", "cohort", "diagnosis"])
    for mate in (1,) if single else (1, 2):
        sheet[f"fastq_{mate}"] = "reads/" + sheet["sample_id"] + f"_R{mate}.fastq.gz"
    shares = community_shares(_generator(seed, "communities"), organisms, sheet, effect)
    facts = pd.DataFrame(
        [(own.name, own.kind, lineage_text(own.lineage)) for own in organisms],
        columns=["organism", "kind", "lineage"],
    )
    with new_folder(Path(out), force=force) as staged:
        (staged / "reads").mkdir()
        counts = [
            _write_reads(_generator(seed, name), organisms, own, depth, [staged / f for f in files])
            for name, own, files in zip(
                sheet["sample_id"], shares, sheet.filter(like="fastq").to_numpy(), strict=True
            )
        ]
        truth = sheet[["sample_id"]].merge(facts, how="cross")
        tables = {
            "samples": sheet,
            "truth": truth.assign(share=shares.ravel(), reads=np.concatenate(counts)),
            "taxonomy": _write_references(organisms, staged),
        }
        settings = {
            "kind": "reads", "cohorts": cohorts, "samples": samples, "depth": depth,
            "effect": effect, "single": single, "hidden": hidden, "seed": seed,
        }  # fmt: skip
        summary = (
            f"{counted(cohorts, 'cohort')} of {counted(samples, 'sample')}, each with "
            f"{counted(depth, 'read' if single else 'read pair')}. Cases differ only in an "
            "organism that is in no database."
        )
        data = {"samples": len(sheet), "features": len(organisms)}
        result = record_result("simulate", tables, summary=summary, settings=settings, data=data)
        write_result(result, staged)
    return replace(result, folder=Path(out))


def _check_design(cohorts: int, samples: int, depth: int, effect: float) -> None:
    sizes = {"cohorts": cohorts, "samples": samples, "depth": depth, "effect": effect}
    for name, value in sizes.items():
        if not 0 < value < np.inf:
            raise InputError(f"--{name} must be a positive number, not {value}.")
    if cohorts * samples > _MOST_SAMPLES or cohorts * samples * depth > _MOST_READS:
        raise InputError(
            f"The limits are {_MOST_SAMPLES:,} samples and {_MOST_READS:,} reads in all. Lower "
            "--cohorts, --samples or --depth."
        )


def _genome(path: Path | str) -> str:
    bases = "".join(sequence for _, sequence in read_fasta(InputFile.at(path))).upper()
    genome = re.sub("[^ACGT]", "", bases)
    if len(genome) < max(LONGEST_FRAGMENT, len(bases) / 2):
        raise InputError(f"--hidden: {path} must hold DNA, at least {LONGEST_FRAGMENT} bases.")
    return genome


def _write_reads(
    rng: np.random.Generator, organisms: list[Organism], shares: np.ndarray, depth: int,
    files: list[Path],
) -> np.ndarray:  # fmt: skip
    """Gives the reads drawn from each organism."""
    total = np.zeros(len(organisms), int)
    for first in range(0, depth, _READS_AT_ONCE):
        counts = rng.multinomial(min(_READS_AT_ONCE, depth - first), shares)
        for file, text in zip(files, sequence_reads(rng, organisms, counts, first), strict=False):
            with file.open("ab") as stream:
                stream.write(gzip.compress(text, 1, mtime=0))
        total += counts
    return total


def _write_references(organisms: list[Organism], folder: Path) -> pd.DataFrame:
    """Gives the lineages of the bacteria and proteins. Those of the phages are left to the vote."""
    for kind, name in _FASTAS.items():
        texts = (fasta_text(own.name, own.genome) for own in organisms if own.kind == kind)
        (folder / f"{name}.fna").write_text("".join(texts))
    proteins = [(protein, own.lineage) for own in organisms for protein in own.proteins]
    named = {f"protein{number}": own for number, own in enumerate(proteins, 1)}
    (folder / "proteins.faa").write_text("".join(fasta_text(n, own[0]) for n, own in named.items()))
    lineages = {own.name: own.lineage for own in organisms if own.kind == "known"}
    lineages |= {name: lineage for name, (_, lineage) in named.items()}
    return pd.DataFrame({"id": lineages.keys(), "lineage": map(lineage_text, lineages.values())})


def _generator(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, purpose))
