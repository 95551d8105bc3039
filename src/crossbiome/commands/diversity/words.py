"""A diversity analysis in words."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from crossbiome.cohorts.samples import describe_pooling
from crossbiome.commands.diversity.options import DiversityOptions
from crossbiome.data.study import Study
from crossbiome.errors import counted
from crossbiome.stats.ecology.distances import DISTANCES
from crossbiome.stats.meta import POOLED

if TYPE_CHECKING:
    from crossbiome.commands.diversity.model import DiversityModel

LINEAR, STANDARDISED = "linear", "smd"


def headline_effects(effects: pd.DataFrame) -> pd.DataFrame:
    """The standardised rows, adjusted if there are covariates."""
    adjusted = effects["adjusted"] == effects["adjusted"].any()
    return effects[adjusted & (effects["method"] == STANDARDISED)]


def summarise(tables: dict[str, pd.DataFrame], study: Study, model: DiversityModel) -> str:
    sentences = [
        *_shannon(tables["alpha_effects"], model),
        *_communities(tables["permanova"], tables["dispersion"], model),
    ]
    if model.outcome is None:
        scope = f"{counted(len(study.y), 'sample')} in {counted(len(study.cohorts), 'cohort')}"
        sentences.insert(0, f"Diversity was measured for {scope}, without an outcome.")
    return " ".join(sentences) or f"These samples are too few to test {model.outcome}."


def _shannon(effects: pd.DataFrame, model: DiversityModel) -> list[str]:
    rows = headline_effects(effects)
    rows = rows[(rows["feature"] == "shannon") & (rows["cohort"] == POOLED)]
    contrasts = [f"in {name} against {model.classes[0]}" for name in model.classes[1:]]
    return [
        f"The difference in Shannon diversity is {row.effect:+.2g} standard deviations {contrast}"
        f"{', adjusted for the covariates' if row.adjusted else ''} (95% interval {row.ci_low:.2g} "
        f"to {row.ci_high:.2g}; p = {row.p:.2g}; {counted(int(row.cohorts), 'cohort')})."
        for row, contrast in zip(
            rows.itertuples(), contrasts or [f"for each unit of {model.outcome}"], strict=False
        )
        if not row.status
    ][:3]


def _communities(
    permanova: pd.DataFrame, dispersion: pd.DataFrame, model: DiversityModel
) -> list[str]:
    tested = permanova[(permanova["cohort"] == POOLED) & permanova["p"].notna()]
    if tested.empty:
        return []
    metric = tested["distance"].iloc[0]
    tested = tested[tested["distance"] == metric]
    if model.outcome is not None:
        tested = tested[tested["term"].isin([model.outcome, model.cohort])].iloc[::-1]
    shares = [f"{row.r2:.2%} to {row.term} (p = {row.p:.2g})" for row in tested.itertuples()]
    opening = f"Of the variation in {DISTANCES[metric]} distances, PERMANOVA assigns"
    sentences = [f"{opening} {' and '.join(shares)}."] if shares else []
    scatter = dispersion[(dispersion["cohort"] == POOLED) & (dispersion["distance"] == metric)]
    if (scatter["p"] <= 0.05).any():
        sentences.append(
            f"The groups also differ in dispersion (p = {scatter['p'].iloc[0]:.2g}), which "
            "PERMANOVA can take for a shift."
        )
    return sentences


def describe_methods(study: Study, model: DiversityModel, options: DiversityOptions) -> str:
    sentences = []
    if (reads := options.rarefy) is not None:
        sentences.append(f"Samples were rarefied once to {reads:,} reads, without replacement.")
    if model.outcome is not None:
        sentences.append(
            f"In each cohort, {'the logarithms of ' if options.log_alpha else ''}the alpha "
            f"diversity indices, and the principal coordinates, were regressed on {model.outcome}"
            f"{' with a random intercept for the subject' if study.has_repeats else ''}."
        )
        if model.cohort is not None:
            pooling = describe_pooling(options)
            sentences.append(f"Coefficients and standardised differences were pooled {pooling}.")
    if len(model.terms.columns):
        sentences.append(
            f"{', '.join(DISTANCES[metric] for metric in options.distance)} distances were tested "
            f"by {'marginal' if options.marginal else 'sequential'} PERMANOVA on "
            f"{' + '.join(model.terms.columns)}, with {options.permutations:,} permutations"
            f"{' within cohorts (across them for the cohort itself)' if model.cohort else ''}."
        )
        if study.has_repeats:
            sentences.append(
                "Whole subjects were permuted, except for terms that change within subjects, "
                "which were permuted there."
            )
    return " ".join([*sentences, "q-values are Benjamini and Hochberg's."])
