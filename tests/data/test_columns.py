"""How a metadata column is read: as numbers or labels, and with what missing."""

import numpy as np
import pandas as pd
import pytest

from crossbiome import Dataset, InputError
from crossbiome.data.columns import column, read_column, with_types
from crossbiome.data.journal import new_journal
from crossbiome.data.study import define_study
from crossbiome.data.units import Units
from crossbiome.stats.regression.design import build_design

AGES = [str(age) for age in range(40, 64)]


def sheet(**columns):
    return pd.DataFrame(columns, dtype=object).rename(index="s{}".format)


def study(metadata, **options):
    values = np.ones((len(metadata), 2))
    return define_study(
        Dataset(values, metadata, pd.DataFrame(index=["a", "b"]), Units.COUNTS), **options
    )


def read(**columns):
    return read_column(sheet(**columns), next(iter(columns)), "--covariates")


@pytest.mark.parametrize(
    ("name", "others", "cell"),
    [
        ("group", "case control", "missing: control sample"),
        ("group", "case control", "Restricted Access"),
        ("group", "CRC control", "n.a."),
        ("group", "CD control", "ND"),
        ("study", "Feng Yu", "-"),
        ("sex", "male female", "?"),
        ("country", "DE FR", "NA"),
        ("bmi", "21.5 30", "#DIV/0!"),
        ("age", "51 85", "-999"),
        ("age", "51 85", "999"),
        ("sex", "1 2", "-9"),
        ("smoker", "0 1", "99"),
    ],
)
def test_missing_words_and_codes(name, others, cell):
    values = column(sheet(**{name: [*others.split(), cell]}), name, "")
    assert values.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("hpylori", "+ - ++"),
        ("treatment", "None drug placebo"),
        ("group", "ND HFD"),
        ("group", "ND HFD HFD+inulin"),
        ("origin", "NA EU AS"),
        ("day", "-9 0 7"),
        ("age", "51 85 99"),
        ("reads", "999 450 20000"),
        ("balance", "-9 -4 6"),
        ("subject_id", "1 2 999"),
    ],
)
def test_real_values_that_look_missing_stay(name, cells):
    assert column(sheet(**{name: cells.split()}), name, "").tolist() == cells.split()


def test_a_label_that_an_option_names_is_not_missing():
    metadata = sheet(y=["unknown", "known", "Unknown", "other"])
    assert study(metadata, outcome="y", case="unknown", control="known").y.tolist() == [1, 0, 1]
    assert list(study(metadata, where="y!=unknown").dataset.samples) == ["s1", "s3"]


def test_a_label_stays_one_when_what_showed_it_is_left_out():
    metadata = sheet(arm=["ND", "HFD", "chow", "fibre"])
    found = study(metadata, covariates="arm", where="arm!=HFD")
    assert column(found.dataset.metadata, "arm", "").tolist() == ["ND", "chow", "fibre"]


@pytest.mark.parametrize("form", ["{} y", "{}yrs", "{} years old", "{}kg", "{} copies/ml"])
def test_numbers_with_one_unit_are_numbers(form):
    assert read(x=[form.format(age) for age in AGES]).tolist() == list(range(40, 64))


def test_units_of_time_are_converted():
    assert read(age=["6 months", *(f"{age} y" for age in AGES)]).tolist()[:2] == [0.5, 40]
    units = ["months", *["years"] * len(AGES)]
    assert read(age=["6", *AGES], age_units=units).tolist()[:2] == [0.5, 40]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["6 months", *AGES], "mixes units.*'6 months'"),
        (["150 lb", *(f"{n} kg" for n in AGES)], "mixes units"),
        (["adult"] * 30 + AGES, "'s0' has 'adult'.*--numeric x"),
        (["50-59", "60-69"] * 30 + AGES, "'s0' has '50-59'"),
        ([f"{n}y3m" for n in AGES], "not plain numbers"),
    ],
)
def test_a_measurement_never_becomes_a_class_for_each_value(cells, message):
    with pytest.raises(InputError, match=message):
        read(x=cells)


