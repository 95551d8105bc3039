"""Relatives and ancestry among the people of a scan, from a sample of their variants."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossbiome.commands.gwas.people import RELATED, People
from crossbiome.data.journal import Note, noted
from crossbiome.errors import counted
from crossbiome.execution.threads import thread_map
from crossbiome.genetics.calls import frequencies_of, genotype_counts
from crossbiome.genetics.components import principal_components
from crossbiome.genetics.kinship import (
    SECOND_DEGREE,
    chance_kinship,
    related_pairs,
    to_leave_out,
)
from crossbiome.genetics.pruning import prune
from crossbiome.io.genotypes import Block, Genotypes

_MARKERS, _KINSHIP_MARKERS, _LEAST_MARKERS = 10_000, 6144, 200
_PILOT, _MOST_CANDIDATES = 500, 200_000
_CELLS_A_PIECE = 1 << 23
_COMMON, _MOSTLY_CALLED = 0.05, 0.9
_MOST_COMPONENTS = 10
_ABOVE_NOISE = 1.05
_SIBLINGS = 2**-2.5


@dataclass(frozen=True, eq=False)
class Structure:
    """What the genotypes show of the people. ``components`` is of those who are kept."""

    people: People
    relatives: pd.DataFrame
    components: pd.DataFrame
    notes: list[Note]


def markers(genotypes: Genotypes, rows: np.ndarray) -> np.ndarray:
    """The calls of common, nearly independent autosomal variants from all over the genome."""

    def common(records: np.ndarray) -> Block:
        variants = genotypes.variants(records)
        read = genotypes.read(variants[genotypes.usable(variants)[0]], rows)
        counts = genotype_counts(calls := read.calls)
        usable = np.abs(frequencies_of(counts) - 0.5) <= 0.5 - _COMMON
        usable &= counts.sum(axis=1) >= _MOSTLY_CALLED * len(rows)
        return Block(read.variants[usable], calls[usable])

    def spread(count: int) -> np.ndarray:
        return np.unique(np.linspace(0, genotypes.records - 1, count).astype(int))

    pilot = spread(_PILOT)
    candidates = _MARKERS * len(pilot) // (len(common(pilot).variants) + 1)
    records = spread(min(candidates, _MOST_CANDIDATES))
    pieces = min(len(records), 1 + len(records) * len(rows) // _CELLS_A_PIECE)
    blocks = thread_map(common, np.array_split(records, pieces))
    calls = np.concatenate([block.dosages for block in blocks])
    return calls[prune(calls, np.concatenate([block.variants["chrom"] for block in blocks]))]


def find_structure(
    people: People, calls: np.ndarray, *, keep_relatives: bool, count: int | None, seed: int
) -> Structure:
    """Leave out close relatives, then find ``count`` principal components of the others."""
    notes: list[Note] = []
    relatives = pd.DataFrame({"sample_id": [], "relative": []}, dtype=object).assign(kinship=0.0)
    if len(calls) < _LEAST_MARKERS:
        if not keep_relatives or count != 0:
            notes.append(Note(
                f"Only {counted(len(calls), 'variant')} are common and independent, too few to "
                "find relatives or ancestry, so the tests allow for neither. Give --structure the "
                "genotypes of the whole genome.", warning=True,
            ))  # fmt: skip
        return Structure(people, relatives, pd.DataFrame(index=people.study.dataset.samples), notes)

    some = calls[np.unique(np.linspace(0, len(calls) - 1, _KINSHIP_MARKERS).astype(int))]
    least = max(SECOND_DEGREE, chance_kinship(some))
    if least > SECOND_DEGREE:
        notes.append(Note(
            f"These variants show only kinships above {least:.2f} (siblings have 0.25). To find "
            "more relatives, give --structure the genotypes of the whole genome.",
            warning=least > _SIBLINGS,
        ))  # fmt: skip
    pairs, names = related_pairs(some, least), people.study.dataset.samples
    if len(pairs):
        relatives = pd.DataFrame({
            "sample_id": names[pairs["first"]], "relative": names[pairs["second"]],
            "kinship": pairs["kinship"].round(4),
        })  # fmt: skip
        found = f"The genotypes show {counted(len(pairs), 'pair')} of close relatives"
        if keep_relatives:
            notes.append(Note(f"{found}. They are kept, which can make p too small.", warning=True))
        else:
            leaving = np.isin(np.arange(len(names)), to_leave_out(pairs, names.tolist()))
            people, calls = people.without(leaving, RELATED), calls.compress(~leaving, axis=1)
            text = f"{found}, so {leaving.sum():,} are left out."
            notes.append(noted(text, warning=bool(leaving.mean() > 0.5)))
    scores = _components(calls, count, seed)
    columns = [f"PC{number + 1}" for number in range(scores.shape[1])]
    components = pd.DataFrame(scores, people.study.dataset.samples, columns, dtype=float)
    return Structure(people, relatives, components, notes)


def _components(calls: np.ndarray, count: int | None, seed: int) -> np.ndarray:
    """Without a ``count``, those whose variance is past the most that noise gives."""
    variants, people = calls.shape
    if count == 0:
        return np.empty((people, 0))
    found = principal_components(calls, count or _MOST_COMPONENTS, seed)
    edge = _ABOVE_NOISE * (1 + np.sqrt(people / variants)) ** 2 / people
    unexplained = 1 - np.cumsum(found.shares) + found.shares
    return found.scores if count else found.scores[:, found.shares > edge * unexplained]
