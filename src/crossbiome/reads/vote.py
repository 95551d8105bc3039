"""The taxonomy of phage genomes, by a vote among the best hits of their genes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from operator import itemgetter

from crossbiome.data.lineage import Lineage

MOST_EVALUE = 1e-5
LEAST_ORFS = 2


def best_hits(lines: Iterable[str], lineages: Sequence[Lineage]) -> Iterator[tuple[int, Lineage]]:
    """Each gene's genome, and the lineage of its best hit or the part that tied hits share.

    Lines are DIAMOND's, a gene's together: ``GENOME_GENE``, ``LINEAGE_PROTEIN``, e-value and bit
    score, where GENOME and LINEAGE are positions.
    """
    for gene, hits in groupby((line.split("\t") for line in lines), itemgetter(0)):
        top, best = -1.0, None
        for _, protein, evalue, text in hits:
            score = float(text)
            if score < top or float(evalue) >= MOST_EVALUE:
                continue
            lineage = lineages[int(protein.partition("_")[0])]
            best = lineage if best is None or score > top else _shared(best, lineage)
            top = score
        if best is not None:
            yield int(gene.partition("_")[0]), best


def _shared(one: Lineage, other: Lineage) -> Lineage:
    agreeing = takewhile(lambda names: names[0] == names[1], zip(one, other, strict=False))
    return tuple(name for name, _ in agreeing)


def majority(votes: Counter[Lineage]) -> Lineage:
    """The deepest taxon that holds more than half of the votes."""
    total = votes.total()
    winner: Lineage = ()
    for depth in range(1, max(map(len, votes), default=0) + 1):
        tally: dict[Lineage, int] = {}
        for lineage, count in votes.items():
            if len(lineage) >= depth:
                tally[lineage[:depth]] = tally.get(lineage[:depth], 0) + count
        taxon, count = max(tally.items(), key=itemgetter(1))
        if 2 * count <= total:
            break
        winner = taxon if taxon[-1] else winner
    return winner


def vote(
    lines: Iterable[str], lineages: Sequence[Lineage], orfs: Sequence[int]
) -> list[tuple[Lineage, int]]:
    """Each genome's lineage, and how many of its ``orfs`` had a hit. Holds one genome's hits."""
    outcome: list[tuple[Lineage, int]] = [((), 0)] * len(orfs)
    for genome, hits in groupby(best_hits(lines, lineages), itemgetter(0)):
        if outcome[genome][1]:
            raise ValueError("DIAMOND's hits are not in the order of the genes.")
        votes = Counter(map(itemgetter(1), hits))
        outcome[genome] = majority(votes) if orfs[genome] >= LEAST_ORFS else (), votes.total()
    return outcome
