import numpy as np
import pytest

from crossbiome.genetics.markers import Pruner
from crossbiome.simulate.genotypes import SimulatedGenotypes

CALLS = SimulatedGenotypes(200, 600, ld=0.85, missing_calls=0.03, min_maf=0.1).calls(0)
CHROMOSOMES = np.repeat(["chr1", "scaffold_7"], [200, 400])


@pytest.mark.parametrize(("r2", "window"), [(0.2, 50), (0.5, 2), (0.05, 100)])
def test_pruning_follows_its_definition(r2, window):
    values = np.ma.masked_less(CALLS, 0).astype(float)
    squared = np.corrcoef((values - values.mean(axis=1)[:, None]).filled(0)) ** 2
    kept = []
    for row, name in enumerate(CHROMOSOMES):
        recent = [other for other in kept if CHROMOSOMES[other] == name][-window:]
        if not (squared[row, recent] > r2).any():
            kept.append(row)
    assert 20 < len(kept) < 400
    assert np.flatnonzero(Pruner(r2, window).keep(CALLS, CHROMOSOMES)).tolist() == kept


def test_a_stream_gives_the_same_mask_wherever_its_blocks_end():
    pruner = Pruner()
    parts = np.split(np.arange(len(CALLS)), [1, 77, 77, 200, 431])
    masks = [pruner.keep(CALLS[rows], CHROMOSOMES[rows]) for rows in parts]
    assert np.array_equal(np.concatenate(masks), Pruner().keep(CALLS, CHROMOSOMES))


def test_constant_variants_go_and_chromosomes_are_independent():
    calls = np.stack([CALLS[0], CALLS[0], CALLS[0], np.ones(200, np.int8), -np.ones(200, np.int8)])
    assert Pruner().keep(calls, list("11222")).tolist() == [True, False, True, False, False]
