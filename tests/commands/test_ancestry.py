from functools import cache

import numpy as np
import pandas as pd
import pytest

import crossbiome
from crossbiome import InputError
from crossbiome.io.sheets.covariate_files import join_covariate_files
from crossbiome.simulate.genotypes import SimulatedGenotypes
from tests.genetics.scan_data import write_bed, write_vcf

MODEL = SimulatedGenotypes(150, 2000, fst=0.2, spectrum="uniform", min_maf=0.1, missing_calls=0.01)
IDS = MODEL.samples
NAMES = ["ancestry_east", "ancestry_north", "ancestry_west"]


@cache
def _data():
    variants = MODEL.describe(np.arange(MODEL.variants))
    variants.loc[::10, ["effect_allele", "other_allele"]] = ["A", "T"]
    return MODEL.calls(0), variants


def data():
    return (part.copy() for part in _data())


def references():
    """Only the nearly unmixed have a group."""
    names = np.array(["east", "north", "west"])[MODEL.ancestry.argmax(axis=1)]
    return pd.DataFrame(
        {"id": IDS, "origin": np.where(MODEL.ancestry.max(axis=1) > 0.9, names, "")}
    )


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    return write_bed(tmp_path_factory.mktemp("panel") / "panel.bed", *data(), IDS)


@pytest.fixture(scope="module")
def fit(bed):
    return crossbiome.ancestry(bed, references(), groups="origin", k=3, out=bed.parent / "fit")


def numbers(table):
    return table.set_index("sample_id").to_numpy()


def notes(result):
    return " ".join(note["text"] for note in result.record["notes"])


def test_named_proportions_recover_the_truth(fit):
    assert list(fit.proportions) == ["sample_id", *NAMES]
    assert np.sqrt(np.mean((numbers(fit.proportions) - MODEL.ancestry) ** 2)) < 0.04
    assert list(fit.components) == ["sample_id", *(f"PC{i}" for i in range(1, 11))]
    assert (np.diag(fit.groups[NAMES]) > 0.9).all()


def test_the_tables_are_covariate_files(fit):
    files = [fit.folder / "proportions.tsv", fit.folder / "components.tsv"]
    joined = join_covariate_files(pd.DataFrame(index=IDS[::-1]), files)
    assert len(joined.adjusting) == 2 + 10
    assert joined.metadata[NAMES].astype(float).to_numpy()[::-1] == pytest.approx(
        numbers(fit.proportions)
    )


def test_the_command_chooses_k_and_draws_it(cli, bed, tmp_path):
    status, printed, _ = cli("ancestry", bed, "--r2", "0.5", "--out", tmp_path / "out")
    assert status == 0
    assert "K = 3 (chosen by cross-validation)" in printed
    result = crossbiome.load_result(tmp_path / "out")
    assert result.cross_validation["k"].tolist() == [1, 2, 3, 4, 5]
    assert result.proportions.iloc[:, 1:].mean().is_monotonic_decreasing
    drawn = {path.stem for path in (tmp_path / "out/figures").glob("*.svg")}
    assert drawn == {"proportions", "pc1-pc2", "pc3-pc4", "cross-validation"}


def test_a_range_that_ends_too_soon_is_flagged(bed):
    assert "least at the largest K tried, 2" in notes(crossbiome.ancestry(bed, k="1-2"))


def test_one_population_gives_one_ancestry(tmp_path):
    model = SimulatedGenotypes(80, 1500, populations=1)
    path = write_bed(
        tmp_path / "one.bed", model.calls(0), model.describe(np.arange(1500)), model.samples
    )
    result = crossbiome.ancestry(path, out=tmp_path / "out")
    assert result.proportions.iloc[:, 1:].to_dict("list") == {"ancestry_1": [1] * 80}


def test_order_format_and_threads_change_nothing(fit, tmp_path):
    calls, variants = data()
    order = np.random.default_rng(0).permutation(len(IDS))
    path = write_vcf(tmp_path / "shuffled.vcf", calls[:, order], variants, IDS[order])
    again = crossbiome.ancestry(path, references()[::-1], groups="origin", k=3, threads=2)
    pd.testing.assert_frame_equal(again.proportions, fit.proportions)
    pd.testing.assert_frame_equal(again.components, fit.components)


