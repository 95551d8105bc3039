"""From a study's table to what diversity is measured on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossbiome.cohorts.checks import depth_by_class, uneven_depth
from crossbiome.cohorts.depth import DepthCorrection
from crossbiome.cohorts.indices import DRAWS
from crossbiome.cohorts.samples import leave_out
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import Note, journal
from crossbiome.data.study import Study
from crossbiome.data.units import Units
from crossbiome.errors import InputError, choose, listing
from crossbiome.execution.seeds import derive_seed
from crossbiome.options.declaring import split_list
from crossbiome.preprocess.complete import LOGS, complete, missing_notes
from crossbiome.stats.ecology.alpha import rarefy
from crossbiome.stats.ecology.distances import DISTANCES, distance_matrix
from crossbiome.stats.missing import filled

_MOST_READS = 10**9 - 1  # of NumPy's multivariate hypergeometric sampler


def require_one_block(dataset: Dataset) -> None:
    blocks = dataset.provenance.get("blocks", [])
    if len(blocks) > 1:
        raise InputError(
            f"The manifest has the blocks {listing(blocks)}, which are no single community. "
            "Give the rows of one block."
        )


def rarefied(study: Study, depth: int, seed: int) -> Study:
    """The samples with at least ``depth`` reads, each cut to that many."""
    counts = study.dataset.counts("--rarefy")
    reads = counts.sum(axis=1)
    enough = reads >= depth
    if enough.sum() < 3:
        raise InputError(
            f"--rarefy {depth} leaves too few samples. Their reads range from {reads.min():,.0f} "
            f"to {reads.max():,.0f}, with median {np.median(reads):,.0f}."
        )
    if reads.max() > _MOST_READS:
        raise InputError(f"--rarefy takes samples of under 10⁹ reads, not {reads.max():,.0f}.")
    cured = [*uneven_depth(study), *depth_by_class(study)]
    for note in cured:
        journal().notes.pop(note, None)
    study = leave_out(study, ~enough, f"fewer than {depth:,} reads")
    if study.outcome is not None and np.ptp(study.y) == 0:
        raise InputError(f"--rarefy {depth} leaves one value of the outcome. Choose fewer reads.")
    seeds = [derive_seed(seed, "rarefy", name) for name in study.dataset.samples]
    values = rarefy(counts[np.flatnonzero(enough)], depth, seeds)
    dataset = replace(
        study.dataset,
        values=values,
        units=Units.COUNTS,
        unclassified=None,
        depth=None,
        notes=tuple(note for note in study.dataset.notes if note not in cured),
    )
    return replace(study, dataset=dataset)


def alpha_notes(dataset: Dataset) -> list[Note]:
    if not dataset.units.is_abundance:
        return [Note("The values are no abundances, so there is no alpha diversity.")]
    if dataset.units is not Units.COUNTS:
        return [Note(f"Chao1 needs counts, and the table holds {dataset.units}.")]
    low, high = np.percentile(dataset.values.sum(axis=1), [5, 95])
    if high < 3 * low:
        return []
    text = (
        f"Reads range from {low:,.0f} to {high:,.0f} (5th to 95th percentile). A sample's "
        "richness, Chao1 and evenness, and the Jaccard and Aitchison distances, follow its depth; "
        "--rarefy makes that equal."
    )
    return [Note(text)]


def choose_distances(wanted: Sequence[str] | None, units: Units) -> list[str]:
    default = "bray-curtis" if units.is_abundance else "euclidean"
    spelt = ("bray-curtis" if _is_bray_curtis(name) else name for name in split_list(wanted))
    names = list(dict.fromkeys(choose(name, DISTANCES, "distance") for name in spelt)) or [default]
    if units is Units.CONCENTRATIONS and "aitchison" in names:
        raise InputError(
            "--distance aitchison compares shares of a whole, but the table holds concentrations. "
            "Use euclidean, which takes their logarithms. If they are abundances, give --units."
        )
    if units is Units.UNBOUNDED and names != [default]:
        raise InputError(
            "The table's values are unbounded, not abundances, so only --distance euclidean "
            "applies. If they are abundances, say so with --units."
        )
    return names


def distance_notes(dataset: Dataset, metrics: list[str]) -> list[Note]:
    notes = missing_notes(dataset, "For distances, each is taken as its feature's median.")
    if dataset.units is Units.CONCENTRATIONS and "euclidean" in metrics:
        notes.append(Note(f"Euclidean distances are of {LOGS}."))
    return notes


def _is_bray_curtis(name: str) -> bool:
    """vegan, SciPy and QIIME 2 each spell it their own way."""
    return "".join(filter(str.isalpha, name.casefold())) in ("bray", "braycurtis")


def even_distances(depth: DepthCorrection, metric: str) -> np.ndarray:
    """`sample_distances`; if depth goes with the term, their root mean square over thinnings.

    Sums of squares are then the means of those of the thinnings, so the tests keep their level.
    """
    if not depth.needed:
        return sample_distances(depth.study.dataset, metric)
    squares = np.zeros((len(depth.shares),) * 2)
    for draw in range(DRAWS):
        distances = sample_distances(depth.corrected(draw, DRAWS), metric)
        squares += np.square(distances, out=distances)
        del distances
    squares /= DRAWS
    return np.sqrt(squares, out=squares)


def sample_distances(dataset: Dataset, metric: str) -> np.ndarray:
    """Distances of relative abundances. Log-ratios take counts as they are, for the pseudocount."""
    if not dataset.units.is_abundance:
        values = dataset.values
        values = complete(values, dataset.units) if metric == "euclidean" else filled(values)
        return distance_matrix(values, metric)
    as_counts = metric == "aitchison" and dataset.units is Units.COUNTS
    return distance_matrix(dataset.values if as_counts else dataset.relative(), metric)
