import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from crossbiome.cohorts.checks import study_warnings
from crossbiome.cohorts.duplicates import link_duplicates
from crossbiome.data.dataset import Dataset
from crossbiome.data.study import define_study
from crossbiome.data.units import Units


def counts():
    generator = np.random.default_rng(0)
    return generator.multinomial(20_000, generator.dirichlet(np.full(100, 0.5), 120)).astype(float)


def study(values=None, units=Units.COUNTS, **columns):
    """Three cohorts of 40, each half cases, unless ``columns`` say otherwise."""
    values = counts() if values is None else values
    columns = {"study": np.repeat(list("ABC"), 40), "state": ["control", "ill"] * 60} | columns
    sheet = pd.DataFrame(columns, index=[f"s{row:03}" for row in range(120)]).astype(str)
    dataset = Dataset(values, sheet, pd.DataFrame(index=range(values.shape[1])), units)
    return define_study(dataset, outcome="state", cohort="study")


def warnings(study):
    return " ".join(note.text for note in study_warnings(study))


def test_sound_data_pass_in_silence():
    sound = study()
    assert warnings(sound) == ""
    assert link_duplicates(sound) is sound


def test_confounding_shows_the_cross_table():
    state = np.repeat(["control", "ill"] * 3, [36, 4, 20, 20, 4, 36])
    assert "control / ill: A 36 / 4; B 20 / 20; C 4 / 36" in warnings(study(state=state))


def test_complete_confounding_and_one_class_cohorts():
    text = warnings(study(state=np.repeat(["control", "ill", "ill"], 40)))
    assert "cannot be told apart" in text
    assert "Only one class occurs in 3 cohorts: 'A', 'B', 'C'" in text


def test_a_numeric_outcome_can_be_confounded():
    assert "Means: A 19.5; B 59.5; C 99.5" in warnings(study(state=np.arange(120)))
    assert warnings(study(state=np.arange(120) % 40)) == ""


def test_a_shallow_sample_is_named():
    values = counts()
    values[7] = values[7] // 100
    assert "the shallowest are 's007'" in warnings(study(values))


def test_depth_that_goes_with_the_class():
    values = counts()
    values[1:40:2] *= 3
    assert "differ more than twofold in 'A'," in warnings(study(values))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_cohort_with_other_feature_names(container):
    values = np.hstack([counts(), np.zeros((120, 90))])
    values[80:] = np.roll(values[80:], 90, axis=1)
    assert "and 'C' share few features: 10 of their 190" in warnings(study(container(values)))


def test_logarithms_in_some_cohorts_only():
    values = np.log2(counts() + 1)
    assert warnings(study(values, Units.UNBOUNDED)) == ""
    values[:40] = counts()[:40]
    assert "different scales" in warnings(study(values, Units.UNBOUNDED))


def test_subjects_in_two_cohorts():
    people = np.arange(120)
    people[40:43] = people[:3]
    assert "'A', 'B' are not independent: they share 3 subjects" in warnings(study(subject=people))


def test_duplicates_join_whole_subjects():
    values = counts()
    values[41] = values[0]
    linked = link_duplicates(study(values, subject=np.arange(120) // 2))
    assert np.flatnonzero(linked.subject == linked.subject[0]).tolist() == [0, 1, 40, 41]
    assert len(set(linked.subject)) == 59
    note = linked.dataset.notes[-1]
    assert note.warning
    assert "(1 between A and B): 's000' and 's041'. The outcome differs within 1 pair" in note.text


def test_duplicates_of_one_subject_need_no_warning():
    values = counts()
    values[1] = values[0]
    known = study(values, subject=np.arange(120) // 2)
    assert link_duplicates(known) is known