def test_unusable_variants_and_samples_are_left_out_and_counted(tmp_path):
    calls, variants = data()
    variants.loc[1900:, "chrom"] = "chrX"
    calls[0], calls[1, :50], calls[3], calls[:, 7] = 0, -1, calls[2], -1
    result = crossbiome.ancestry(write_bed(tmp_path / "x.bed", calls, variants, IDS), k=3)
    for expected in ("100 not on an autosome", "not 'chrX'", "1 monomorphic", "1 missing in over"):
        assert expected in notes(result)
    assert result.variants["variant"][0] == "snp3"
    assert "snp4" not in set(result.variants["variant"])
    assert result.left_out["sample_id"].tolist() == [IDS[7]]
    assert IDS[7] not in set(result.proportions["sample_id"])


def test_thinning_spans_the_genome_and_a_list_restricts_it(bed, tmp_path):
    thinned = crossbiome.ancestry(bed, k=2, max_variants=100)
    assert len(thinned.variants) == 100
    assert thinned.variants["chrom"].nunique() == 21
    assert "imprecise" in notes(thinned)
    thinned.variants[["variant"]].to_csv(tmp_path / "ids.txt", index=False)
    listed = crossbiome.ancestry(bed, k=2, variants=tmp_path / "ids.txt", r2=1)
    pd.testing.assert_frame_equal(listed.proportions, thinned.proportions)


def swap(calls, variants, rows):
    calls[rows] = np.where(calls[rows] < 0, -1, 2 - calls[rows])
    alleles = ["effect_allele", "other_allele"]
    variants.loc[rows, alleles] = variants.loc[rows, alleles[::-1]].to_numpy()


@pytest.mark.parametrize("renamed", [False, True])
def test_projection_aligns_swapped_alleles_by_id_or_position(fit, tmp_path, renamed):
    calls, variants = data()
    swap(calls, variants, np.arange(0, 2000, 3))
    if renamed:
        variants = variants.assign(variant="x" + variants.variant, chrom="chr" + variants.chrom)
    path = write_bed(tmp_path / "new.bed", calls[::-1], variants[::-1], IDS)
    placed = crossbiome.ancestry(path, project=fit.folder, out=tmp_path / "out")
    assert list(placed.proportions) == list(fit.proportions)
    assert numbers(placed.proportions) == pytest.approx(numbers(fit.proportions), abs=2e-3)
    assert numbers(placed.components) == pytest.approx(numbers(fit.components), abs=1e-4)
    with pytest.raises(InputError, match="is a projection"):
        crossbiome.ancestry(path, project=placed)


def test_projection_drops_ambiguous_variants_when_strands_differ(fit, tmp_path):
    calls, variants = data()
    for name in ("effect_allele", "other_allele"):
        variants[name] = variants[name].map(dict(zip("ACGT", "TGCA", strict=True)))
    placed = crossbiome.ancestry(write_bed(tmp_path / "s.bed", calls, variants, IDS), project=fit)
    assert f"{(fit.variants.other_allele + fit.variants.effect_allele == 'TA').sum()} A/T" in notes(
        placed
    )
    assert numbers(placed.proportions) == pytest.approx(numbers(fit.proportions), abs=0.05)


def test_projection_from_half_the_variants_does_not_shrink(fit, tmp_path):
    calls, variants = data()
    path = write_bed(tmp_path / "half.bed", calls[::2], variants[::2], IDS)
    scores = crossbiome.ancestry(path, project=fit).components
    assert np.polyfit(fit.components["PC1"], scores["PC1"], 1)[0] == pytest.approx(1, abs=0.03)


