"""Which people a scan uses, and what it adjusts for."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crossbiome.commands.gwas.filters import centre
from crossbiome.data.columns import column
from crossbiome.data.journal import Note, noted
from crossbiome.data.study import Study
from crossbiome.errors import InputError, counted, listing
from crossbiome.io.genotypes import Genotypes
from crossbiome.io.genotypes.samples import find_people
from crossbiome.stats.regression.design import build_design
from crossbiome.stats.regression.linear import orthonormal

NO_GENOTYPES, REPEATED = "has no genotypes", "another sample of the same person is used"
RELATED = "a close relative is used"

_LEAST_PEOPLE = 20
_REMEDIES = {
    NO_GENOTYPES: "check their ids, or give --genotype-id",
    REPEATED: "a scan takes one sample a person",
    RELATED: "--relatives keep uses them, though p can then be too small",
}


@dataclass(frozen=True, eq=False)
class People:
    """One sample of each person; ``rows`` are theirs in the genotypes, in increasing order."""

    study: Study
    rows: np.ndarray

    def without(self, unwanted: np.ndarray, reason: str) -> "People":
        kept = np.flatnonzero(~unwanted)
        dataset = self.study.dataset.without(unwanted, reason)
        return People(replace(self.study.take(kept), dataset=dataset), self.rows[kept])


def genotyped_people(study: Study, genotypes: Genotypes, id_column: str | None) -> People:
    """Of a person's several samples, the first in the order of ids is kept."""
    study = study.take(study.dataset.samples.argsort())
    metadata = study.dataset.metadata
    ids = metadata.index if id_column is None else column(metadata, id_column, "--genotype-id")
    rows = _rows_of(pd.Series(ids), genotypes)
    if (rows >= 0).sum() < min(_LEAST_PEOPLE, len(rows)):
        raise InputError(_unmatched(metadata, pd.Series(ids), rows, genotypes))
    notes = _matching_notes(metadata.index, ids.to_numpy(), rows, genotypes)
    study = replace(study, dataset=replace(study.dataset, notes=(*study.dataset.notes, *notes)))
    people = People(study, rows).without(rows < 0, NO_GENOTYPES)
    repeated = pd.Series(people.rows).duplicated() | pd.Series(people.study.subject).duplicated()
    people = people.without(repeated.to_numpy(), REPEATED)
    order = np.argsort(people.rows)
    return People(people.study.take(order), people.rows[order])


def _rows_of(ids: pd.Series, genotypes: Genotypes) -> np.ndarray:
    return find_people(ids.fillna("").tolist(), genotypes.samples)


def _matching_notes(
    samples: pd.Index, ids: np.ndarray, rows: np.ndarray, genotypes: Genotypes
) -> list[Note]:
    texts, theirs = [], genotypes.samples["id"].to_numpy()[rows]
    if len(lacking := samples[rows < 0]):
        some = listing(lacking, 3)
        texts.append(f"Left out for lack of genotypes: {counted(len(lacking), 'sample')} ({some}).")
    if len(respelt := np.flatnonzero((rows >= 0) & (ids != theirs))):
        texts.append(
            f"The genotypes spell {counted(len(respelt), 'id')} differently: "
            f"{ids[respelt[0]]!r} is taken to be {theirs[respelt[0]]!r}."
        )
    return [noted(text, warning=True) for text in texts]


def _unmatched(
    metadata: pd.DataFrame, ids: pd.Series, rows: np.ndarray, genotypes: Genotypes
) -> str:
    known = set(genotypes.samples["id"])
    fitting = [name for name in metadata if len(known & set(metadata[name])) > (rows >= 0).sum()]
    best = max(fitting, key=lambda name: len(known & set(metadata[name])), default=None)
    remedy = (
        "Name the metadata column that holds the genotypes' ids with --genotype-id."
        if best is None
        else f"The column {best!r} holds such ids: give --genotype-id {best}."
    )
    return (
        f"Only {int((rows >= 0).sum()):,} of the sample ids ({listing(ids, 3)}) are in "
        f"{genotypes.inputs[0]} ({listing(genotypes.samples['id'], 3)}). {remedy}"
    )


