"""Which people a scan uses, and what it adjusts for: covariates, relatives and ancestry."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crossbiome.commands.gwas.dosages import centre
from crossbiome.commands.gwas.options import GwasOptions
from crossbiome.data.columns import column
from crossbiome.data.journal import Note, noted
from crossbiome.data.study import Study
from crossbiome.errors import InputError, counted, listing
from crossbiome.genetics.components import component_names, principal_components
from crossbiome.genetics.kinship import SECOND_DEGREE, find_relatives
from crossbiome.genetics.markers import MarkerRules, find_markers
from crossbiome.io.genotypes import Genotypes
from crossbiome.io.genotypes.collection import spread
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
_RULES = MarkerRules(
    maf=0.05, max_missing=0.1, max_variants=10_000, further_alleles=True, monomorphic=True
)
_LEAST_MARKERS = 200
_PILOT, _MOST_CANDIDATES = 500, 200_000
_MOST_COMPONENTS = 10
_ABOVE_NOISE = 1.05
_SIBLINGS = 2**-2.5


@dataclass(frozen=True, eq=False)
class ScanPeople:
    """One sample of each person; ``rows`` are theirs in the genotypes, in increasing order."""

    study: Study
    rows: np.ndarray

    def without(self, unwanted: np.ndarray, reason: str) -> "ScanPeople":
        kept = np.flatnonzero(~unwanted)
        dataset = self.study.dataset.without(unwanted, reason)
        return ScanPeople(replace(self.study.take(kept), dataset=dataset), self.rows[kept])


def genotyped_people(study: Study, genotypes: Genotypes, id_column: str | None) -> ScanPeople:
    """Of a person's several samples, the first in the order of ids is kept."""
    study = study.take(study.dataset.samples.argsort())
    metadata = study.dataset.metadata
    ids = metadata.index if id_column is None else column(metadata, id_column, "--genotype-id")
    rows = _rows_of(pd.Series(ids), genotypes)
    if (rows >= 0).sum() < min(_LEAST_PEOPLE, len(rows)):
        raise InputError(_unmatched(metadata, pd.Series(ids), rows, genotypes))
    notes = _matching_notes(metadata.index, ids.to_numpy(), rows, genotypes)
    study = replace(study, dataset=replace(study.dataset, notes=(*study.dataset.notes, *notes)))
    people = ScanPeople(study, rows).without(rows < 0, NO_GENOTYPES)
    repeated = pd.Series(people.rows).duplicated() | pd.Series(people.study.subject).duplicated()
    people = people.without(repeated.to_numpy(), REPEATED)
    order = np.argsort(people.rows)
    return ScanPeople(people.study.take(order), people.rows[order])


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


def _rows_elsewhere(people: ScanPeople, genotypes: Genotypes, other: Genotypes) -> np.ndarray:
    """The people's rows in a second set of genotypes."""
    ids = genotypes.samples["id"].to_numpy()[people.rows]
    rows = find_people(ids.tolist(), other.samples)
    if (rows < 0).any():
        raise InputError(
            f"--structure: {other.inputs[0]} lacks {listing(ids[rows < 0], 3)}. It must hold "
            "everybody who is scanned."
        )
    return rows


def conditioning_dosages(
    genotypes: Genotypes, rows: np.ndarray, names: Sequence[str]
) -> np.ndarray:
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


@dataclass(frozen=True, eq=False)
class Structure:
    """What the genotypes show of the people. ``components`` is of those who are kept."""

    people: ScanPeople
    relatives: pd.DataFrame
    components: pd.DataFrame
    notes: list[Note]


def _marker_calls(genotypes: Genotypes, rows: np.ndarray) -> np.ndarray:
    """From all over the genome. A pilot shows how many records must be examined."""
    pilot = spread(0, genotypes.records - 1, _PILOT)
    unpruned = find_markers(genotypes, pilot, rows, replace(_RULES, r2=1))
    common = sum(len(block.variants) for block in unpruned)
    candidates = _RULES.max_variants * len(pilot) // (common + 1)
    records = spread(0, genotypes.records - 1, min(candidates, _MOST_CANDIDATES))
    return np.concatenate([block.calls for block in find_markers(genotypes, records, rows, _RULES)])


def find_structure(
    people: ScanPeople, genotypes: Genotypes, other: Genotypes | None, options: GwasOptions
) -> Structure:
    """Leave out close relatives, then find the principal components of those who remain.

    Both are found in the ``other`` genotypes, if there are any.
    """
    if other is None:
        calls = _marker_calls(genotypes, people.rows)
    else:
        calls = _marker_calls(other, _rows_elsewhere(people, genotypes, other))
    notes, samples = [], people.study.dataset.samples
    if len(calls) < _LEAST_MARKERS:
        if options.relatives == "drop" or options.components != 0:
            text = (
                f"Only {counted(len(calls), 'variant')} are common and independent, too few to "
                "find relatives or ancestry, so the tests allow for neither. Give --structure the "
                "genotypes of the whole genome."
            )
            notes.append(Note(text, warning=True))
        pairs = pd.DataFrame({"sample_id": [], "relative": []}, dtype=object).assign(kinship=0.0)
        return Structure(people, pairs, pd.DataFrame(index=samples), notes)

    pairs, surplus, least = find_relatives(calls, samples.to_numpy(), commonest=False)
    if least > SECOND_DEGREE:
        text = (
            f"These variants show only kinships above {least:.2f} (siblings have 0.25). To find "
            "more relatives, give --structure the genotypes of the whole genome."
        )
        notes.append(Note(text, warning=least > _SIBLINGS))
    found = f"The genotypes show {counted(len(pairs), 'pair')} of close relatives"
    if len(pairs) and options.relatives == "keep":
        notes.append(Note(f"{found}. They are kept, which can make p too small.", warning=True))
    elif len(pairs):
        people, calls = people.without(surplus, RELATED), calls.compress(~surplus, axis=1)
        text = f"{found}, so {surplus.sum():,} are left out."
        notes.append(noted(text, warning=bool(surplus.mean() > 0.5)))
    scores = _components(calls, options.components, options.seed)
    names = component_names(scores.shape[1])
    components = pd.DataFrame(scores, people.study.dataset.samples, names, dtype=float)
    return Structure(people, pairs, components, notes)


def _components(calls: np.ndarray, count: int | None, seed: int) -> np.ndarray:
    """Without a ``count``, those whose variance is past the most that noise gives."""
    variants, people = calls.shape
    if count == 0:
        return np.empty((people, 0))
    found = principal_components(calls, count or _MOST_COMPONENTS, seed)
    edge = _ABOVE_NOISE * (1 + np.sqrt(people / variants)) ** 2 / people
    unexplained = 1 - np.cumsum(found.shares) + found.shares
    return found.scores if count else found.scores[:, found.shares > edge * unexplained]
