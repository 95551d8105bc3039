import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed

import crossbiome
from crossbiome.simulate.genotypes import BLOCK, SimulatedGenotypes
from crossbiome.simulate.genotypes_pairing import pair_abundances, synthetic_template
from tests.logistic import logistic

TEMPLATE = synthetic_template(30, 0)


def whole(model):
    return np.concatenate(list(model.blocks()))


def test_calls_are_binomial_around_the_true_frequencies():
    model = SimulatedGenotypes(1001, BLOCK, missing_calls=0.05)
    calls, share = model.calls(0), model.frequencies(0) @ model.ancestry.T
    assert (calls < 0).mean() == pytest.approx(0.05, abs=0.001)
    complete = model.calls(0, complete=True)
    assert np.array_equal(complete[calls >= 0], calls[calls >= 0])
    variance = 2 * share * (1 - share)
    for axis in (0, 1):
        z = (complete - 2 * share).sum(axis) / np.sqrt(variance.sum(axis))
        assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.1)
    assert (complete == 1).mean() == pytest.approx(variance.mean(), rel=0.005)
    assert 0.01 <= np.minimum(share.mean(axis=1), 1 - share.mean(axis=1)).min() < 0.011


def test_siblings_share_half_and_neighbours_correlate_as_asked():
    model = SimulatedGenotypes(400, 3 * BLOCK, populations=1, siblings=0.1, ld=0.6, min_maf=0.1)
    calls = whole(model).astype(float)
    standard = (calls - calls.mean(axis=1, keepdims=True)) / calls.std(axis=1, keepdims=True)
    related = standard.T @ standard / len(calls)
    siblings = np.triu(np.equal.outer(model.families, model.families), 1)
    assert siblings.sum() == 20
    assert related[siblings].mean() == pytest.approx(0.5, abs=0.02)
    assert np.triu(related * ~siblings, 1).max() < 0.15
    neighbours = (standard[1:] * standard[:-1]).mean(axis=1)
    assert neighbours[15::16].mean() == pytest.approx(0, abs=0.02)
    assert np.delete(neighbours, np.s_[15::16]).mean() == pytest.approx(0.6, abs=0.02)


def test_a_block_depends_on_the_seed_and_its_number_alone():
    short, long = SimulatedGenotypes(50, BLOCK + 5), SimulatedGenotypes(50, 9 * BLOCK)
    assert np.array_equal(short.calls(1), long.calls(1)[:5])
    assert not np.array_equal(long.calls(0), long.calls(1))
    assert not np.array_equal(long.calls(0), SimulatedGenotypes(50, seed=1).calls(0))


def test_abundances_keep_each_distribution_and_their_correlations():
    template = TEMPLATE.assign(twin=TEMPLATE.iloc[:, 0] * 2, absent=0.0)
    made = pair_abundances(SimulatedGenotypes(2500, 100), template, planted=0, ancestry_effect=0.05)
    abundance = made.abundance
    assert (abundance == 0).mean().tolist() == pytest.approx((template == 0).mean(), abs=1e-3)
    assert abundance.mean().tolist() == pytest.approx(template.mean(), rel=0.02)
    assert abundance["twin"].corr(abundance.iloc[:, 0], method="spearman") > 0.95


def test_planted_effects_are_log_odds_ratios_and_siblings_are_alike():
    model = SimulatedGenotypes(20_000, 64, siblings=1, admixture=0)
    made = pair_abundances(model, TEMPLATE, planted=2, effect=0.8, resemblance=0.4)
    calls = whole(model)
    for row in made.truth.itertuples():
        values = made.abundance[row.feature]
        design = np.column_stack([calls[int(row.variant[3:]) - 1], model.ancestry[:, 1:]])
        fitted = logistic(C=1e6).fit(design, values > values.quantile(0.6)).coef_[0]
        shifts = made.ancestry_effects.loc[row.feature].to_numpy()
        assert fitted == pytest.approx([row.effect, *(shifts[1:] - shifts[0])], abs=0.15)
    plain = pair_abundances(model, TEMPLATE, planted=0, ancestry_effect=0, resemblance=0.4)
    ranks = plain.abundance[TEMPLATE.mean().idxmax()].rank().to_numpy().reshape(2, -1)
    assert np.corrcoef(ranks)[0, 1] == pytest.approx(6 / np.pi * np.arcsin(0.2), abs=0.03)


def test_the_files_hold_the_simulated_calls_and_unclosed_shares(cli, tmp_path):
    (TEMPLATE * 20_000).round().rename(index="s{}".format).to_csv(tmp_path / "real.csv")
    out = tmp_path / "out"
    status, printed, _ = cli(
        "simulate", "genotypes", tmp_path / "real.csv", "--people", 103, "--variants", 2100,
        "--missing-calls", 0.1, "--siblings", 0.2, "--planted", 3, "--seed", 4, "--out", out,
    )  # fmt: skip
    assert status == 0
    assert "30 features and 3 planted effects" in printed
    model = SimulatedGenotypes(103, 2100, siblings=0.2, missing_calls=0.1, seed=4)
    with open_bed(out / "genotypes.bed") as bed:
        assert np.array_equal(np.maximum(bed.read(dtype="int8").T, -1), whole(model))
        assert bed.iid.tolist() == model.samples.tolist()
        alleles = pd.Series(bed.allele_1, bed.sid)
    result = crossbiome.load_result(out)
    assert alleles[result.truth["variant"]].tolist() == result.truth["effect_allele"].tolist()
    assert result.metadata["family"].duplicated().sum() == 10
    dataset = crossbiome.load_dataset(out / "abundance.tsv", out / "metadata.tsv")
    assert dataset.relative() == pytest.approx(result.abundance[dataset.features].to_numpy())


@pytest.mark.parametrize(
    "option", [("--fst", 0), ("--people", 1), ("--spectrum", "flat"), ("--resemblance", 2)]
)
def test_impossible_settings_are_refused(cli, tmp_path, option):
    status, _, error = cli("simulate", "genotypes", *option, "--out", tmp_path / "out")
    assert status == 1
    assert f"{option[0]} must be" in error or f"Unknown {option[0]} 'flat'" in error
    assert not (tmp_path / "out").exists()
