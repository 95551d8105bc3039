"""What in a plain table is a feature, and what its numbers mean."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from crossbiome.data.journal import new_journal
from crossbiome.errors import InputError
from crossbiome.io.load import load_dataset
from tests.one_table import ACIDS, CLINICAL, RANKS, TAXA, clinical, counts, ranked

COUNTS = counts()
SHARES = COUNTS.div(COUNTS.sum(axis=1), axis=0)
BLOCKS = {
    "counts": COUNTS,
    "fractions": SHARES.round(5),
    "percent": (100 * SHARES).round(3),
    "copies per million": (1e6 * SHARES).round(2),
    "part of the whole": (90 * SHARES).mul(np.linspace(0.7, 1, len(SHARES)), axis=0),
    "log-ratios": np.log(COUNTS + 0.5).sub(np.log(COUNTS + 0.5).mean(axis=1), axis=0),
    "prefixed": COUNTS.add_prefix("g__"),
    "tagged": COUNTS.add_prefix("tax."),
    "numbered": counts([f"bin.{number}" for number in range(40)]),
}
NEUTRAL = list("abcdefghijkl")
MEASURED = counts(ACIDS) / 97
ANONYMOUS = counts([f"f{number}" for number in range(60)]) // 20


@pytest.fixture(params=["file", "frame"])
def load(request, tmp_path):
    def run(frame, **options):
        if request.param == "frame":
            return load_dataset(frame, **options)
        frame.to_csv(tmp_path / "t.tsv", sep="\t", index=frame.index.name is not None)
        return load_dataset(tmp_path / "t.tsv", **options)

    return run


def said(dataset):
    return " ".join(note.text for note in dataset.notes)


def changed(frame, cell, row=3, column=2):
    frame = frame.astype(object)
    frame.iloc[row, column] = cell
    return frame


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
@pytest.mark.parametrize("missing", [None, "zero"])
def test_unusual_metadata_beside_taxa_are_no_features(load, block, missing):
    dataset = load(clinical().join(block), missing=missing)
    assert list(dataset.features) == list(block)
    assert sorted(dataset.metadata) == sorted(CLINICAL)
    assert dataset.metadata["crp_mg_l"].isna().sum() == 1
    assert all(name in said(dataset) for name in CLINICAL)


@pytest.mark.parametrize("whole", [1, 100])
def test_totals_alone_show_the_metadata(load, whole):
    block = (whole * SHARES).set_axis(NEUTRAL, axis=1)
    dataset = load(block.join(clinical().set_axis(list("mnopqr"), axis=1)))
    assert list(dataset.features) == NEUTRAL and dataset.units.whole == whole


@pytest.mark.parametrize(
    ("block", "name"),
    [(COUNTS, "crp_mg_l"), (COUNTS, "change"), (np.log(COUNTS + 2), "Responder")],
)
def test_another_kind_of_value_shows_the_metadata(load, block, name):
    dataset = load(block.set_axis(NEUTRAL, axis=1).assign(m=clinical()[name]))
    assert list(dataset.features) == NEUTRAL


def test_oddly_named_taxa_stay(load):
    odd = [
        "TM7",
        "Flavonifractor",
        "uncultured",
        "Other",
        "human_gut",
        "dgA-11",
        "IS-44",
        "Chloroplast",
    ]
    odd += ["Erysiphe necator", "Nostoc", "crAssphage"]
    table = counts([*TAXA, *odd, "Oscillibacter"])
    assert list(load(table).features) == list(table)


@pytest.mark.parametrize(
    "names",
    [
        [*(f"taxon{number}" for number in range(30)), "local", "only"],
        [*(f"OTU_{number}" for number in range(30)), "spike", "Cdiff"],
        [*(f"PWY-{number}" for number in range(30)), "TCA", "REDCITCYC", "GLYOXYLATE-BYPASS"],
        ["Salmonella infection", "Purine metabolism", "Sulfur metabolism", "Colorectal cancer"],
    ],
)
def test_an_unlike_name_alone_moves_no_feature(load, names):
    assert list(load(counts(names)).features) == names


def test_an_unlike_name_with_steady_values_is_metadata(load):
    assert (
        list(load(COUNTS.assign(Pulse=np.arange(60, 90), UCEIS=np.arange(30) % 4)).features) == TAXA
    )


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_taxa_are_known_in_one_letter_case(load, case):
    dataset = load(clinical().join(COUNTS).rename(columns=case))
    assert list(dataset.features) == list(map(case, TAXA))


def test_a_row_with_a_taxonomy_is_a_feature_under_any_name(load):
    assert "Strange one" in load(ranked().replace("Blautia", "Strange one")).features


def test_beside_bare_numbers_an_odd_name_is_only_pointed_out(load):
    table = counts([*(f"v{number}" for number in range(20)), "named"])
    dataset = load(table)
    assert list(dataset.features) == list(table) and "'named'. If they describe" in said(dataset)


def test_a_code_that_looks_like_a_measurement_is_pointed_out(load):
    dataset = load(COUNTS.assign(GDF15=np.arange(100, 130)))
    assert "GDF15" in dataset.features and "'GDF15'. If they describe" in said(dataset)


def test_only_metadata_columns_none_switches_the_guessing_off(load):
    table = COUNTS.assign(age=np.arange(30), calprotectin=np.arange(30) + 50, none=7)
    assert list(load(table, metadata_columns="none,age").features) == [*TAXA, "calprotectin"]
    assert list(load(table.drop(columns="none"), depth="none").features) == TAXA


@pytest.mark.parametrize("name", ["total_counts", "Grand Total", "Summe", "all taxa", "N", "Σ"])
@pytest.mark.parametrize("turned", [False, True])
def test_totals_are_dropped_under_any_name(load, name, turned):
    table = COUNTS.set_axis(NEUTRAL, axis=1).assign(**{name: COUNTS.sum(axis=1)})
    table.loc["everyone"] = table.sum()
    dataset = load(table.T.rename_axis("feature") if turned else table)
    assert np.array_equal(dataset.values, COUNTS) and name in said(dataset)


def test_a_total_from_before_filtering_is_dropped_and_a_measured_one_is_not(load):
    assert list(load(MEASURED.assign(**{"Total SCFA": MEASURED.sum(axis=1) + 1})).features) == ACIDS
    assert "Total bile acids" in load(MEASURED.assign(**{"Total bile acids": 3.5})).features


def test_statistics_of_the_features_are_no_samples(load):
    table = MEASURED.T.assign(SD=MEASURED.std(), **{"m/z": np.arange(6) + 60.1})
    assert np.array_equal(load(table.rename_axis("metabolite")).values, MEASURED)


def test_a_samples_class_and_family_are_no_ranks(load):
    table = COUNTS.assign(family=list("abc") * 10, **{"class": ["x", "y"] * 15})
    with pytest.raises(InputError, match="repeats the sample id"):
        load(table.reset_index(drop=True))


def test_a_tree_is_kept_until_its_tips_are_added_up():
    dataset = replace(load_dataset(ranked()), tree="(Bacteroides,Blautia);")
    assert load_dataset(dataset, level="genus").take(np.arange(3)).tree == dataset.tree
    assert load_dataset(dataset, level="family").tree is None


@pytest.mark.parametrize("place", ["first", "last", "reversed"])
def test_rank_columns_without_ids_name_the_rows(load, place):
    table = ranked()
    ranks, samples = table[RANKS], table.drop(columns=RANKS)
    parts = {"first": [ranks, samples], "last": [samples, ranks]}
    dataset = load(pd.concat(parts.get(place, [ranks.iloc[:, ::-1], samples]), axis=1))
    assert dataset.provenance["level"] == "genus" and np.array_equal(dataset.values, samples.T)
    assert list(dataset.features[-2:]) == ["Family0 uncultured", "Family1 unclassified"]
    assert len(load(table, level="family").features) == 2


def test_ids_behind_the_rank_columns_are_used(load):
    table = ranked().assign(ASV=lambda frame: [f"v{row}" for row in frame.index])
    assert list(load(table).features) == list(table["ASV"])


@pytest.mark.parametrize("turned", [False, True])
def test_a_second_header_realigns_the_rows_beneath_it(tmp_path, turned):
    table = COUNTS.T if turned else COUNTS.assign(group="a")
    (tmp_path / "t").write_text(table[:5].to_csv() + table.iloc[5:, ::-1].to_csv())
    dataset = load_dataset(tmp_path / "t")
    assert np.array_equal(dataset.values, COUNTS) and "line 7" in said(dataset)


def test_tables_that_do_not_fit_together_are_refused(tmp_path):
    other = COUNTS[5:].rename(columns={TAXA[0]: "Dorea"})
    (tmp_path / "t").write_text(COUNTS[:5].to_csv() + other.to_csv())
    with pytest.raises(InputError, match=r"line 7 begins a second table.*--manifest"):
        load_dataset(tmp_path / "t")
    halves = [COUNTS.iloc[:, :6].reset_index(), COUNTS.iloc[::-1, 6:].reset_index()]
    pd.concat(halves, axis=1).to_csv(tmp_path / "t", index=False)
    with pytest.raises(InputError, match="side by side"):
        load_dataset(tmp_path / "t")


def test_the_last_line_needs_no_line_end(tmp_path):
    (tmp_path / "t").write_text(COUNTS.to_csv().rstrip())
    dataset = load_dataset(tmp_path / "t")
    assert np.array_equal(dataset.values, COUNTS) and not dataset.notes


@pytest.mark.parametrize("cell", [-999, -9, -1, -3.5])
def test_a_stray_negative_among_counts_is_named(load, cell):
    with pytest.raises(InputError, match=rf"'S03', feature '{TAXA[2]}'.*{cell}"):
        load(changed(COUNTS, cell))
    assert load(changed(COUNTS, cell), units="unbounded").values[3, 2] == cell


def test_rounding_noise_is_zero(load):
    dataset = load(changed(100 * SHARES, -1e-17))
    assert (dataset.units, dataset.values[3, 2]) == ("percent", 0)


@pytest.mark.parametrize(
    ("table", "units"),
    [
        (MEASURED, "concentrations"),
        (MEASURED / 1000, "concentrations"),
        (counts(ACIDS) * 1000, "concentrations"),
        (counts([f"M{100 + n}T{n}" for n in range(9)]), "concentrations"),
        (counts(["CA", "CDCA", "DCA", "LCA", "TUDCA"]) / 7, "concentrations"),
        (counts(["IL-6", "IL-10", "TNFa", "IFN-g"]) / 7, "concentrations"),
        (counts(NEUTRAL) / 7, "concentrations"),
        (100 * MEASURED.div(MEASURED.sum(axis=1), axis=0), "percent"),
        (np.log2(counts(ACIDS) + 5000), "unbounded"),
        (np.log(MEASURED + 0.1), "unbounded"),
        (COUNTS / 7, "amounts"),
        (ANONYMOUS.mul(np.linspace(0.6, 1.9, 30), axis=0).round(3), "amounts"),
        (ANONYMOUS.where(ANONYMOUS.gt(ANONYMOUS.quantile(0.7)), 0) * 1.37, "amounts"),
        (ANONYMOUS / 10, "concentrations"),
        (counts(["tetM", "ermB", "blaTEM", "vanA"]) / 7, "amounts"),
        (counts([f"{acid} biosynthesis" for acid in ACIDS]) / 7, "amounts"),
        (counts(NEUTRAL).assign(unmapped=900) / 7, "amounts"),
        (counts(NEUTRAL), "counts"),
    ],
)
def test_nothing_is_closed_without_evidence(load, table, units):
    dataset = load(table)
    assert dataset.units == units
    assert np.array_equal(dataset.relative(), table) == (not dataset.units.is_abundance)


@pytest.mark.parametrize("cell", ["<LOD", "< 0.05", "BDL", "n.d.", "ND", "<LLOQ", "not detected"])
@pytest.mark.parametrize("table", [MEASURED, COUNTS], ids=["acids", "taxa"])
def test_a_value_under_the_limit_is_zero(load, table, cell):
    dataset = load(changed(table, cell, row=slice(1, None)))
    assert list(dataset.features) == list(table) and not dataset.values[1:, 2].any()
    assert f"{cell!r} (29)" in said(dataset)


def test_a_value_over_the_limit_stays_the_highest(load):
    assert load(changed(MEASURED, ">500")).values[3, 2] == 500
    dataset = load(changed(MEASURED, ">ULOQ"))
    assert dataset.values[3, 2] == MEASURED.drop("S03").iloc[:, 2].max()


def test_bands_are_no_detection_limits(load):
    assert list(load(MEASURED.assign(band=["<50", ">50"] * 15)).features) == ACIDS


def test_limits_beside_negative_values_need_the_units(load):
    table = changed(changed(MEASURED, "<LOD"), -0.02, row=5)
    with pytest.raises(InputError, match="--units concentrations"):
        load(table)
    assert load(table, units="concentrations").values[[3, 5], 2].tolist() == [0, 0]


@pytest.mark.parametrize("cell", [np.nan, -999, "-"])
@pytest.mark.parametrize("table", [MEASURED, np.log(MEASURED + 0.1)], ids=["as given", "logs"])
def test_a_missing_measurement_stays_missing(load, table, cell):
    table = changed(table, cell).assign(Lactate=np.nan)
    with new_journal() as journal:
        dataset = load(table)
    assert list(dataset.features) == ACIDS
    assert np.argwhere(np.isnan(dataset.values)).tolist() == [[3, 2]]
    (reading,) = journal.readings.values()
    assert "6 features in 30 samples" in reading.read_as and "'Lactate'" in reading.read_as
    assert "(31), read as missing" in reading.missing
    assert load(table, missing="zero").values[3, 2] == 0


def test_a_missing_count_is_refused_and_the_advice_works(load):
    table = changed(COUNTS, np.nan)
    with pytest.raises(InputError, match=r"--missing zero.*--units concentrations"):
        load(table)
    dataset = load(table, units="concentrations")
    assert np.isnan(dataset.values[3, 2])
    with pytest.raises(InputError, match="missing values"):
        load_dataset(dataset, units="counts")


@pytest.mark.parametrize(
    ("name", "features", "units", "total"),
    [
        ("typed/one.tsv", 8, "counts", 128937),
        ("typed/tot_total_counts.tsv", 8, "counts", 128937),
        ("typed/pasted.tsv", 8, "counts", 128937),
        ("typed/pasted2.tsv", 8, "counts", 128937),
        ("typed/lodcol.tsv", 8, "counts", 107253),
        ("typed/tinyneg.tsv", 8, "percent", 6000),
        ("clinical-columns-become-features/master.tsv", 6, "fractions", 8),
        ("rank-columns-collapse-to-kingdom/table.csv", 6, "counts", 167790),
    ],
)
def test_the_known_cases(shared, name, features, units, total):
    dataset = load_dataset(shared(f"cases/{name}"))
    assert (len(dataset.features), dataset.units) == (features, units)
    assert dataset.values.sum() == pytest.approx(total, abs=0.01)


@pytest.mark.parametrize(
    ("name", "units"),
    [
        ("designs/metabolomes/KANG_AUTISM_2017/mtb", "concentrations"),
        ("designs/metabolomes/MARS_IBS_2020/mtb", "concentrations"),
        ("designs/metabolomes/KIM_ADENOMAS_2020/mtb", "unbounded"),
        ("crc-16s/abundance", "counts"),
        ("crc-pathways/duplicates_abundance", "amounts"),
        ("crc-virome-hannigan/abundance", "amounts"),
    ],
)
def test_real_tables_keep_their_values(shared, name, units):
    path = shared(f"data/{name}.tsv.gz")
    dataset, expected = load_dataset(path), pd.read_csv(path, sep="\t", index_col=0)
    assert dataset.units == units and not dataset.metadata.shape[1]
    np.testing.assert_allclose(dataset.values, expected.rename(columns=str.strip)[dataset.features])
