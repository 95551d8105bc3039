"""DESeq2's negative binomial model, through PyDESeq2."""

import warnings

import numpy as np
import pandas as pd

from crossbiome.errors import InputError, how_to_install
from crossbiome.execution.threads import thread_budget
from crossbiome.stats.differential.estimates import CONSTANT, TOO_FEW, Estimates, varies
from crossbiome.stats.size_factors import positive_ratio_factors


def require_pydeseq2() -> None:
    from importlib.util import find_spec

    if find_spec("pydeseq2") is None:
        raise InputError(f"The method deseq2 needs PyDESeq2. {how_to_install('counts')}")


def deseq2(counts: np.ndarray, design: np.ndarray, sizes: np.ndarray | None = None) -> Estimates:
    """The log2 fold change, with a Wald test. Outlying counts are replaced, as by default in R.

    ``sizes`` are size factors; the default, DESeq2's ``poscounts``, works on sparse tables.
    """
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    varying = varies(counts)
    if varying.sum() < 3:
        return Estimates.untested(len(varying), "too few features to estimate dispersions")
    sizes = positive_ratio_factors(counts) if sizes is None else sizes
    samples = pd.RangeIndex(len(counts)).astype(str)
    settings = {"quiet": True, "n_cpus": thread_budget()}
    with warnings.catch_warnings(action="ignore"):  # sparse features overflow, and keep a reason
        model = DeseqDataSet(
            counts=pd.DataFrame(counts[:, varying], index=samples).rename(columns=str),
            metadata=pd.DataFrame({"size_factors": sizes / np.exp(np.log(sizes).mean())}, samples),
            design=pd.DataFrame(design, index=samples).rename(columns=str),
            **settings,
        )
        # These are the steps of its deseq2(), which would replace our size factors.
        model.layers["normed_counts"] = model.X / model.obs["size_factors"].to_numpy()[:, None]
        model.var["_normed_means"] = model.layers["normed_counts"].mean(axis=0)
        model.fit_genewise_dispersions()
        model.fit_dispersion_trend()
        model.fit_dispersion_prior()
        model.fit_MAP_dispersions()
        model.fit_LFC()
        model.calculate_cooks()
        model.refit()
        test = DeseqStats(model, np.eye(design.shape[1])[-1], independent_filter=False, **settings)
        test.summary()
    table = test.results_df
    estimates = Estimates.wald(table["log2FoldChange"].to_numpy(), table["lfcSE"].to_numpy())
    estimates = estimates.without(table["pvalue"].isna().to_numpy(), "has an outlying count")
    return estimates.without(table["baseMean"].to_numpy() == 0, TOO_FEW).among(varying, CONSTANT)
