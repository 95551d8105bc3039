import numpy as np
import pandas as pd
import pytest

import crossbiome
from crossbiome import InputError
from crossbiome.preprocess.conqur import VARIANTS, ConQuR
from tests.cohorts import DESIGN, QUICK, mean_of, small_study

rng = np.random.default_rng(0)
CODE = np.repeat([0, 1, 2], 150)
COHORT, AGE = np.array(["a", "b", "new"])[CODE], rng.normal(size=450)
LOGS = 4 + rng.normal(size=(3, 8))[CODE] + 0.3 * AGE[:, None] + rng.normal(0, 0.5, (450, 8))
COUNTS = rng.poisson(np.exp(LOGS)) * (rng.random((450, 8)) < np.array([0.9, 0.8, 0.7])[CODE, None])
DEPTH = COUNTS.sum(axis=1) + 5000
X, KNOWN = COUNTS / DEPTH[:, None], CODE < 2
STUDY = small_study()
every_variant = pytest.mark.parametrize("variant", VARIANTS)


def facts(variant, rows=slice(None)):
    covariates = None if variant == "simple" else AGE[rows]
    return {"cohort": COHORT[rows], "covariates": covariates, "depth": DEPTH[rows]}


def fitted(variant="default", **settings):
    return ConQuR("a", variant=variant, **settings).fit(X[KNOWN], **facts(variant, KNOWN))


def gap(counts, cohort):
    medians = pd.DataFrame(np.log1p(counts)).groupby(COHORT).median()
    return (medians.loc[cohort] - medians.loc["a"]).abs().mean()


@pytest.mark.parametrize("variant", ["default", "simple"])
def test_fractions_with_a_depth_are_corrected_as_their_counts(variant):
    plain = facts(variant) | {"depth": None}
    expected = ConQuR(variant=variant).fit(COUNTS, **plain).transform_counts(COUNTS, **plain)
    found = ConQuR(variant=variant).fit_transform(X, **facts(variant))
    scale = X.sum(axis=1) / expected.sum(axis=1)
    np.testing.assert_allclose(found, expected * scale[:, None])


@every_variant
def test_a_sample_is_corrected_alone_as_in_a_batch_and_a_new_cohort_is_kept(variant):
    step = fitted(variant)
    together = step.transform(X, **facts(variant))
    for row in range(0, 450, 20):
        alone = step.transform(X[[row]], **facts(variant, [row]))
        np.testing.assert_array_equal(alone[0], together[row])
    np.testing.assert_array_equal(together[~KNOWN], X[~KNOWN])
    assert gap(step.transform_counts(X, **facts(variant)), "b") < gap(COUNTS, "b") / 4


@every_variant
def test_adapting_brings_a_new_cohort_to_the_reference_and_changes_no_other(variant):
    step = fitted(variant, unseen="adapt")
    adapted = step.adapt(X, **facts(variant))
    adapted.check_state()
    before, after = (each.transform_counts(X, **facts(variant)) for each in (step, adapted))
    assert list(step.cohorts_) == ["a", "b"]
    np.testing.assert_array_equal(after[KNOWN], before[KNOWN])
    assert gap(after, "new") < gap(before, "new") / 4


@pytest.mark.parametrize("name", ["levels_", "slopes_", "odds_", "adjusted_", "weight_"])
def test_damaged_state_is_refused(name):
    step = fitted()
    step.check_state()
    setattr(step, name, getattr(step, name)[..., :-1])
    with pytest.raises(ValueError, match="do not fit"):
        step.check_state()


@pytest.mark.parametrize("setting", ["", ":unseen=adapt", ":reference=test", ":variant=libsize"])
def test_it_runs_in_evaluate(setting):
    result = crossbiome.evaluate(
        *STUDY, **DESIGN, model=QUICK, scheme="lodo", correct=f"conqur{setting}"
    )
    assert mean_of(result) > 0.65
    sees = "features" if setting in (":unseen=adapt", ":reference=test") else "nothing"
    assert set(result.metrics["sees"]) == {sees}


def test_an_unknown_depth_is_asked_for():
    counts, sheet = STUDY
    fractions = counts.div(counts.sum(axis=1), axis=0)
    options = DESIGN | {"model": QUICK, "scheme": "lodo", "correct": "conqur"}
    with pytest.raises(InputError, match="--depth"):
        crossbiome.evaluate(fractions, sheet, **options)
    assert mean_of(crossbiome.evaluate(fractions, sheet, depth=10_000, **options)) > 0.65


def test_a_saved_model_adapts_to_a_new_cohort_in_any_row_order(tmp_path):
    counts, sheet = STUDY
    new = sheet[DESIGN["cohort"]] == sheet[DESIGN["cohort"]].iloc[-1]
    model = crossbiome.train(
        counts[~new],
        sheet[~new],
        **DESIGN,
        model=QUICK,
        correct="conqur",
        protect="sex",
        out=tmp_path / "model",
    )

    def scores(model, table, **options):
        rows = crossbiome.predict(model, table, sheet[new], **options)
        return rows.set_index("sample_id")["score"].sort_index()

    adapted = scores(model, counts[new], adapt=True)
    assert adapted.equals(scores(tmp_path / "model", counts[new][::-1], adapt=True))
    assert not adapted.equals(scores(model, counts[new]))
