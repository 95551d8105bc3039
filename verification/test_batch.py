"""Batch correction against sva, limma and the stored output of MMUPHin."""

import numpy as np
import pandas as pd
import pytest

from crossbiome.models.pipeline.fitted import Fitter
from crossbiome.models.pipeline.part import Part
from crossbiome.models.pipeline.recipe import TEST, Choice
from crossbiome.preprocess.batch import ComBat, MMUPHin, RemoveBatchEffect

DESIGNS = {"none": ("~1", []), "covariates": ("~age+case", ["age", "case"])}


@pytest.fixture(scope="module")
def cohorts():
    """Three unequal cohorts. Five features are constant in the first."""
    rng = np.random.default_rng(0)
    code = np.repeat([0, 1, 2], [12, 40, 25])
    sheet = pd.DataFrame(
        {
            "batch": np.array(["a", "b", "c"])[code],
            "age": rng.normal(50 + 5 * code, 10),
            "case": (rng.random(len(code)) < 0.3 + 0.2 * code).astype(int),
        }
    )
    values = rng.normal(size=(len(code), 60)) * rng.uniform(0.5, 2, (3, 60))[code]
    values += rng.normal(size=(3, 60))[code] + sheet[["age", "case"]] @ rng.normal(0, 0.2, (2, 60))
    values = np.array(values)
    values[code == 0, :5] = 0
    return values, sheet


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("reference", [None, "b"])
def test_combat_matches_sva(run_r, cohorts, design, reference):
    (values, sheet), (formula, covariates) = cohorts, DESIGNS[design]
    expected = run_r(
        f"t(ComBat(t(x), sheet$batch, model.matrix({formula}, sheet), "
        f"ref.batch={'NULL' if reference is None else repr(reference)}))",
        packages=["sva"], x=values, sheet=sheet,
    )  # fmt: skip
    found = ComBat(reference).fit_transform(
        values, cohort=sheet["batch"], covariates=sheet[covariates].to_numpy()
    )
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_combat_towards_the_test_cohort_matches_sva(run_r, cohorts):
    values, sheet = cohorts
    whole, is_test = Part(values, cohort=sheet["batch"].to_numpy(object)), sheet["batch"] == "c"
    train, test = (whole.take(np.flatnonzero(rows)) for rows in (~is_test, is_test))
    expected = run_r(
        """do.call(rbind, lapply(c("a", "b"), function(own) {
            pair <- sheet$batch %in% c(own, "c")
            t(ComBat(t(x[pair, ]), sheet$batch[pair], ref.batch="c"))[sheet$batch[pair] == own, ]
        }))""",
        packages=["sva"], x=values, sheet=sheet,
    )  # fmt: skip
    choice = Choice("correct", "combat", (f"reference={TEST}",), "binary")
    pipeline, corrected = Fitter(train, 0, reference=test).fit([choice])
    np.testing.assert_allclose(corrected.X, expected, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(pipeline.transform(test).X, test.X)


def test_combat_matches_sva_on_real_abundances(run_r, shared):
    table = pd.read_csv(shared("data/crc/abundance.tsv.gz"), sep="\t", index_col=0) / 100
    sheet = pd.read_csv(shared("data/crc/metadata.tsv"), sep="\t", index_col=0).loc[table.index]
    expected = run_r("t(ComBat(t(x), sheet$study))", ["sva"], x=table, sheet=sheet[["study"]])
    found = ComBat(clip=False).fit_transform(table, cohort=sheet["study"])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("design", DESIGNS)
def test_remove_batch_effect_matches_limma(run_r, cohorts, design):
    (values, sheet), (formula, covariates) = cohorts, DESIGNS[design]
    expected = run_r(
        f"t(removeBatchEffect(t(x), sheet$batch, design=model.matrix({formula}, sheet)))",
        packages=["limma"], x=values, sheet=sheet,
    )  # fmt: skip
    found = RemoveBatchEffect().fit_transform(
        values, cohort=sheet["batch"], covariates=sheet[covariates].to_numpy()
    )
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["no_covariate", "with_condition"])
def test_mmuphin_matches_the_original(shared, name):
    def read(file):
        return pd.read_csv(shared(f"expected/mmuphin/{file}.tsv"), sep="\t", index_col=0)

    table = read("input").T
    sheet = read("metadata").loc[table.index]
    covariates = (sheet["study_condition"] == "CRC") if name == "with_condition" else None
    found = MMUPHin().fit_transform(table, cohort=sheet["studyID"], covariates=covariates)
    np.testing.assert_allclose(found, read(f"adjusted_{name}").T, rtol=1e-8)
