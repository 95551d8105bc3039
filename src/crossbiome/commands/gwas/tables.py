"""From a scan's totals to its tables: the hits, their loci and refits, and its calibration."""

import numpy as np
import pandas as pd

from crossbiome.commands.gwas.dosages import centre
from crossbiome.commands.gwas.null_models import NullModels, scaled_design
from crossbiome.commands.gwas.options import GwasOptions
from crossbiome.commands.gwas.scan import Scan, ScanTotals
from crossbiome.commands.gwas.summary_statistics import file_names
from crossbiome.execution.threads import thread_map
from crossbiome.genetics.p_values import deviate, log10_p, two_sided_p
from crossbiome.stats.regression.linear import t_interval
from crossbiome.stats.regression.ordinal import fit_ordinal

MOST_REFITS = 5000
NOT_REFITTED = "not refitted"
_REFITS_A_TASK = 16
_CELLS_A_BLOCK = 1 << 21
_VARIANT_COLUMNS = ["variant", "chrom", "pos", "effect_allele", "other_allele", "eaf", "n"]
PAIR_COLUMNS = [*_VARIANT_COLUMNS, "feature", "effect", "se", "p", "z"]
ANY_FEATURE = ""
_FEATURES_DRAWN = 3
_LEAST_FOR_LAMBDA = 1000


def clump(hits: pd.DataFrame, scan: Scan, r2: float, kilobases: float) -> pd.DataFrame:
    """Add ``locus`` and ``lead`` to hits that are sorted from the strongest on.

    For one feature, the strongest free hit leads a locus, and takes the free hits near it that it
    is correlated with. Correlations are net of the covariates, since ancestry links all variants.
    """
    positions = hits["pos"].to_numpy()

    def leads_of(rows: np.ndarray) -> np.ndarray:
        leads = np.full(len(rows), -1)
        for place, row in enumerate(rows):
            if leads[place] < 0:
                near = (leads < 0) & (np.abs(positions[rows] - positions[row]) <= 1000 * kilobases)
                if near.sum() > 1:
                    near[near] = _squared_correlations(hits.iloc[rows[near]], scan) >= r2 - 1e-5
                leads[near] = leads[place] = row
        return leads

    groups = list(hits.groupby(["feature", "chrom"]).indices.values())
    leads = np.zeros(len(hits), int)
    for rows, found in zip(groups, thread_map(leads_of, groups), strict=True):
        leads[rows] = found
    return hits.assign(
        locus=pd.factorize(leads, sort=True)[0] + 1, lead=leads == np.arange(len(hits))
    )


def _dosages(variants: pd.DataFrame, scan: Scan) -> np.ndarray:
    """Centred, for variants in any order."""
    order = np.argsort(variants["record"].to_numpy(), kind="stable")
    read = scan.genotypes.read(variants.iloc[order], scan.samples)
    return centre(read.dosages).values[np.argsort(order)]


def _squared_correlations(variants: pd.DataFrame, scan: Scan) -> np.ndarray:
    """With the first."""
    basis, size = scan.basis.astype(np.float32), 1 + _CELLS_A_BLOCK // len(scan.samples)
    lead, products = None, []
    for start in range(0, len(variants), size):
        residuals = _dosages(variants.iloc[start : start + size], scan)
        residuals -= residuals @ basis @ basis.T
        residuals /= np.linalg.norm(residuals, axis=1, keepdims=True)
        lead = residuals[0] if lead is None else lead
        products.append(residuals @ lead)
    return np.square(np.concatenate(products))


