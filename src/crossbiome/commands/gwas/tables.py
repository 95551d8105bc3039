"""From a scan's totals to the tables of its result."""

import numpy as np
import pandas as pd

from crossbiome.commands.gwas.hits import clump, loci_table, refit
from crossbiome.commands.gwas.null_models import NullModels
from crossbiome.commands.gwas.p_values import deviate, log10_p, two_sided_p
from crossbiome.commands.gwas.running import Totals
from crossbiome.commands.gwas.scan import Scan
from crossbiome.commands.gwas.settings import Settings
from crossbiome.commands.gwas.summary_statistics import file_names

PAIR_COLUMNS = [
    "variant", "chrom", "pos", "effect_allele", "other_allele", "eaf", "n", "feature", "effect",
    "se", "p", "z",
]  # fmt: skip
ANY_FEATURE = ""
_FEATURES_DRAWN = 3
_LEAST_FOR_LAMBDA = 1000


def scan_tables(
    scan: Scan, totals: Totals, models: NullModels, settings: Settings
) -> dict[str, pd.DataFrame]:
    names = models.tested
    inflation = inflation_table(totals, names, settings)
    divisors = inflation["divisor"].to_numpy()
    pairs = listed_pairs(totals, divisors, settings.listed_p)
    hits = pairs[pairs["p"] <= settings.threshold]
    hits = hits.assign(study_wide=hits["p"] <= settings.threshold / len(names))
    hits = clump(hits, scan, settings.clump_r2, settings.clump_kb)
    skyline = skyline_table(totals, divisors, names, hits)
    hits = named(refit(hits, scan, models) if models.fits else hits, names)
    features = models.features
    if settings.summary_statistics:
        files = features["feature"].map(dict(zip(names, file_names(names), strict=True)))
        features = features.assign(file=files.fillna(""))
    return {
        "hits": hits, "loci": loci_table(hits), "suggestive": named(pairs, names),
        "inflation": inflation, "features": features, "skyline": skyline,
        "quantiles": quantile_table(totals, divisors, pairs, settings.listed_p),
    }  # fmt: skip


def inflation_table(totals: Totals, features: np.ndarray, settings: Settings) -> pd.DataFrame:
    """Each feature's lambda, and the number that its z² are divided by."""
    inflation, divisors = totals.inflation, np.ones(len(features))
    if settings.corrects and totals.tested >= _LEAST_FOR_LAMBDA:
        # A smaller one would lift pairs into the list that the screen did not keep.
        least = (deviate(settings.screen_p) / max(deviate(settings.listed_p), 1e-9)) ** 2
        divisors = np.fmax(inflation, least)
    return pd.DataFrame({
        "feature": features, "lambda": inflation, "divisor": divisors,
        "variants": totals.histogram.sum(axis=1),
    })  # fmt: skip


def listed_pairs(totals: Totals, divisors: np.ndarray, most_p: float) -> pd.DataFrame:
    """The strongest first, after each z² is divided by its feature's divisor."""
    pairs = totals.pairs
    scale = np.sqrt(divisors[pairs["feature"].to_numpy()])
    pairs = pairs.assign(z=pairs["z"] / scale, se=pairs["se"] * scale)
    pairs["p"] = two_sided_p(pairs["z"].to_numpy())
    pairs = pairs[pairs["p"] <= most_p]
    return pairs.sort_values("z", key=lambda z: -z.abs(), kind="stable", ignore_index=True)


def named(pairs: pd.DataFrame, features: np.ndarray) -> pd.DataFrame:
    """As users see them: with the features' names, and without the variants' addresses."""
    rest = pairs.columns.drop([*PAIR_COLUMNS, "record", "allele"])
    names = pd.Series(features[pairs["feature"].to_numpy()], pairs.index, dtype=object)
    return pairs.assign(feature=names)[[*PAIR_COLUMNS, *rest]]


def skyline_table(
    totals: Totals, divisors: np.ndarray, features: np.ndarray, hits: pd.DataFrame
) -> pd.DataFrame:
    """The outline of Manhattan plots: of all features together, and of those with the best hits."""
    places, heights = totals.skyline
    heights = heights / np.sqrt(divisors)
    drawn = hits["feature"].unique()[:_FEATURES_DRAWN] if len(features) > 1 else []
    outlines = {ANY_FEATURE: heights.max(axis=1)} | {features[f]: heights[:, f] for f in drawn}
    frames = [
        places.assign(feature=name, log10_p=log10_p(z).round(2)) for name, z in outlines.items()
    ]
    return pd.concat(frames, ignore_index=True)


def quantile_table(
    totals: Totals, divisors: np.ndarray, pairs: pd.DataFrame, most_p: float
) -> pd.DataFrame:
    """Expected and observed -log10 p of all tests: on a grid, and then at the listed pairs."""
    grid = np.linspace(0, min(deviate(most_p), 5.9), 60)
    ranks = np.unique(np.geomspace(1, max(len(pairs), 1), 300).astype(int))[::-1][: len(pairs)]
    exceeding = totals.exceeding(np.outer(np.sqrt(divisors), grid)).sum(axis=0)
    grid, exceeding = (part[exceeding >= len(pairs) + 1] for part in (grid, exceeding))
    z, tests = np.concatenate([grid, pairs["z"].to_numpy()[ranks - 1]]), np.r_[exceeding, ranks]
    expected = -np.log10(tests / (totals.histogram.sum() + 1))
    return pd.DataFrame({"expected": expected, "observed": log10_p(z), "tests": tests.round()})
