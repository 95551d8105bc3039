"""Concentrations and missing values in every analysis, against SciPy and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.spatial.distance import pdist, squareform

import crossbiome
from crossbiome.cohorts.communities import sample_distances
from crossbiome.errors import InputError
from crossbiome.io.load import load_dataset

N = 80
UNITS = {"units": "concentrations"}
LABELS = {"outcome": "group", "case": "case", "control": "control"}


@pytest.fixture
def sheet():
    columns = {
        "group": ["control", "case"] * (N // 2),
        "batch": np.repeat(["A", "B"], N // 2),
        "age": np.random.default_rng(1).integers(20, 70, N),
    }
    return pd.DataFrame(columns, index=[f"s{i:02}" for i in range(N)])


@pytest.fixture
def table(sheet):
    """Most features are four times higher in cases, which dividing by the sum would hide."""
    rng = np.random.default_rng(0)
    values = rng.lognormal(np.linspace(8, -8, 12), 0.5, (N, 12))
    values[1::2, :9] *= 4
    values[:, 11] *= values[:, 11] > np.quantile(values[:, 11], 0.3)
    values[:, 2:][rng.random((N, 10)) < 0.2] = np.nan
    return pd.DataFrame(values, sheet.index, [f"m{i:02}" for i in range(12)])


def test_differential_gives_the_fold_changes_of_complete_cases(table, sheet):
    result = crossbiome.differential(table, sheet, covariates="age", **LABELS, **UNITS)
    rows = result.results.set_index("feature")
    for name, values in table.items():
        frame = sheet.assign(y=np.log2(values[values > 0]), x=1 * (sheet["group"] == "case"))
        fit = smf.ols("y ~ age + x", frame.dropna()).fit()
        found = rows.loc[name, ["abundance_effect", "abundance_p"]].tolist()
        assert found == pytest.approx([fit.params["x"], fit.pvalues["x"]], rel=1e-6, abs=0)
        assert rows.loc[name, "n"] == values.count()
        assert rows.loc[name, "prevalence"] == pytest.approx((values.dropna() > 0).mean())
    assert any("samples that have it" in note["text"] for note in result.record["notes"])


@pytest.mark.parametrize("units", ["concentrations", "unbounded"])
def test_wilcoxon_ranks_the_samples_that_have_the_feature(table, sheet, units):
    table.loc[sheet["group"] == "case", "m10"] = np.nan
    rows = crossbiome.differential(table, sheet, method="wilcoxon", units=units, **LABELS).results
    rows = rows.set_index("feature")
    assert rows.loc["m10", "status"] == "measured in too few samples for the model"
    for name, values in table.drop(columns="m10").items():
        groups = (own.dropna() for _, own in values.groupby(sheet["group"]))
        assert rows.loc[name, "p"] == pytest.approx(
            stats.mannwhitneyu(*groups).pvalue, rel=1e-9, abs=0
        )


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("differential", {"method": "ancombc", "depth": "1000"}),
        ("differential", {"method": "lefse"}),
        ("differential", {"normalise": "tss"}),
        ("evaluate", {"select": "ancombc"}),
        ("diversity", {"distance": "aitchison"}),
        ("diversity", {"rarefy": 100, "depth": "1000"}),
        ("correct", {"method": "mmuphin", "cohort": "batch"}),
    ],
)
def test_methods_for_compositions_refuse(table, sheet, command, options):
    with pytest.raises(InputError, match="concentrations"):
        getattr(crossbiome, command)(table, sheet, **options, **LABELS, **UNITS)


def test_associate_tests_each_feature_as_if_its_missing_samples_were_not_there(table, sheet):
    options = {"terms": "group", "covariates": "age", "cohort": "batch", "model": "ordinal,linear"}

    def rows_of(values):
        # The other features moderate the default variance between cohorts.
        rows = crossbiome.associate(values, sheet, estimator="reml", **options, **UNITS).results
        return rows[rows["feature"] == "m11"].sort_values(["method", "cohort"])[
            ["effect", "p", "n"]
        ]

    alone = rows_of(table[["m00", "m01", "m11"]].dropna())
    assert alone.notna().all(axis=None)
    np.testing.assert_allclose(rows_of(table), alone, rtol=1e-6)


def test_correlate_ranks_each_pair_in_the_samples_that_have_both(table, sheet):
    first, second = table.iloc[:, ::2], table.iloc[:, 1::2]
    result = crossbiome.correlate(
        first, second, sheet, second_options=UNITS, permutations=9, **UNITS
    )
    assert len(result.results) == 36
    for row in result.results.itertuples():
        pair = table[[row.feature, row.term]].dropna()
        assert (row.effect, row.n) == pytest.approx((stats.spearmanr(pair).statistic, len(pair)))
    assert result.community["p"].notna().all()


def test_distances_are_of_logarithms_with_medians_for_what_is_missing(table, sheet):
    table = table.drop(columns="m11")
    found = sample_distances(load_dataset(table, sheet, **UNITS), "euclidean")
    expected = squareform(pdist(np.log2(table.fillna(table.median()))))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_correct_moves_batches_by_their_measured_values_and_keeps_the_gaps(table, sheet):
    table.iloc[N // 2 :] *= 10
    for method, tolerance in ("limma", 1e-9), ("combat", 0.4):
        after = crossbiome.correct(table, sheet, cohort="batch", method=method, **UNITS).table
        assert (after.isna() == table.isna()).all(axis=None)
        assert ((after == 0) == (table == 0)).all(axis=None)
        means = np.log(after.drop(columns="m11")).groupby(sheet["batch"]).mean()
        np.testing.assert_allclose(means.loc["A"], means.loc["B"], atol=tolerance)


def test_the_default_model_sees_a_change_in_all_concentrations(table, sheet):
    rising = table.iloc[:, :9]
    model = crossbiome.train(rising, sheet, model="default:60", specificity=0, **LABELS, **UNITS)
    coding = model.ensemble.members[0].steps[-1][1].blend.coding
    values = np.ones((2, len(coding.centre)))
    assert not np.diff(coding.relative(values, np.array([[9, 0, 9], [9, 90, 990.0]])), axis=0).any()


def test_held_out_gaps_are_filled_from_the_training_part_alone(table, sheet, tmp_path):
    table.iloc[N // 2 :] *= 3  # so that the medians of all samples are others
    options = {"model": "lasso", **LABELS, **UNITS}
    held_out = crossbiome.evaluate(table, sheet, cohort="batch", **options).predictions
    held_out = held_out[(held_out["scheme"] == "lodo") & (held_out["test"] == "B")]
    training, new = table.iloc[: N // 2], table.iloc[N // 2 :]
    crossbiome.train(training, sheet, specificity=0, out=tmp_path / "model", **options)
    for values in new, new.fillna(training.median()):
        scores = crossbiome.predict(tmp_path / "model", values)["score"]
        np.testing.assert_allclose(scores, held_out.sort_values("sample_id")["score"])


def test_kang_is_correlated_as_given(shared):
    folder = shared("data/designs/metabolomes/KANG_AUTISM_2017")
    files = folder / "mtb.tsv.gz", folder / "mtb.tsv.gz", folder / "metadata.tsv.gz"
    rows = crossbiome.correlate(*files, permutations=9).results.dropna(subset="effect")
    rho = pd.read_csv(files[0], sep="\t", index_col=0).corr("spearman").stack()
    pairs = list(zip(rows["feature"], rows["term"], strict=True))
    np.testing.assert_allclose(rows["effect"], rho[pairs], atol=1e-12)
