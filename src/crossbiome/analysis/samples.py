"""The samples of a study, arranged for analyses by cohort and pooled."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Note
from crossbiome.data.errors import InputError, counted
from crossbiome.data.study import Study
from crossbiome.stats.groups import group_codes, in_main_cohort
from crossbiome.stats.meta import POOLED

# All distances are held in memory, 8n² bytes, and a test needs a copy: 10 GB at this limit.
_MOST_SAMPLES = 25_000


def in_id_order(study: Study, command: str) -> Study:
    """The study sorted by sample id, so that permutations do not depend on the order of rows."""
    n = len(study.y)
    if not 3 <= n <= _MOST_SAMPLES:
        raise InputError(
            f"{command} takes 3 to {_MOST_SAMPLES:,} samples, and has {n:,} here. "
            "Choose others with --where."
        )
    ordered = study.take(study.dataset.samples.argsort())
    return replace(ordered, subject=group_codes(ordered.subject))


def leave_out(study: Study, unwanted: np.ndarray, reason: str) -> Study:
    kept = study.take(np.flatnonzero(~unwanted))
    return replace(kept, dataset=study.dataset.without(unwanted, reason))


def scopes(study: Study) -> dict[str, np.ndarray]:
    """The rows of all samples and, where there are several cohorts, of each."""
    cohorts = study.cohorts if len(study.cohorts) > 1 else []
    by_cohort = {name: np.flatnonzero(study.cohort == name) for name in cohorts}
    return {POOLED: np.arange(len(study.y))} | by_cohort


def independent_cohorts(study: Study) -> dict[str, np.ndarray]:
    """Each cohort's rows for a meta-analysis, in which a subject may count only once."""
    main = in_main_cohort(study.subject, study.cohort)
    return {name: np.flatnonzero(main & (study.cohort == name)) for name in study.cohorts}


def shared_subject_notes(study: Study) -> list[Note]:
    elsewhere = ~in_main_cohort(study.subject, study.cohort)
    if not elsewhere.any():
        return []
    subjects = counted(len(set(study.subject[elsewhere])), "subject")
    text = (
        f"Cohorts share {subjects}. In the meta-analysis each counts only in the cohort that has "
        f"most of its samples, which sets aside {counted(int(elsewhere.sum()), 'sample')}. If "
        "cohorts merely reuse the same ids, make the ids unique."
    )
    return [Note(text, warning=True)]


def group_names(study: Study) -> list[str]:
    """The outcome's classes in the order of their codes; none for a numeric or absent outcome."""
    if study.outcome is None:
        return []
    if study.outcome.kind == "binary":
        return [" or ".join(study.outcome.control), " or ".join(study.outcome.case)]
    return list(study.outcome.classes)


def outcome_values(study: Study) -> np.ndarray:
    """Each sample's class name, or else its number."""
    names = np.array(group_names(study), dtype=object)
    return names[study.y.astype(int)] if len(names) else study.y


def check_permutations(permutations: int) -> None:
    if not 1 <= permutations <= 10_000_000:
        raise InputError(f"--permutations must lie between 1 and 10,000,000, not {permutations}.")


def describe_pooling(estimator: str, interval: str) -> str:
    names = {"reml": "REML", "dl": "DerSimonian-Laird"}
    return f"with random effects ({names[estimator]}; {interval.title()} intervals)"


def sample_columns(study: Study) -> pd.DataFrame:
    """How a table with one row a sample begins."""
    table = pd.DataFrame({"sample_id": study.dataset.samples, "cohort": study.cohort})
    return table if study.outcome is None else table.assign(outcome=outcome_values(study))
