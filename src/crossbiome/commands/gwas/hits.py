"""The pairs that pass the threshold: their loci, and their full refits."""

import numpy as np
import pandas as pd

from crossbiome.commands.gwas.filters import centre
from crossbiome.commands.gwas.null_models import NullModels, scaled_design
from crossbiome.commands.gwas.p_values import two_sided_p
from crossbiome.commands.gwas.scan import Scan
from crossbiome.execution.threads import thread_map
from crossbiome.stats.regression.linear import t_interval
from crossbiome.stats.regression.ordinal import fit_ordinal

MOST_REFITS = 5000
NOT_REFITTED = "not refitted"
_REFITS_A_TASK = 16
_CELLS_A_BLOCK = 1 << 21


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
    for rows, own in zip(groups, thread_map(leads_of, groups), strict=True):
        leads[rows] = own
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
    rows = [row for own in thread_map(fit_some, tasks, description="Refitting hits") for row in own]
    refits = pd.DataFrame(rows, chosen, ["effect", "se", "p_refit", "status"]).reindex(hits.index)
    status = refits["status"].astype(object).where(refits["status"].notna(), NOT_REFITTED)
    effect, se = (refits[name].astype(float).where(status == "") for name in ("effect", "se"))
    low, high = t_interval(effect.to_numpy(), se.to_numpy(), np.inf)
    return hits.assign(
        effect=effect.fillna(hits["effect"]), se=se.fillna(hits["se"]), odds_ratio=np.exp(effect),
        or_low=np.exp(low), or_high=np.exp(high), p_refit=refits["p_refit"].astype(float),
        status=status,
    )  # fmt: skip


def loci_table(hits: pd.DataFrame) -> pd.DataFrame:
    """Each locus's lead, with the number and the span of its hits."""
    spans = hits.groupby("locus")["pos"].agg(variants="size", start="min", end="max")
    leads = hits[hits["lead"]].drop(columns="lead").join(spans, on="locus")
    return leads[["locus", *leads.columns.drop("locus")]].reset_index(drop=True)
