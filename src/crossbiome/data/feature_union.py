"""The one list of features that several cohorts' lists make."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import Note
from crossbiome.data.lineage import Lineage, lineage_text
from crossbiome.data.matching import (
    match_taxonomies,
    taxon_key,
)
from crossbiome.data.taxonomy import lineages_of, text_of
from crossbiome.errors import InputError, listing


def feature_union(
    parts: Mapping[str, Dataset], notes: list[Note]
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """All features, spelt as they first appear, and where each cohort's features are among them."""
    first, *others = parts
    known = parts[first].taxonomy
    targets = [np.arange(len(known))]
    for name in others:
        taxonomy = parts[name].taxonomy
        found = match_taxonomies(known, taxonomy, notes)
        new = taxonomy[found < 0]
        if (clash := new.index.intersection(known.index)).size:
            raise InputError(
                f"{listing(clash, 3)} of {name!r} are other taxa than the features of those names "
                "in the cohorts before it. Merge by taxon instead, with --level genus."
            )
        known = known.copy()
        for heading in taxonomy.columns.intersection(["lineage", "taxid", "synonyms"]):
            cells = np.array(text_of(known, heading), dtype=object)
            gaps = (found >= 0) & (cells[found] == "") if len(cells) else found >= 0
            cells[found[gaps]] = taxonomy[heading].to_numpy()[gaps]
            known[heading] = cells
        found[found < 0] = len(known) + np.arange(len(new))
        known = pd.concat([known, new.assign(lineage=_rehomed(new, known))]).fillna("")
        targets.append(found)
    return known, targets


def _rehomed(new: pd.DataFrame, known: pd.DataFrame) -> list[str]:
    """New lineages under the ancestors already known, so that a renamed phylum splits no genus."""
    homes: dict[tuple[int, str], set[Lineage]] = {}
    for ancestor in {a[:end] for a in set(lineages_of(known)) for end in range(1, len(a) + 1)}:
        if ancestor[-1] and ancestor[0]:
            homes.setdefault((len(ancestor), taxon_key(ancestor)), set()).add(ancestor)

    def rehome(lineage: Lineage) -> str:
        for end in range(len(lineage) - 1, 0, -1):
            found = homes.get((end, taxon_key(lineage[:end])), ()) if lineage[end - 1] else ()
            if len(found) == 1 and (home := next(iter(found)))[0] == lineage[0]:
                return lineage_text(home + lineage[end:])
        return lineage_text(lineage)

    lineages = lineages_of(new)
    texts = {lineage: rehome(lineage) for lineage in set(lineages)}
    return [texts[lineage] for lineage in lineages]
