"""Near-duplicate samples of a study, made one subject so that no split separates them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crossbiome.data.dataset import Dataset
from crossbiome.data.study import Study
from crossbiome.data.units import Matrix, Units, dense
from crossbiome.errors import choose, counted
from crossbiome.preprocess.complete import complete
from crossbiome.stats.duplicates import close_pairs

_PLACES_NAMED = 4
_RULES = ("copies", "replicates", "none")


def link_duplicates(study: Study, rule: str | None = None) -> Study:
    """Give near-duplicates, and all other samples of their subjects, one subject code."""
    return link_pairs(study, find_pairs(study, rule))


def find_pairs(study: Study, rule: str | None = None) -> pd.DataFrame:
    """The study's `close_pairs`, in its finest values or its own. Labels play no part.

    The column ``linked`` says which are one subject under this ``--duplicates`` rule.
    """
    rule = choose(rule or "copies", _RULES, "--duplicates")
    found = [
        close_pairs(_comparable(view), abundances=view.units.is_abundance, groups=study.cohort)
        for view in (study.dataset.finest, study.dataset)
        if view is not None
    ]
    pairs = pd.concat(found, ignore_index=True).drop_duplicates(["first", "second"])
    return pairs.assign(linked=pairs["copy"] if rule == "copies" else rule == "replicates")


def _comparable(dataset: Dataset) -> Matrix:
    """Concentrations as logs. What is missing stays so, since stand-ins would agree."""
    if dataset.units is not Units.CONCENTRATIONS:
        return dataset.values
    values = dense(dataset.values)
    return np.where(np.isnan(values), np.nan, complete(values, dataset.units))


def link_pairs(study: Study, pairs: pd.DataFrame) -> Study:
    """Join the subjects of the linked pairs, and tell of all pairs that were not one already."""
    pairs = pairs[study.subject[pairs["first"]] != study.subject[pairs["second"]]]
    ends = pairs[["first", "second"]].to_numpy()
    if len(separate := ends[~pairs["linked"]]):
        study = replace(study, dataset=study.dataset.noting(_separate(study, separate)))
    ends = ends[pairs["linked"]]
    if not len(ends):
        return study
    size = study.subject.max() + 1
    links = sparse.coo_array((np.ones(len(ends)), study.subject[ends].T), shape=(size, size))
    _, joined = connected_components(links, directed=False)
    dataset = study.dataset.noting(_warning(study, ends), warning=True)
    return replace(study, dataset=dataset, subject=joined[study.subject].astype(np.intp))


def _example(study: Study, ends: np.ndarray) -> str:
    first, second = min(sorted(pair) for pair in study.dataset.samples.to_numpy()[ends].tolist())
    return f"{', such as' if len(ends) > 1 else ':'} {first!r} and {second!r}."


def _separate(study: Study, ends: np.ndarray) -> str:
    return (
        f"Taken for replicates, and kept separate, are {counted(len(ends), 'pair')} of very "
        f"similar samples{_example(study, ends)} If each is one specimen measured again, name it "
        "with --subject, or give --duplicates replicates."
    )


def _warning(study: Study, ends: np.ndarray) -> str:
    text = f"Found {counted(len(ends), 'pair')} of duplicate or near-duplicate samples"
    if len(study.cohorts) > 1:
        places = pd.Series(
            f"within {a}" if a == b else f"between {a} and {b}"
            for a, b in np.sort(study.cohort[ends], axis=1)
        )
        counts = places.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        named = [f"{count:,} {place}" for place, count in counts.head(_PLACES_NAMED).items()]
        if len(counts) > _PLACES_NAMED:
            named.append(f"{counts.iloc[_PLACES_NAMED:].sum():,} elsewhere")
        text += f" ({'; '.join(named)})"
    text += _example(study, ends)
    disagree = int((np.ptp(study.y[ends], axis=1) > 0).sum())
    if disagree:
        text += f" The outcome differs within {counted(disagree, 'pair')}: check for a mix-up."
    return (
        f"{text} Each pair counts as one subject, so no model is tested on a copy of a sample "
        "that it was trained on. 'crossbiome inspect' lists them; --duplicates none keeps them "
        "separate."
    )
