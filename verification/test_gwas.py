"""The scan against plink2, R's ordinal and vegan, on real genotypes and real abundances."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import crossbiome
from crossbiome.genetics.calls import genotype_counts
from crossbiome.genetics.kinship import related_pairs
from crossbiome.io.genotypes import open_genotypes
from crossbiome.stats.hardy_weinberg import hardy_weinberg_p
from crossbiome.stats.regression.ordinal import quantile_categories

AS_GIVEN = {"components": 0, "relatives": "keep"}


@pytest.fixture
def plink2(tmp_path):
    if shutil.which("plink2") is None:
        pytest.skip("needs plink2")

    def run(*arguments):
        command = ["plink2", *map(str, arguments), "--threads", "1", "--memory", "1000"]
        subprocess.run([*command, "--out", "p"], cwd=tmp_path, check=True, capture_output=True)

    return run


@pytest.fixture(scope="module")
def study(shared):
    """1000 Genomes' people with the CRC cohorts' species, and the first cohort's in Africans."""
    people = pd.read_csv(shared("data/genotypes/1kg.metadata.tsv"), sep="\t", index_col=0)
    people = people[["superpopulation"]].assign(age=np.arange(len(people)) * 7 % 50)
    species = crossbiome.load_dataset(shared("data/crc/abundance.tsv.gz"))
    table = pd.DataFrame(species.relative(), columns=species.features)[: len(people)]
    table.index = people.sort_values("superpopulation", kind="stable").index
    common = table.columns[(table > 0).mean().between(0.25, 0.9)][::30]
    table = table[common].set_axis([f"f{i}" for i in range(len(common))], axis=1)
    table = table.assign(rest=1 - table.sum(axis=1)).loc[people.index]
    return shared("data/genotypes/1kg.bed"), table, people


def all_pairs(folder, *inputs, **options):
    result = crossbiome.gwas(*inputs, summary_statistics=True, out=folder, force=True, **options)
    files = result.features.query("file != ''").set_index("feature")["file"]
    return {
        name: pd.read_csv(folder / file, sep="\t", index_col="variant")
        for name, file in files.items()
    }


def test_the_linear_model_is_plink2s(study, plink2, tmp_path):
    bed, table, people = study
    fam = pd.read_csv(bed.with_suffix(".fam"), sep=r"\s+", header=None, usecols=[0, 1], dtype=str)
    for name, frame in (("y", table[["f0"]] * 1000), ("x", people)):
        frame.set_axis(pd.MultiIndex.from_frame(fam, names=["#FID", "IID"])).to_csv(
            tmp_path / name, sep="\t"
        )
    plink2(
        "--bfile",
        bed.with_suffix(""),
        "--pheno",
        "y",
        "--covar",
        "x",
        "--glm",
        "hide-covar",
        "omit-ref",
    )
    theirs = pd.read_csv(tmp_path / "p.f0.glm.linear", sep="\t", index_col="ID")
    ours = all_pairs(
        tmp_path / "out", bed, table, people, covariates="superpopulation,age", model="linear",
        transform="none", features="f0", **AS_GIVEN,
    )["f0"]  # fmt: skip
    theirs = theirs.loc[ours.index]
    assert len(ours) > 14_000 and (ours["effect_allele"] == theirs["A1"]).all()
    # plink2 prints six digits, and the scan multiplies in float32.
    np.testing.assert_allclose(1000 * ours["standard_error"], theirs["SE"], rtol=1e-4)
    np.testing.assert_allclose(ours["beta"] / ours["standard_error"], theirs["T_STAT"], atol=1e-4)
    np.testing.assert_allclose(ours["p_value"], theirs["P"], rtol=1e-3)


def test_scores_and_refits_are_those_of_clm(study, run_r, tmp_path):
    """R differentiates clm's fitted probabilities numerically for the expected information."""
    bed, table, people = study
    genotypes = open_genotypes(bed)
    block = genotypes.read(genotypes.variants(np.arange(0, 14_000, 700)))
    (tmp_path / "list").write_text("\n".join(block.variants["variant"]))
    inputs = {"covariates": "superpopulation,age", "features": "f1", "variants": tmp_path / "list"}
    ours = crossbiome.gwas(bed, table, people, threshold=1, **inputs, **AS_GIVEN).hits
    theirs = run_r(
        """
        d$y <- factor(d$y); null <- clm(y ~ superpopulation + age, data = d)
        x <- model.matrix(~ superpopulation + age, d)[, -1]; cuts <- seq_along(null$alpha)
        t(sapply(g, function(v) {
          chances <- function(b) {
            below <- cbind(0, plogis(outer(-c(cbind(x, v) %*% b[-cuts]), b[cuts], "+")), 1)
            c(below[, -1] - below[, -ncol(below)])
          }
          b <- c(coef(null), 0); k <- length(b)
          slopes <- apply(diag(1e-6, k), 1, function(h) (chances(b + h) - chances(b - h)) / 2e-6)
          seen <- c(outer(as.integer(d$y), 1:nlevels(d$y), "=="))
          score <- sum((slopes[, k] / chances(b))[seen])
          full <- clm(y ~ superpopulation + age + v, data = cbind(d, v = v))
          c(z = score * sqrt(solve(crossprod(slopes / sqrt(chances(b))))[k, k]),
            effect = coef(full)[["v"]], se = sqrt(vcov(full)["v", "v"]),
            p = anova(null, full)[2, "Pr(>Chisq)"])
        }))
        """,
        packages=["ordinal"],
        d=people.assign(y=quantile_categories(table["f1"].to_numpy())),
        g=pd.DataFrame(block.dosages.T, columns=block.variants["variant"]),
    ).loc[ours["variant"]]  # fmt: skip
    columns = people["superpopulation"].nunique() + 1  # with the intercept and age
    theirs["z"] *= np.sqrt(1 - columns / len(people))
    central = theirs["z"].abs().to_numpy() < 2  # the saddlepoint moves the others
    assert central.sum() > 15
    np.testing.assert_allclose(ours["z"][central], theirs["z"][central], atol=2e-4)
    np.testing.assert_allclose(ours["z"], theirs["z"], atol=0.02)
    np.testing.assert_allclose(ours[["effect", "se", "p_refit"]], theirs.iloc[:, 1:], atol=1e-5)


