import numpy as np
import pytest

from crossbiome.data.outcome import Outcome
from crossbiome.validation.splits import Splitter
from crossbiome.validation.targets import target_of

BINARY = target_of(Outcome("y", "binary"))


def messy_splitter(seed):
    """Subjects of unequal size, some in two cohorts or with both labels."""
    random = np.random.default_rng(seed)
    subject = random.integers(60, size=150)
    y = np.where(random.random(150) < 0.05, 1 - subject % 2, subject % 2).astype(float)
    cohort = np.where(random.random(150) < 0.05, 0, subject % 3).astype(str).astype(object)
    return Splitter(BINARY, y, cohort, subject, folds=4, repeats=2, seed=seed)


@pytest.mark.parametrize("scheme", ["lodo", "cv", "within", "cross"])
@pytest.mark.parametrize("seed", range(5))
def test_no_subject_straddles_a_split_and_all_are_tested_equally_often(scheme, seed):
    splitter = messy_splitter(seed)
    splits = splitter.splits(scheme)
    for split in splits:
        assert not set(splitter.subject[split.train]) & set(splitter.subject[split.test])
    tested = np.bincount(np.concatenate([split.test for split in splits]))
    assert set(tested) == {{"lodo": 1, "cv": 2, "within": 2, "cross": 4}[scheme]}


def test_folds_are_balanced_in_every_cohort_and_class_and_differ_between_repeats():
    y, cohort = np.tile([0.0, 0, 1], 40), np.repeat(["a", "b"], 60).astype(object)
    splits = Splitter(BINARY, y, cohort, np.arange(120), folds=5, repeats=2).splits("cv")
    for split in splits:
        for name in "ab":
            own = y[split.test][cohort[split.test] == name]
            assert (len(own), own.sum()) == (12, 4)
    assert len({split.test.tobytes() for split in splits}) == 10


def test_a_class_smaller_than_the_fold_count_gives_fewer_folds():
    y = (np.arange(30) < 3).astype(float)
    splits = Splitter(BINARY, y, np.full(30, "a", object), np.arange(30), folds=10).splits("cv")
    assert [y[split.test].sum() for split in splits] == [1, 1, 1]
