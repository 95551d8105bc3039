from collections import Counter

import numpy as np
import pytest

from crossbiome.reads.indexes import majority, vote

LINEAGES = [("V", "F1", "G1"), ("V", "F1", "G2"), ("V", "F2", "G3"), ("V", "", "G4")]


def line(gene, lineage, score=100, evalue=1e-20, genome=0):
    return f"{genome}_{gene}\t{lineage}_9\t{evalue}\t{score}\n"


@pytest.mark.parametrize(
    ("hits", "winner"),
    [
        ([0, 0, 2], LINEAGES[0]),
        ([0, 1, 2], ("V", "F1")),
        ([0, 2], ("V",)),
        ([3, 3, 0], LINEAGES[3]),
        ([], ()),
    ],
)
def test_each_rank_needs_over_half(hits, winner):
    lines = [line(gene, lineage) for gene, lineage in enumerate(hits)]
    assert vote(lines, LINEAGES, [5]) == [(winner, len(hits))]


def test_only_a_genes_best_hit_votes():
    def winner(*lines):
        return vote(lines, LINEAGES, [2])[0][0]

    assert winner(line(0, 2, 90), line(0, 0, 200), line(0, 2, 90)) == LINEAGES[0]
    assert winner(line(0, 0), line(0, 1)) == ("V", "F1")
    assert winner(line(0, 0, evalue=1e-5)) == ()


def test_a_genome_of_one_orf_is_unclassified():
    lines = [line(0, 0, genome=0), line(0, 0, genome=2)]
    assert vote(lines, LINEAGES, [1, 9, 2]) == [((), 1), ((), 0), (LINEAGES[0], 1)]


def test_the_winner_is_that_of_a_separate_vote_at_each_rank():
    rng = np.random.default_rng(0)
    for _ in range(300):
        rows = rng.choice(["a", "b"], (rng.integers(1, 9), 4), p=[0.8, 0.2]).tolist()
        votes = list(map(tuple, rows))
        ranks = (Counter(own[:depth] for own in votes).most_common(1)[0] for depth in range(5))
        expected = [taxon for taxon, count in ranks if count > len(votes) / 2][-1]
        assert majority(Counter(votes)) == expected
