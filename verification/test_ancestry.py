"""Principal components and pruning against plink2, and ancestry against known truth."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import crossbiome
from crossbiome.io.genotypes import open_genotypes
from crossbiome.simulate.genotypes import SimulatedGenotypes, write_plink


@pytest.fixture
def plink2(tmp_path):
    """Runs plink2 on a .bed file, and gives the prefix of its output."""
    if shutil.which("plink2") is None:
        pytest.skip("needs plink2")

    def run(bed, *arguments):
        command = ["plink2", "--bfile", bed.with_suffix(""), "--threads", 1, "--memory", 1000]
        command += [*arguments, "--out", tmp_path / "plink"]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        return tmp_path / "plink"

    return run


def test_components_agree_with_plink2(shared, plink2):
    bed = shared("data/genotypes/hapmap3.bed")
    ours = crossbiome.ancestry(bed, k=1, unfiltered=True).components.set_index("sample_id")
    output = plink2(bed, "--pca", 10)
    theirs = pd.read_csv(output.with_suffix(".eigenvec"), sep="\t", index_col="IID")
    agreement = ours.corrwith(theirs[ours.columns]).abs()
    assert (agreement[:6] > 0.9999).all()
    assert (agreement > 0.99).all()  # later eigenvalues lie close together
    eigenvalues = np.loadtxt(output.with_suffix(".eigenval"))
    assert np.square(ours).sum().to_numpy() == pytest.approx(eigenvalues, rel=2e-3)


def test_plink2_finds_nothing_left_to_prune_and_keeps_about_as_many(plink2, tmp_path):
    bed = write_plink(SimulatedGenotypes(800, 8000, ld=0.9, min_maf=0.05), tmp_path / "linked")
    kept = crossbiome.ancestry(bed, k=1).variants["variant"]
    kept.to_csv(tmp_path / "kept.txt", index=False, header=False)
    pruning = ("--indep-pairwise", 50, 1, 0.2)
    theirs = plink2(bed, *pruning).with_suffix(".prune.in").read_text().split()
    assert len(theirs) < 2000
    assert 0.9 < len(kept) / len(theirs) < 1.4
    again = plink2(bed, "--extract", tmp_path / "kept.txt", *pruning)
    assert again.with_suffix(".prune.out").read_text() == ""


@pytest.mark.parametrize(
    ("design", "most_error"),
    [
        ({"populations": 3}, 0.02),
        ({"populations": 6, "siblings": 0.1, "missing_calls": 0.05}, 0.025),
        ({"populations": 4, "fst": 0.02, "admixture": 0}, 0.04),
    ],
)
def test_k_and_proportions_are_recovered(tmp_path, design, most_error):
    model = SimulatedGenotypes(800, 10_000, **design)
    result = crossbiome.ancestry(write_plink(model, tmp_path / "mixed"))
    assert result.record["k"] == model.populations
    found = result.proportions.iloc[:, 1:].to_numpy()
    found = found[:, linear_sum_assignment(model.ancestry.T @ found, maximize=True)[1]]
    error = np.sqrt(np.mean((found - model.ancestry) ** 2))
    print(f"{design}: root mean squared error {error:.3f}")
    assert error < most_error


def test_no_step_of_the_em_algorithm_improves_the_unfiltered_fit(shared):
    bed = shared("data/genotypes/1kg.bed")
    fit = crossbiome.ancestry(bed, k=4, unfiltered=True)
    genotypes = open_genotypes(bed)
    calls = genotypes.read(genotypes.variants(np.arange(genotypes.records))).calls
    q = fit.proportions.set_index("sample_id").loc[genotypes.samples["id"]]
    p, q = fit.variants[q.columns].to_numpy(), q.to_numpy()
    q, likelihoods = q / q.sum(axis=1, keepdims=True), []
    for _ in range(4):
        h = p @ q.T
        likelihoods.append((calls * np.log(h) + (2 - calls) * np.log1p(-h)).sum())
        up, down = calls / h, (2 - calls) / (1 - h)
        effect, other = p * (up @ q), (1 - p) * (down @ q)
        q = q * (up.T @ p + down.T @ (1 - p)) / (2 * len(calls))
        p = np.clip(effect / (effect + other), 1e-5, 1 - 1e-5)
    print(f"log-likelihood {likelihoods[0]:,.2f}; EM gains {likelihoods[-1] - likelihoods[0]:.3f}")
    assert fit.record["log_likelihood"] == pytest.approx(likelihoods[0], abs=0.5)
    assert likelihoods[-1] - likelihoods[0] < 0.1


def test_people_in_both_panels_project_onto_their_own_fit(shared):
    files = [shared(f"data/genotypes/1kg.{end}") for end in ("bed", "metadata.tsv")]
    fit = crossbiome.ancestry(*files, groups="superpopulation", k=4)
    names = [f"ancestry_{name}" for name in ("AFR", "AMR", "EAS", "EUR")]
    assert list(fit.proportions)[1:] == names
    placed = crossbiome.ancestry(shared("data/genotypes/hapmap3.bed"), project=fit)
    own, projected = (result.proportions.set_index("sample_id") for result in (fit, placed))
    gaps = (own - projected).dropna().abs()
    print(f"mean gap {gaps.mean(axis=None):.4f}; {fit.groups.round(2)}")
    assert len(gaps) == 564
    assert gaps.mean(axis=None) < 0.005
