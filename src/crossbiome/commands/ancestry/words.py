"""What an ancestry result says in words."""

import numpy as np
import pandas as pd

from crossbiome.commands.ancestry.cross_validation import FOLDS
from crossbiome.commands.ancestry.fitting import MOST_ROUNDS, Fit
from crossbiome.commands.ancestry.settings import Settings
from crossbiome.data.journal import Note
from crossbiome.errors import counted, listing

PROJECTION_METHODS = (
    "Each sample's ancestry proportions maximise the admixture likelihood at the allele "
    "frequencies of an earlier fit. Its principal component scores use that fit's loadings."
)


def summarise(proportions: pd.DataFrame, variants: int, origin: str) -> str:
    """``origin`` says where K came from."""
    people, k = proportions.shape
    head = (
        f"K = {k} ({origin}), from {counted(people, 'sample')} and {counted(variants, 'variant')}."
    )
    if k == 1:
        return f"{head} With one ancestry, the proportions are all 1 and adjust for nothing."
    means = ", ".join(f"{name} {share:.0%}" for name, share in proportions.mean().items())
    return f"{head} Mean proportions: {means}."


def fit_notes(fit: Fit, errors: pd.DataFrame | None) -> list[Note]:
    notes = []
    if not fit.converged:
        text = (
            f"The fit was still improving after {MOST_ROUNDS:,} rounds. A smaller --k may settle."
        )
        notes.append(Note(text, warning=True))
    if errors is not None and errors["error"].argmin() == len(errors) - 1:
        text = f"The error is least at the largest K tried, {errors['k'].max()}. Try larger ones."
        notes.append(Note(text, warning=True))
    return notes


def relatives_notes(related: np.ndarray, ids: np.ndarray) -> list[Note]:
    """``related`` is a mask of the ``ids`` that were projected."""
    text = (
        f"So that no close relatives or duplicates shape the ancestries, {related.sum():,} of "
        f"{len(ids):,} samples ({listing(ids[related], 3)}) were projected on a fit of the rest. "
        "--relatives keep fits everybody."
    )
    return [Note(text, warning=bool(related.mean() > 0.5))] if related.any() else []


def describe_methods(settings: Settings, folds: int) -> str:
    """``folds`` were fitted to choose K."""
    pruned = f", and were pruned at r² {settings.r2:g} against the last {settings.window} kept"
    chosen = (
        f" K has the least binomial deviance on hidden calls, in {folds} of {FOLDS} random folds."
    )
    apart = (
        " Of close relatives, by KING-robust kinship, one was fitted and the others were projected."
    )
    return (
        f"Variants were autosomal, with a minor allele frequency of at least {settings.maf:g}"
        f"{pruned if settings.r2 < 1 else ''}. Ancestry proportions maximise the likelihood of "
        f"ADMIXTURE's model, by alternating Newton steps from {counted(settings.starts, 'start')}."
        f"{chosen if folds else ''} Principal components are of the standardised calls, with "
        "missing ones at their mean and each sample's scores divided by its call rate."
        f"{apart if settings.relatives == 'project' else ''}"
    )