def test_one_person_whose_file_names_only_the_alleles_seen(fit, tmp_path):
    calls, variants = data()
    variants.loc[calls[:, 0] == 0, "effect_allele"] = "0"
    variants.loc[calls[:, 0] == 2, "other_allele"] = "0"
    path = write_bed(tmp_path / "one.bed", calls[:, :1], variants, IDS[:1])
    placed = crossbiome.ancestry(path, project=fit, out=tmp_path / "out")
    assert numbers(placed.proportions) == pytest.approx(numbers(fit.proportions)[:1], abs=2e-3)
    with pytest.raises(InputError, match="--project"):
        crossbiome.ancestry(path)


def test_projection_without_shared_variants_says_so(fit, tmp_path):
    calls, variants = data()
    variants = variants.assign(variant="x" + variants.variant, pos=variants.pos + 1)
    with pytest.raises(InputError, match=r"share 0 variants.*'snp1'.*'xsnp1'"):
        crossbiome.ancestry(write_bed(tmp_path / "x.bed", calls, variants, IDS), project=fit)


def test_a_person_may_have_several_rows_but_one_group(bed, fit):
    visits = pd.concat([references()] * 2, ignore_index=True)
    result = crossbiome.ancestry(bed, visits, groups="origin", project=fit)
    pd.testing.assert_frame_equal(result.members, fit.members)
    visits.loc[[0, len(IDS)], "origin"] = ["east", "west"]
    with pytest.raises(InputError, match="'P001' in more than one origin"):
        crossbiome.ancestry(bed, visits, groups="origin", k=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "origin"}, "go together"),
        ({"metadata": references(), "groups": "orign"}, "Did you mean 'origin'"),
        ({"metadata": references().assign(id=lambda t: "q" + t.id), "groups": "origin"}, "qP001"),
        ({"maf": 5}, "--maf must be from 0 to 0.5"),
        ({"relatives": "drop"}, "Choose from 'project', 'keep'"),
        ({"unfiltered": True, "project": "anywhere"}, "--unfiltered does not apply"),
        ({"k": 3, "project": "anywhere"}, "--k does not apply"),
        ({"r2": 0.01, "maf": 0.5}, "at least 20 variants"),
    ],
)
def test_bad_options_name_their_remedy(bed, options, message):
    with pytest.raises(InputError, match=message):
        crossbiome.ancestry(bed, **options)


def with_copies(folder, copies):
    """The panel, and its first person again under further ids."""
    calls, variants = data()
    calls = np.hstack([calls, np.repeat(calls[:, :1], copies, axis=1)])
    ids = pd.Index([*IDS, *(f"again{i}" for i in range(copies))])
    return write_bed(folder / "copies.bed", calls, variants, ids)


def test_duplicates_are_projected_and_take_no_ancestry_of_their_own(tmp_path):
    path = with_copies(tmp_path, 6)
    assert crossbiome.ancestry(path, relatives="keep").record["k"] > 3
    result = crossbiome.ancestry(path, out=tmp_path / "out")
    assert result.record["k"] == 3
    assert set(result.relatives["sample_id"]) == {f"again{i}" for i in range(6)}
    assert "6 of 156 samples" in notes(result)
    for table in (result.proportions, result.components):
        assert numbers(table)[-1] == pytest.approx(numbers(table)[0], abs=2e-3)


def test_too_few_unrelated_samples_name_the_option(tmp_path):
    calls, variants = data()
    path = write_bed(tmp_path / "twins.bed", calls[:, [0, 1, 2] * 4], variants, IDS[:12])
    with pytest.raises(InputError, match=r"3 unrelated samples cannot show 4 .*--relatives keep"):
        crossbiome.ancestry(path, k=4)
    with pytest.raises(InputError, match=r"12 samples cannot show 12 .*Lower --k"):
        crossbiome.ancestry(path, k=12)


def test_unfiltered_gives_the_log_likelihood_of_the_whole_file(cli, tmp_path):
    calls, variants = data()
    calls[1], calls[2, :50], calls[3], calls[:, 5] = calls[0], -1, 0, calls[:, 6]
    calls[3, 0] = 1
    path = write_bed(tmp_path / "all.bed", calls, variants, IDS)
    _, printed, _ = cli("ancestry", path, "--k", 3, "--unfiltered", "--out", tmp_path / "out")
    result = crossbiome.load_result(tmp_path / "out")
    h = result.variants[result.fst["ancestry"]].to_numpy() @ numbers(result.proportions).T
    expected = (calls * np.log(h) + (2 - calls) * np.log1p(-h))[calls >= 0].sum()
    assert result.record["log_likelihood"] == pytest.approx(expected, abs=0.5)
    assert f"150 fitted samples is {result.record['log_likelihood']:,.1f}" in printed
    assert "2,000 variants</p>" in (tmp_path / "out/report.html").read_text()


