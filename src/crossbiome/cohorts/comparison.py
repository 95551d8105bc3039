"""What the outcome is compared with, and whether its effect can be told from the other terms'."""

import numpy as np
import pandas as pd

from crossbiome.cohorts.samples import group_names, outcome_values
from crossbiome.data.columns import CONTROL_NAMES, fold, tally
from crossbiome.data.journal import Note
from crossbiome.data.study import Study
from crossbiome.errors import InputError, choose
from crossbiome.stats.regression.design import build_design
from crossbiome.stats.regression.linear import orthonormal

_NEARLY_CONFOUNDED = 0.9


def reference_class(study: Study, chosen: str | None) -> tuple[str, list[Note]]:
    """The class that the others are compared with: as chosen, or the control, or the largest."""
    classes = group_names(study)
    if chosen is not None:
        chosen = choose(chosen, classes, "--reference class")
    if len(classes) == 2:
        if chosen == classes[1]:
            raise InputError(
                f"--reference makes {chosen!r} the control, but it is the case. Give --control "
                f"{chosen!r} in place of it."
            )
        return classes[0], []
    labels = pd.Series(outcome_values(study))
    present = labels.value_counts().sort_index()
    evident = [name for name in present.index if fold(name) in CONTROL_NAMES]
    if chosen is not None or len(evident) == 1:
        return chosen or evident[0], []
    text = (
        f"The outcome holds {tally(labels)}, and none is plainly the control. The others are "
        f"compared with the largest, {present.idxmax()!r}; choose another with --reference."
    )
    return present.idxmax(), [Note(text, warning=True)]


def require_separable(study: Study, terms: pd.DataFrame, outcome: str) -> None:
    """Refuse an outcome that is constant, or that follows from the other ``terms``."""
    design = build_design(terms, allow_collinear=True)
    tested = design.positions(outcome)
    if not tested:
        reasons = pd.Series(study.dataset.left_out, dtype=object)
        raise InputError(
            f"{outcome!r} is the same in all samples that are left."
            + (f" The others were left out because {tally(reasons)}." if len(reasons) else "")
        )
    others = orthonormal(np.delete(design.matrix, tested, axis=1))[0]
    if orthonormal(design.matrix)[0].shape[1] == others.shape[1]:
        build_design(terms)  # raises, and names the terms


def confounding_notes(design: np.ndarray, term: str, cohort: str) -> list[Note]:
    """A warning if a cohort's other columns nearly explain the last one, which is ``term``."""
    tested = design[:, -1] - design[:, -1].mean()
    explained = np.sum((tested @ orthonormal(design[:, :-1])[0]) ** 2) / (tested @ tested)
    if explained <= _NEARLY_CONFOUNDED:
        return []
    text = (
        f"In cohort {cohort!r} the other terms explain {explained:.0%} of {term}, so its effect "
        "can hardly be told from theirs."
    )
    return [Note(text, warning=True)]