def refit(hits: pd.DataFrame, scan: Scan, models: NullModels) -> pd.DataFrame:
    """Replace ``effect`` and ``se`` by those of the ordinal model with the variant in it.

    Leads come first where there are too many. A hit that has no refit keeps the scan's estimate.
    """
    design = scaled_design(scan.basis)
    chosen = np.argsort(~hits["lead"].to_numpy(), kind="stable")[:MOST_REFITS]

    def fit_some(rows: np.ndarray) -> list[tuple[float, float, float, str]]:
        fitted, some = [], hits.iloc[rows]
        for feature, dosages in zip(some["feature"], _dosages(some, scan), strict=True):
            null = models.fits[feature]
            full = fit_ordinal(models.codes[feature], np.vstack([design.T, dosages]).T, null)
            gain = 2 * max(full.log_likelihood - null.log_likelihood, 0)
            failure = full.status if not full.converged or full.diverging[-1] else ""
            se = np.nan if failure else np.sqrt(full.covariance[-1, -1])
            fitted.append((full.coefficients[-1], se, float(two_sided_p(np.sqrt(gain))), failure))
        return fitted

    tasks = [chosen[s : s + _REFITS_A_TASK] for s in range(0, len(chosen), _REFITS_A_TASK)]
    rows = [
        row for task in thread_map(fit_some, tasks, description="Refitting hits") for row in task
    ]
    refits = pd.DataFrame(rows, chosen, ["effect", "se", "p_refit", "status"]).reindex(hits.index)
    status = refits["status"].astype(object).where(refits["status"].notna(), NOT_REFITTED)
    effect, se = (refits[name].astype(float).where(status == "") for name in ("effect", "se"))
    low, high = t_interval(effect.to_numpy(), se.to_numpy(), np.inf)
    return hits.assign(
        effect=effect.fillna(hits["effect"]),
        se=se.fillna(hits["se"]),
        odds_ratio=np.exp(effect),
        or_low=np.exp(low),
        or_high=np.exp(high),
        p_refit=refits["p_refit"].astype(float),
        status=status,
    )


def loci_table(hits: pd.DataFrame) -> pd.DataFrame:
    """Each locus's lead, with the number and the span of its hits."""
    spans = hits.groupby("locus")["pos"].agg(variants="size", start="min", end="max")
    leads = hits[hits["lead"]].drop(columns="lead").join(spans, on="locus")
    return leads[["locus", *leads.columns.drop("locus")]].reset_index(drop=True)


def scan_tables(
    scan: Scan, totals: ScanTotals, models: NullModels, options: GwasOptions
) -> dict[str, pd.DataFrame]:
    names = models.tested
    inflation = inflation_table(totals, names, options)
    divisors = inflation["divisor"].to_numpy()
    pairs = listed_pairs(totals, divisors, options.listed_p)
    hits = pairs[pairs["p"] <= options.threshold]
    hits = hits.assign(study_wide=hits["p"] <= options.threshold / len(names))
    hits = clump(hits, scan, options.clump_r2, options.clump_kb)
    skyline = skyline_table(totals, divisors, names, hits)
    hits = named(refit(hits, scan, models) if models.fits else hits, names)
    features = models.features
    if options.summary_statistics:
        files = features["feature"].map(dict(zip(names, file_names(names), strict=True)))
        features = features.assign(file=files.fillna(""))
    return {
        "hits": hits,
        "loci": loci_table(hits),
        "suggestive": named(pairs, names),
        "inflation": inflation,
        "features": features,
        "skyline": skyline,
        "quantiles": quantile_table(totals, divisors, pairs, options.listed_p),
    }


def inflation_table(totals: ScanTotals, features: np.ndarray, options: GwasOptions) -> pd.DataFrame:
    """Each feature's lambda, and the number that its z² are divided by."""
    inflation, divisors = totals.inflation, np.ones(len(features))
    if options.divides_by_lambda and totals.tested >= _LEAST_FOR_LAMBDA:
        # A smaller one would lift pairs into the list that the screen did not keep.
        least = (deviate(options.screen_p) / max(deviate(options.listed_p), 1e-9)) ** 2
        divisors = np.fmax(inflation, least)
    table = pd.DataFrame({"feature": features, "lambda": inflation, "divisor": divisors})
    return table.assign(variants=totals.histogram.sum(axis=1))


def listed_pairs(totals: ScanTotals, divisors: np.ndarray, most_p: float) -> pd.DataFrame:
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
    totals: ScanTotals, divisors: np.ndarray, features: np.ndarray, hits: pd.DataFrame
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
    totals: ScanTotals, divisors: np.ndarray, pairs: pd.DataFrame, most_p: float
) -> pd.DataFrame:
    """Expected and observed -log10 p of all tests: on a grid, and then at the listed pairs."""
    grid = np.linspace(0, min(deviate(most_p), 5.9), 60)
    ranks = np.unique(np.geomspace(1, max(len(pairs), 1), 300).astype(int))[::-1][: len(pairs)]
    exceeding = totals.exceeding(np.outer(np.sqrt(divisors), grid)).sum(axis=0)
    grid, exceeding = (part[exceeding >= len(pairs) + 1] for part in (grid, exceeding))
    z, tests = np.concatenate([grid, pairs["z"].to_numpy()[ranks - 1]]), np.r_[exceeding, ranks]
    expected = -np.log10(tests / (totals.histogram.sum() + 1))
    return pd.DataFrame({"expected": expected, "observed": log10_p(z), "tests": tests.round()})
