"""A correlation analysis in words."""

import pandas as pd

from crossbiome.cohorts.rows import describe_support
from crossbiome.cohorts.samples import describe_pooling, group_names
from crossbiome.commands.correlate.background import Background
from crossbiome.commands.correlate.options import CorrelateOptions
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import Note
from crossbiome.data.study import Study
from crossbiome.data.taxonomy import short_name
from crossbiome.data.units import Units
from crossbiome.errors import counted
from crossbiome.preprocess.complete import LOGS, missing_notes
from crossbiome.stats.meta import POOLED

OVERALL = "overall"


def strongest_links(results: pd.DataFrame, fdr: float, most: int) -> pd.DataFrame:
    """The significant pooled rows over all samples, strongest first, with short names."""
    links = results[results["q"] <= fdr]
    links = links[(links["cohort"] == POOLED) & (links["group"] == OVERALL)]
    top = links.loc[links["effect"].astype(float).abs().nlargest(most).index]
    return top.assign(feature=top["feature"].map(short_name), term=top["term"].map(short_name))


def net_of(study: Study, background: Background) -> str:
    """Such as ``, net of cohort and diagnosis``; empty where nothing was removed."""
    names = ["cohort"] if len(study.cohorts) > 1 or study.design.block else []
    names += [] if study.outcome is None else [study.outcome.column]
    names += ["sequencing depth"] if background.depths.size else []
    return f", net of {' and '.join(names)}" if names else ""


def summarise(pooled: pd.DataFrame, tables: dict[str, pd.DataFrame], net: str, fdr: float) -> str:
    overall, community = pooled[pooled["group"] == OVERALL], tables["community"]
    linked = overall[overall["q"] <= fdr]
    sentences = [
        f"Of {counted(overall['q'].count(), 'pair')} of features tested, {len(linked):,} "
        f"{'is' if len(linked) == 1 else 'are'} correlated at q ≤ {fdr:g}{net}."
    ]
    if "single_cohort" in tables:
        apart = int((tables["single_cohort"]["group"] == OVERALL).sum())
        sentences.append(describe_support(overall, overall["q"] <= fdr, "pair", apart))
    for top in strongest_links(linked, fdr, 1).itertuples():
        sentences.append(f"The strongest is {top.feature} with {top.term} (rho {top.effect:.2f}).")
    whole = community[(community["cohort"] == POOLED) & (community["method"] == "dcor")].iloc[0]
    if not whole["status"]:
        sentences.append(
            f"As wholes, the tables have a distance correlation of {whole['statistic']:.2f} "
            f"({whole['by_chance']:.2f} by chance; p = {whole['p']:.2g})."
        )
    return " ".join(filter(None, sentences))


def value_notes(first: Dataset, second: Dataset) -> list[Note]:
    """What was done about concentrations and missing values."""
    remedy = (
        "Each pair is correlated in the samples that have both. To compare the tables as wholes, "
        "a missing value is taken as its feature's median."
    )
    notes = []
    for name, dataset in (("First", first), ("Second", second)):
        texts = [note.text for note in missing_notes(dataset, remedy)]
        if dataset.units is Units.CONCENTRATIONS:
            texts.append(f"Pairs use the concentrations as given, and the whole table {LOGS}.")
        notes += [Note(f"{name} table: {text}") for text in texts]
    return notes


def describe_methods(study: Study, background: Background, options: CorrelateOptions) -> str:
    where = ", overall and in each class" if group_names(study) else ""
    sentences = [
        f"Features present in at least {options.min_prevalence:.0%} of the samples were "
        f"correlated by Spearman's method{where}, with p-values corrected for the skewness that "
        "ties cause."
    ]
    if net := net_of(study, background):
        numbers = background.outcome.size or background.depths.size
        slopes = ", and freed there of each number's slope" if numbers else ""
        sentences.append(f"Ranks were taken within strata{slopes}, so links are{net[1:]}.")
    if len(study.cohorts) > 1:
        sentences.append(f"Each cohort's Fisher z was pooled {describe_pooling(options)}.")
    within = " within such strata, after centring each" if net else ""
    sentences.append(
        f"Distance correlation and co-inertia (RV) were tested by {options.permutations:,} "
        f"permutations{within}."
    )
    if study.has_repeats:
        sentences.append(
            "A subject's samples shared one unit of weight in the correlations, and only its "
            "first sample entered the permutation tests."
        )
    return " ".join([*sentences, "q-values are Benjamini and Hochberg's."])
