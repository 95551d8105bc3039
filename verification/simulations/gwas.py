"""The scan's error rates, on simulated genotypes with the abundances of the CRC cohorts."""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import crossbiome
from benchmarks.harness import DATA, print_table
from crossbiome.simulate.genotypes import SimulatedGenotypes, write_plink
from crossbiome.simulate.genotypes_pairing import pair_abundances

LEVELS = (1e-4, 1e-5, 1e-6)
CRC = crossbiome.load_dataset(DATA / "crc/abundance.tsv.gz", DATA / "crc/metadata.tsv")


def common_species(count):
    """Evenly spread over the prevalences from 22% to 100%."""
    prevalence = (CRC.table > 0).mean().sort_values(kind="stable")
    common = prevalence.index[prevalence >= 0.22]
    return CRC.table[common[np.linspace(0, len(common) - 1, count).astype(int)]]


def is_nominal(observed, expected):
    """Within a tenth, and three Poisson standard deviations."""
    return abs(observed - expected) <= 0.1 * expected + 3 * np.sqrt(expected)


def error_rates(name, result, planted=(), judged=True):
    listed = result.suggestive[~result.suggestive["variant"].isin(planted)]
    tests = int(result.inflation["variants"].sum())
    row = {"scan": name, "tests": f"{tests:.3g}", "lambda": result.inflation["lambda"].median()}
    counts = {level: int((listed["p"] <= level).sum()) for level in LEVELS}
    row |= {f"p ≤ {a:g}": f"{n:,} of {a * tests:,.0f}" for a, n in counts.items()}
    holds = all(is_nominal(n, level * tests) for level, n in counts.items())
    return row | {"holds": holds if judged else "not required"}


def the_dissertations_size(folder):
    """Ancestry shifts every feature, siblings resemble each other, and ten variants matter."""
    model = SimulatedGenotypes(5212, 1_100_000, populations=5, siblings=0.1, seed=11)
    paired = pair_abundances(model, common_species(95), planted=10, effect=0.5)
    bed = write_plink(model, folder / "large")
    result = crossbiome.gwas(bed, paired.abundance, units="amounts", threshold=LEVELS[0])
    bed.unlink()
    found = paired.truth.merge(result.hits, on=["variant", "feature"], suffixes=("", "_found"))
    covered = np.exp(found["effect"]).between(found["or_low"], found["or_high"])
    planted = {
        "planted": len(paired.truth), "p ≤ 5e-08": int((found["p"] <= 5e-8).sum()),
        "intervals that cover": int(covered.sum()),
        "least screen ratio": result.record["screen"]["least_ratio"],
    }  # fmt: skip
    planted["holds"] = planted["p ≤ 5e-08"] >= 9 and planted["intervals that cover"] >= 8
    name = "ordinal; 5,212 people, 10% siblings"
    return error_rates(name, result, paired.truth["variant"]), planted


def cohorts_as_populations(folder):
    """Real samples as they are, so populations differ in the whole shape of each feature."""
    model = SimulatedGenotypes(len(CRC.samples), 650_000, populations=4, admixture=0.1, seed=12)
    table = CRC.table.iloc[np.argsort(CRC.metadata["study"].to_numpy(), kind="stable")]
    table.index = model.samples[np.argsort(model.ancestry.argmax(axis=1), kind="stable")]
    bed = write_plink(model, folder / "cohorts")
    return [
        error_rates(
            f"{name}; 1,383 real samples",
            crossbiome.gwas(bed, table, model=name, threshold=LEVELS[0], clump_kb=0),
            judged=name in ("ordinal", "presence"),
        )
        for name in ("ordinal", "presence", "linear", "pearson", "distance")
    ]


def the_screen(folder):
    """Many effects near the threshold, and large differences between populations."""
    model = SimulatedGenotypes(2000, 30_000, populations=5, fst=0.2, admixture=0.05, seed=13)
    paired = pair_abundances(
        model, common_species(40), planted=200, effect=0.5, ancestry_effect=1.5
    )
    inputs = write_plink(model, folder / "small"), paired.abundance
    screened = crossbiome.gwas(*inputs, units="amounts")
    whole = crossbiome.gwas(*inputs, units="amounts", summary_statistics=True, out=folder / "whole")
    ours, every = (
        set(r.suggestive[["variant", "feature"]].itertuples(index=False)) for r in (screened, whole)
    )
    return {
        "pairs with p ≤ 1e-05": len(every), "hits": len(whole.hits), "lost": len(every - ours),
        "share computed exactly": screened.record["screen"]["exact_pairs"] / (30_000 * 40),
        "least screen ratio": screened.record["screen"]["least_ratio"], "holds": ours == every,
    }  # fmt: skip


def the_residual_models(folder):
    """Zhao compared null variants (Pearson's alone), and covariates with effects on features that
    have five categories."""
    model = SimulatedGenotypes(5212, 5000, populations=5, seed=14)
    paired = pair_abundances(model, common_species(20), planted=54, effect=0.5)
    inputs = write_plink(model, folder / "few"), paired.abundance
    exact, rows = log_p(inputs, "ordinal", folder), []
    planted = exact.index.isin(paired.truth["variant"])
    five = (paired.abundance > 0).mean().to_numpy() > 0.75
    for name in ("pearson", "deviance"):
        logs = log_p(inputs, name, folder)
        null = logs[~planted].corrwith(exact[~planted])
        mixed, of_five = (
            logs.loc[planted, columns].stack().corr(exact.loc[planted, columns].stack())
            for columns in (exact.columns, five)
        )
        close = bool(min(of_five, null.median()) >= 0.97)
        rows.append({
            "residuals": name, "null variants, median feature": null.median(), "least": null.min(),
            "planted variants against all features": mixed, "five categories": of_five,
            "holds": close if name == "pearson" else "not required",
        })  # fmt: skip
    return rows


def log_p(inputs, model, folder):
    out = folder / model
    result = crossbiome.gwas(
        *inputs, units="amounts", model=model, summary_statistics=True, out=out
    )
    files = result.features.query("file != ''")["file"]
    return np.log10(
        pd.concat(
            {f: pd.read_csv(out / f, sep="\t", index_col="variant")["p_value"] for f in files},
            axis=1,
        )
    )


def main():
    logging.getLogger("crossbiome").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        large, planted = the_dissertations_size(Path(scratch))
        rates = [large, *cohorts_as_populations(Path(scratch))]
        screen, residuals = the_screen(Path(scratch)), the_residual_models(Path(scratch))
    print_table("Null pairs under each p, and the number expected", rates)
    print_table("Planted odds ratios of 1.65", [planted])
    print_table("The screen against computing every pair exactly", [screen])
    print_table("Correlation of log p with the exact test's, over 20 features", residuals)
    return int(not all(row["holds"] for row in [*rates, planted, screen, *residuals]))


if __name__ == "__main__":
    sys.exit(main())