def test_the_screen_lists_what_computing_everything_does(study, tmp_path):
    options = {"covariates": "age", "threshold": 1e-3}
    whole = pd.concat(all_pairs(tmp_path / "out", *study, **options))
    screened = crossbiome.gwas(*study, **options)
    wanted = whole.index[whole["p_value"] <= 1e-3]
    assert len(wanted) > 40 and screened.record["screen"]["exact_pairs"] < 0.05 * len(whole)
    assert set(wanted) == set(screened.hits[["feature", "variant"]].itertuples(index=False))


def test_kinship_and_hardy_weinberg_are_plink2s(shared, plink2, tmp_path):
    bed = shared("data/genotypes/hapmap3.bed")
    plink2(
        "--bfile",
        bed.with_suffix(""),
        "--make-king-table",
        "--king-table-filter",
        0.05,
        "--hardy",
        "--nonfounders",
    )
    genotypes = open_genotypes(bed)
    calls = genotypes.read(genotypes.variants(np.arange(genotypes.records))).calls
    pairs, ids = related_pairs(calls, 0.05), genotypes.samples["id"]
    ours = {(ids[p.second], ids[p.first]): p.kinship for p in pairs.itertuples()}
    theirs = pd.read_csv(tmp_path / "p.kin0", sep="\t").set_index(["IID1", "IID2"])["KINSHIP"]
    assert len(ours) > 100 and ours == pytest.approx(theirs.to_dict(), abs=1e-6)
    theirs = pd.read_csv(tmp_path / "p.hardy", sep="\t")["P"]
    np.testing.assert_allclose(hardy_weinberg_p(genotype_counts(calls)), theirs, rtol=1e-4)


@pytest.mark.parametrize(
    ("export", "name"),
    [
        (["--make-pgen", "vzs"], "p.pgen"),
        (["--export", "vcf", "bgz"], "p.vcf.gz"),
        (["--export", "bcf"], "p.bcf"),
        (["--export", "bgen-1.1", "ref-first"], "p.bgen"),
        (["--export", "bgen-1.3", "ref-first"], "p.bgen"),
    ],
)
def test_plink2s_exports_give_the_same_scan(shared, study, plink2, tmp_path, export, name):
    bed, table = shared("data/genotypes/hapmap3.bed"), study[1]
    plink2("--bfile", bed.with_suffix(""), "--chr", "20-22", *export)
    exported = crossbiome.gwas(tmp_path / name, table, threshold=1e-2, structure=bed).hits
    (tmp_path / "list").write_text("\n".join(exported["variant"]))
    direct = crossbiome.gwas(bed, table, threshold=1e-2, variants=tmp_path / "list").hits
    assert len(direct) > 20
    pd.testing.assert_frame_equal(exported, direct, rtol=1e-3)


def test_the_distance_test_on_the_demonstration_of_microbiomegwas(shared, run_r, tmp_path):
    folder = shared("data/genotypes/mgwas-demo")
    inputs = [folder / name for name in ("demo.bed", "distance.tsv.gz", "metadata.tsv")]
    ours = all_pairs(tmp_path / "out", *inputs, covariates="cov1,cov2", **AS_GIVEN)["distance"]
    genotypes = open_genotypes(inputs[0])
    block = genotypes.read(genotypes.variants(np.arange(genotypes.records)))
    complete = block.variants["variant"][block.dosages.min(axis=1) >= 0]
    chosen = ours.loc[complete].sort_values("p_value").iloc[[5, 100, 1000, 6000]]
    theirs = run_r(
        """
        set.seed(1)
        t(sapply(g, function(v) {
          fit <- adonis2(as.dist(d) ~ cov1 + cov2 + v, cbind(x, v), 199, by = "terms")
          c(R2 = fit["v", "R2"] / (1 - sum(fit$R2[1:2])), p = fit["v", "Pr(>F)"])
        }))
        """,
        packages=["vegan"],
        d=pd.read_csv(inputs[1], sep="\t", index_col=0),
        x=pd.read_csv(inputs[2], sep="\t", index_col=0),
        g=pd.DataFrame(block.dosages.T, columns=block.variants["variant"])[chosen.index],
    )  # fmt: skip
    np.testing.assert_allclose(chosen["beta"], theirs["R2"], rtol=1e-4)
    np.testing.assert_allclose(chosen["p_value"], theirs.iloc[:, 1], atol=0.1)
    inflation = np.median(special.chdtri(1, ours["p_value"])) / stats.chi2.median(1)
    assert inflation == pytest.approx(1, abs=0.1)
