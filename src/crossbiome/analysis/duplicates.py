"""Near-duplicate samples of a study, made one subject so that no split separates them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crossbiome.data.errors import counted
from crossbiome.data.study import Study
from crossbiome.stats.duplicates import near_duplicates

_PLACES_NAMED = 4


def link_duplicates(study: Study) -> Study:
    """Give near-duplicates, and all other samples of their subjects, one subject code."""
    return link_pairs(study, find_pairs(study))


def find_pairs(study: Study) -> pd.DataFrame:
    """The study's `near_duplicates`, in its finest values or its own. Labels play no part."""
    found = [
        near_duplicates(view.values, abundances=view.units.is_abundance, groups=study.cohort)
        for view in (study.dataset.finest, study.dataset)
        if view is not None
    ]
    return pd.concat(found, ignore_index=True).drop_duplicates(["first", "second"])


def link_pairs(study: Study, pairs: pd.DataFrame) -> Study:
    """Join the subjects of these pairs, with a warning unless they were one already."""
    ends = pairs[["first", "second"]].to_numpy()
    ends = ends[study.subject[ends[:, 0]] != study.subject[ends[:, 1]]]
    if not len(ends):
        return study
    size = study.subject.max() + 1
    links = sparse.coo_array((np.ones(len(ends)), study.subject[ends].T), shape=(size, size))
    _, joined = connected_components(links, directed=False)
    dataset = study.dataset.noting(_warning(study, ends), warning=True)
    return replace(study, dataset=dataset, subject=joined[study.subject].astype(np.intp))


def _warning(study: Study, ends: np.ndarray) -> str:
    first, second = min(sorted(pair) for pair in study.dataset.samples.to_numpy()[ends].tolist())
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
    text += f"{', such as' if len(ends) > 1 else ':'} {first!r} and {second!r}."
    disagree = int((np.ptp(study.y[ends], axis=1) > 0).sum())
    if disagree:
        text += f" The outcome differs within {counted(disagree, 'pair')}: check for a mix-up."
    return (
        f"{text} Each pair counts as one subject, so no model is tested on a copy of a sample "
        "that it was trained on. 'crossbiome inspect' lists them."
    )
