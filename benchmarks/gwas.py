"""The whole ``gwas`` command against ``plink2 --glm``, which fits only a linear model.

Both get the same covariates; ours also finds relatives and principal components, and draws its
report. Allele frequencies have the neutral spectrum from 1% up, and rare variants are quicker for
us. plink2 is spared writing any result with p above 1e-5. ``BENCH_VARIANTS`` lists the sizes; three
million variants need 4 GB of disk, and plink2 then takes several minutes.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import COMMAND, THREADS, print_table, process_cost
from crossbiome.simulate.genotypes import SimulatedGenotypes, write_plink
from crossbiome.simulate.genotypes_pairing import pair_abundances
from verification.simulations.gwas import common_species

PEOPLE, FEATURES, COVARIATES = 5212, 95, 25
SIZES = [int(size) for size in os.environ.get("BENCH_VARIANTS", "100000,3000000").split(",")]


def write_inputs(variants, folder):
    model = SimulatedGenotypes(PEOPLE, variants, populations=5, siblings=0.1, seed=21)
    write_plink(model, folder / "g")
    table = pair_abundances(model, common_species(FEATURES)).abundance
    table = table.set_axis([f"f{i}" for i in range(FEATURES)], axis=1) / table.sum(axis=1).max()
    others = np.random.default_rng(0).normal(size=(PEOPLE, COVARIATES - 4))
    covariates = pd.DataFrame(np.hstack([model.ancestry[:, 1:], others]), model.samples)
    ids = pd.MultiIndex.from_arrays([model.family_names, model.samples], names=["#FID", "IID"])
    table.to_csv(folder / "table.tsv", sep="\t", float_format="%.6g")
    for name, frame in (("pheno", table), ("covar", covariates.add_prefix("c"))):
        frame.set_axis(ids).to_csv(folder / name, sep="\t", float_format="%.6g")


def compare(variants):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(variants, folder)
        ours = [*COMMAND, "gwas", "g.bed", "table.tsv", "--covariate-file", "covar", "--force"]
        theirs = ["plink2", "--bfile", "g", "--pheno", "pheno", "--covar", "covar"]
        theirs += ["--glm", "hide-covar", "omit-ref", "--pfilter", "1e-5", "--maf", "0.01"]
        repeats = 2 if variants < 10**6 else 1
        (our_seconds, peak), (their_seconds, _) = (
            min(process_cost([*command, "--threads", THREADS], folder) for _ in range(repeats))
            for command in (ours, theirs)
        )
    return {
        "variants": f"{variants:,}", "crossbiome (s)": our_seconds, "plink2 (s)": their_seconds,
        "ratio": their_seconds / our_seconds, "peak (GB)": peak,
    }  # fmt: skip


if __name__ == "__main__":
    title = f"gwas: {PEOPLE:,} people, {FEATURES} features and {COVARIATES} covariates"
    print_table(title, [compare(size) for size in SIZES])
