import numpy as np
import pytest

from crossbiome.longitudinal.knockoffs import (
    SeriesKnockoffs,
    Timescales,
    knockoff_quality,
    published_knockoffs,
)
from crossbiome.longitudinal.log_ratios import absence_level
from crossbiome.longitudinal.visits import WINDOW, Lanes, Visits, merge_visits


def visits_of(lengths):
    subject = np.arange(len(lengths)).repeat(lengths)
    return Visits(subject, np.concatenate([np.arange(n, dtype=float) for n in lengths]))


def knockoffs_of(features, common, visits, closure=None):
    kept = np.full((len(features), 1), len(features) ** -0.5)
    sampler = SeriesKnockoffs(features - features.mean(axis=0), common, visits, kept, closure)
    return features + sampler.departure(np.random.default_rng(1))


def test_knockoffs_copy_levels_dynamics_and_close_pairs_that_white_noise_misses():
    rng, visits = np.random.default_rng(0), visits_of([20, 7, 13] * 80)
    rows = len(visits.time)
    common = rng.normal(size=(rows, 1)) * np.linspace(0.2, 1, 12)
    noise = rng.normal(size=(rows, 12))
    noise[:, :3] += 2 * rng.normal(size=(240, 3))[visits.subject]
    noise[:, 3:6] += np.roll(noise[:, 3:6], 1, axis=0)
    noise[:, 6] += 2 * noise[:, 7]
    features = common + noise
    ours = knockoffs_of(features, common, visits)
    for knockoffs, good in (
        (ours, True),
        (published_knockoffs(features, common, visits, rng), False),
    ):
        quality = knockoff_quality(features, knockoffs, visits)
        gap = (quality["autocorrelation"] - quality["knockoff_autocorrelation"]).abs().max()
        assert (gap < 0.1) == good  # a band is taken to be flat, which this spectrum is not
        assert (quality["mismatch"].max() < 0.05) == good
    np.testing.assert_allclose(ours.std(axis=0), features.std(axis=0), rtol=0.1)
    assert knockoff_quality(features, ours, visits)["knockoff_correlation"].median() < 0.6


def test_log_ratios_get_knockoffs_that_are_no_copies():
    logs = np.random.default_rng(0).normal(size=(2000, 20))
    features, visits = logs - logs.mean(axis=1, keepdims=True), visits_of([10] * 200)

    def likeness(closure):
        knockoffs = knockoffs_of(features, 0 * features, visits, closure)
        return knockoff_quality(features, knockoffs, visits)["knockoff_correlation"].mean()

    assert likeness(None) > 0.9
    assert likeness(np.ones(20)) < 0.3


def test_absent_taxa_show_the_reference():
    logs = np.log([[0.5, 0.5, 9, 4], [0.5, 7, 0.5, 0.5], [2, 0.5, 0.5, 80]])
    reference = logs.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(absence_level(logs - reference), np.log(0.5) - reference)
    assert absence_level(np.random.default_rng(0).normal(size=(9, 4))).shape == (9, 0)


@pytest.mark.parametrize("lengths", [[1] * 12, [300], [1, 2, 95, 40, 41, 3]])
def test_timescales_and_lanes_hold_every_visit_once(lengths):
    visits = visits_of(lengths)
    values = np.random.default_rng(0).normal(size=(sum(lengths), 2))
    timescales, lanes = Timescales(visits), Lanes(visits)
    np.testing.assert_allclose(timescales.join(timescales.split(values)), values)
    assert sorted(np.concatenate(timescales.bands)) == list(range(len(values)))
    np.testing.assert_allclose(lanes.unpack(lanes.pack(values)), values, rtol=1e-6)
    assert (lanes.piece >= 0).sum() == len(values) and len(lanes.piece) <= WINDOW
    subjects = lanes.pack(visits.subject[:, None])[..., 0]
    for number in range(lanes.piece.max() + 1):
        assert len(set(subjects[lanes.piece == number])) == 1


def test_samples_of_one_visit_are_averaged():
    subject, time = np.array([7, 3, 7, 7]), np.array([10.0, 5, 2, 10])
    visits, (values,) = merge_visits(subject, time, np.array([1.0, 20, 300, 3]))
    assert (visits.subject.tolist(), visits.time.tolist()) == ([0, 1, 1], [5, 2, 10])
    assert values.tolist() == [20, 300, 2]