@pytest.mark.parametrize("cells", ["0 1 2 3 flare", "5mg 10mg 20mg", "16S 18S ITS", "1a 1b 2a"])
def test_the_few_levels_of_a_design_stay_labels(cells):
    assert read(x=cells.split() * 6).tolist() == cells.split() * 6


def test_cohorts_must_write_a_column_alike():
    metadata = sheet(sex=["0", "1", "male", "female"], study=list("AABB"))
    with pytest.raises(InputError, match=r"numbers in cohort 'A'.*labels in cohort 'B'"):
        study(metadata, covariates="sex", cohort="study")
    alone = study(metadata, covariates="sex", cohort="study", where="study=A")
    assert alone.covariates["sex"].tolist() == [0, 1]


def test_codes_are_labels_by_their_heading_or_by_an_option():
    metadata = sheet(batch=list("123123"), room=list("123123"))
    assert study(metadata, outcome="batch").outcome.kind == "multiclass"
    assert study(metadata, outcome="room").outcome.kind == "numeric"
    told = with_types(metadata, ["room"], ["batch"])
    assert study(told, outcome="batch").outcome.kind == "numeric"
    assert study(told, outcome="room").outcome.kind == "multiclass"


def test_the_advised_options_do_what_the_messages_say():
    metadata = sheet(age=["adult", "-999", *AGES], cost=["999", "1", *AGES], sex=["?", "f"] * 13)
    told = with_types(metadata, ["sex"], ["age", "cost"])
    assert read_column(told, "age", "").dropna().tolist() == list(range(40, 64))
    assert read_column(told, "cost", "").iloc[0] == 999
    assert read_column(told, "sex", "").iloc[0] == "?"


def test_each_column_that_is_used_is_recorded():
    ages = ["unknown", *(f"{age} y" for age in AGES[1:])]
    metadata = sheet(y=["case", "control"] * 12, Age=ages, unused=["?"] * 24)
    with new_journal() as journal:
        study(metadata, outcome="y", covariates="age")
    assert {r.name: (r.read_as, r.missing) for r in journal.readings.values()} == {
        "y": ("2 labels: 'control' (12), 'case' (11)", ""),
        "Age": ("numbers from 41 to 63 years", "'unknown' (1)"),
    }
    assert len(journal.notes) == 2


def test_a_formula_that_makes_labels_of_codes_corrects_the_record():
    with new_journal() as journal:
        terms = study(sheet(room=list("123123")), covariates="room").covariates
        assert "--categorical room" in next(iter(journal.notes)).text
        build_design(terms, "C(room)")
    assert not journal.notes
    assert journal.readings["column", "room"].read_as.startswith("3 labels")


def test_a_label_may_hold_a_comma():
    metadata = sheet(y=["cancer, colorectal", "control", "polyp"])
    named = study(metadata, outcome="y", case="polyp,Cancer, colorectal")
    assert named.y.tolist() == [1, 0, 1]
    assert list(study(metadata, where="y=cancer, colorectal").dataset.samples) == ["s0"]


def test_survival_needs_the_times_of_the_censored():
    status = list("111000")
    with pytest.raises(InputError, match="no time for 3 of the 3 samples that were censored"):
        study(sheet(t=["5", "7", "9", "", "", ""], dead=status), outcome="t", event="dead")
    one = study(sheet(t=["5", "7", "9", "", "8", "6"], dead=status), outcome="t", event="dead")
    assert len(one.y) == 5


@pytest.mark.parametrize("option", ["cohort", "covariates"])
def test_an_id_is_no_cohort_and_no_covariate(option):
    with pytest.raises(InputError, match="24 different labels for 24 samples"):
        study(sheet(tube=[f"T{n}" for n in AGES]), **{option: "tube"})


def test_a_vast_interaction_is_refused_before_it_is_built():
    frame = pd.DataFrame({name: [f"L{n % 500}" for n in range(2000)] for name in "abc"})
    with pytest.raises(InputError, match=r"'a:b:c' takes 124251499"):
        build_design(frame, "a * b * c")
