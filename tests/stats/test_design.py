import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from crossbiome.errors import InputError
from crossbiome.stats.regression.design import build_design, formula_variables, parse_references

FRAME = pd.DataFrame(
    {
        "body site": ["gut", "skin", "mouth"] * 4,
        "age": np.arange(12.0) ** 2,
        "sex": ["f"] * 6 + ["m"] * 6,
    }
)


@pytest.mark.parametrize("formula", [None, "`body site` + age + sex", "~ `body site` + age + sex"])
def test_columns_terms_and_references(formula):
    design = build_design(FRAME, formula, references={"body site": "Skin"})
    assert design.columns == ["Intercept", "body site[gut]", "body site[mouth]", "age", "sex[m]"]
    assert design.positions("body site") == [1, 2]
    assert design.references == {"body site": "skin", "sex": "f"}
    assert_array_equal(design.matrix[:3], [[1, 1, 0, 0, 0], [1, 0, 0, 1, 0], [1, 0, 1, 4, 0]])


@pytest.mark.parametrize("formula", [None, "age + sex + dose"])
def test_constant_terms_are_dropped(formula):
    design = build_design(FRAME[["age", "sex"]].assign(dose=2.0).iloc[:6], formula)
    assert design.columns == ["Intercept", "age"]
    assert design.dropped == ["sex", "dose"]


def test_interactions_and_functions():
    formula = "log(age + 1) * sex + `body site`"
    assert formula_variables(formula) == ["age", "body site", "sex"]
    assert build_design(FRAME, formula).columns[-1] == "log(age + 1):sex[m]"


def test_collinear_terms_are_named_and_tabulated():
    frame = FRAME.assign(ward=["a"] * 6 + ["b"] * 6)
    with pytest.raises(InputError, match=r"'sex', 'ward' cannot be separated(.|\n)*f +6 +0"):
        build_design(frame)
    assert "ward[b]" in build_design(frame, allow_collinear=True).columns


@pytest.mark.parametrize(
    ("formula", "variables"),
    [
        ("scale(age) + bs(bmi, df=3)", ["age", "bmi"]),
        ("center + age.years + C(scale)", ["age.years", "center", "scale"]),
        ("np.log(`read count` + 1):C(sex, contr.treatment('m'))", ["read count", "sex"]),
    ],
)
def test_variables_are_found_under_transforms_and_their_names(formula, variables):
    assert formula_variables(formula) == variables
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.random(20) for name in variables})
    frame = frame.assign(sex=["f", "m"] * 10, scale=["a", "b", "c", "d"] * 5)[variables]
    assert len(build_design(frame, formula).columns) > 2


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("age +", "cannot be used"),
        ("body site", "backticks"),
        ("y ~ age", "only the fixed terms"),
        ("age + (1|sex)", "--subject"),
        ("0 + sex", "intercept"),
        ("log(age)", "infinite"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(InputError, match=message):
        build_design(FRAME, formula)


def test_references_are_checked():
    assert parse_references(["Sex = M"], FRAME) == {"sex": "m"}
    with pytest.raises(InputError, match="the levels are"):
        parse_references(["sex=x"], FRAME)
    with pytest.raises(InputError, match="VARIABLE=LEVEL"):
        parse_references(["m"], FRAME)