def rows_elsewhere(people: People, genotypes: Genotypes, other: Genotypes) -> np.ndarray:
    """The people's rows in a second set of genotypes."""
    ids = genotypes.samples["id"].to_numpy()[people.rows]
    rows = find_people(ids.tolist(), other.samples)
    if (rows < 0).any():
        raise InputError(
            f"--structure: {other.inputs[0]} lacks {listing(ids[rows < 0], 3)}. It must hold "
            "everybody who is scanned."
        )
    return rows


def conditioning_dosages(genotypes: Genotypes, rows: np.ndarray, names: list[str]) -> np.ndarray:
    """People x variants."""
    if not names:
        return np.empty((len(rows), 0))
    variants = genotypes.find(names)
    if absent := [name for name in names if name not in set(variants["variant"])]:
        raise InputError(f"--condition: no variant of the genotypes has the id {listing(absent)}.")
    places = variants.drop_duplicates(["variant", "chrom", "pos"])["variant"]
    if len(shared := places[places.duplicated()].unique()):
        raise InputError(
            f"--condition: variants at several places have the id {listing(shared)}. Give them ids "
            "of their own, with plink2 --set-all-var-ids."
        )
    dosages = centre(genotypes.read(variants, rows).dosages)
    if len(constant := set(names).difference(variants["variant"][dosages.squares > 1e-6])):
        raise InputError(f"--condition: {listing(sorted(constant))} is the same in all the people.")
    return dosages.values.T.astype(float)


def covariate_notes(study: Study) -> list[Note]:
    """How each covariate was read, since dates and codes can be taken in two ways."""
    kinds: dict[str, list[str]] = {}
    for name, values in study.covariates.items():
        kind = "numbers" if values.dtype == float else counted(values.nunique(), "label")
        kinds.setdefault(kind if values.nunique() > 1 else "constant", []).append(name)
    text = "; ".join(f"{listing(names)} ({kind})" for kind, names in kinds.items())
    return [Note(f"Covariates: {text}.")] if kinds else []


def covariate_basis(study: Study, *more: np.ndarray) -> np.ndarray:
    """Orthonormal, centred columns that span the covariates, the cohorts, and ``more``."""
    frame = study.covariates.reset_index(drop=True)
    frame[" cohort"] = study.cohort
    people = len(frame)
    if wide := [
        n for n, v in frame.items() if v.dtype != float and v.nunique() > max(2, people / 2)
    ]:
        raise InputError(
            f"The covariate {wide[0].strip()!r} is text, and differs for most people. If it holds "
            "numbers, correct its other cells; if dates, give them as days or as months; if ids, "
            "leave it out."
        )
    columns = np.hstack([build_design(frame, allow_collinear=True).matrix[:, 1:], *more])
    basis = orthonormal(columns - columns.mean(axis=0))[0] if columns.size else columns
    if people < _LEAST_PEOPLE:
        raise InputError(
            f"A scan needs {_LEAST_PEOPLE} people, and only {people} can be used.{_losses(study)}"
        )
    if people < (needed := 2 * basis.shape[1] + 10):
        raise InputError(
            f"A scan with {counted(basis.shape[1], 'covariate column')} needs {needed:,} people, "
            f"and only {people:,} can be used. Use fewer --covariates or --components."
            + _losses(study)
        )
    return basis


def _losses(study: Study) -> str:
    """Each reason for which samples were left out, with their number and the remedy."""
    remedies = _REMEDIES | {
        f"{name} is missing": f"fill it in, or do not adjust for {name}"
        for name in study.covariates
    }
    causes = [
        f"{counted(count, 'sample')}: {reason}"
        + (f" ({remedies[reason]})" if reason in remedies else "")
        for reason, count in Counter(study.dataset.left_out.values()).most_common()
    ]
    return f" Left out were {'; '.join(causes)}." if causes else ""