def test_samples_without_calls_cost_no_variants(tmp_path):
    calls, variants = data()
    calls[:, :30] = -1
    result = crossbiome.ancestry(write_bed(tmp_path / "x.bed", calls, variants, IDS), k=3)
    assert "missing in over" not in notes(result)
    assert "Left out 30 samples ('P001'" in notes(result)
    assert result.proportions["sample_id"].tolist() == IDS[30:].tolist()


@pytest.mark.parametrize("projected", [False, True])
def test_missing_calls_do_not_draw_a_sample_to_the_centre(fit, tmp_path, projected):
    calls, variants = data()
    person = fit.components["PC1"].abs().argmax()
    calls[np.arange(2000) % 5 < 2, person] = -1
    path = write_bed(tmp_path / "gaps.bed", calls, variants, IDS)
    result = crossbiome.ancestry(path, **({"project": fit} if projected else {"k": 3}))
    expected = abs(fit.components["PC1"][person])
    assert abs(result.components["PC1"][person]) == pytest.approx(expected, rel=0.1)


def test_positions_of_another_build_are_refused(fit, tmp_path):
    calls, variants = data()
    variants = variants.assign(variant="x" + variants.variant, pos=variants.pos + 2000)
    with pytest.raises(InputError, match="by position, but have other alleles"):
        crossbiome.ancestry(write_bed(tmp_path / "x.bed", calls, variants, IDS), project=fit)


def test_alleles_that_differ_by_case_are_told_apart(fit, tmp_path):
    calls, variants = data()
    variants = variants.assign(effect_allele="D", other_allele="d")
    own = crossbiome.ancestry(write_bed(tmp_path / "a.bed", calls, variants, IDS), k=3)
    swap(calls, variants, np.arange(0, 2000, 2))
    path = write_bed(tmp_path / "b.bed", calls, variants, IDS)
    placed = crossbiome.ancestry(path, project=own)
    assert numbers(placed.proportions) == pytest.approx(numbers(own.proportions), abs=2e-3)
    with pytest.raises(InputError, match="snp1 has d/D here and A/T there"):
        crossbiome.ancestry(path, project=fit)


def test_variants_without_ids_are_matched_by_position(tmp_path):
    calls, variants = data()
    path = write_bed(tmp_path / "dots.bed", calls, variants.assign(variant="."), IDS)
    own = crossbiome.ancestry(path, k=3)
    placed = crossbiome.ancestry(path, project=own)
    assert numbers(placed.proportions) == pytest.approx(numbers(own.proportions), abs=2e-3)


def test_few_samples_are_not_pruned_by_chance(tmp_path):
    calls, variants = data()
    path = write_bed(tmp_path / "few.bed", calls[:, :15], variants, IDS[:15])
    assert len(crossbiome.ancestry(path, k=3).variants) > 1900
    assert len(crossbiome.ancestry(path, k=3, r2=0.2).variants) < 1000


@pytest.mark.parametrize(
    ("options", "maf"),
    [
        ({"k": range(2, 4)}, 0.01),
        ({"k": 2, "unfiltered": True}, 0),
        ({"k": 2, "unfiltered": True, "maf": 0.01}, 0.01),
        (None, None),
    ],
)
def test_the_record_repeats_a_fit_or_a_projection(bed, fit, options, maf):
    first = crossbiome.ancestry(bed, **options or {"project": fit})
    again = crossbiome.ancestry(**first.record["options"])
    assert first.record["options"]["maf"] == maf
    assert again.record["options"] == first.record["options"]
    pd.testing.assert_frame_equal(again.proportions, first.proportions, check_exact=True)
