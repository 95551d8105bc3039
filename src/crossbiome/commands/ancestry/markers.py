"""Choosing the samples and variants of a fit, from files of any size."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossbiome.commands.ancestry.settings import Settings
from crossbiome.data.journal import Note
from crossbiome.errors import InputError, counted, listing
from crossbiome.genetics.calls import call_rates, frequencies_of, genotype_counts
from crossbiome.genetics.pruning import Pruner
from crossbiome.io.genotypes import Block, Genotypes
from crossbiome.io.genotypes.collection import FAILED

_MOST_CALLS = 1 << 30  # a fit holds each three times, and cross-validation about seven times
_EXAMINED_PER_KEPT = 10
_CALLS_A_BLOCK = 1 << 23
_PIECE = 1 << 15
_PILOT = 2000
_LEAST_VARIANTS = 20
_FEW_VARIANTS = 1000
_UNCALLED = "more than half of its calls are missing"


class Markers(NamedTuple):
    """``calls`` has a row for each of ``variants`` and a column for each of ``people``, which are
    rows of the genotypes' samples."""

    variants: pd.DataFrame
    people: np.ndarray
    calls: np.ndarray
    left_out: dict[str, str]
    """Samples, with the reason."""
    dropped: dict[str, int]
    """How many variants each reason removed."""


def id_order(genotypes: Genotypes) -> np.ndarray:
    """Samples are taken in this order, so that the order in the file changes no result."""
    return np.argsort(genotypes.samples["id"].to_numpy())


def choose_markers(genotypes: Genotypes, settings: Settings, listed: np.ndarray | None) -> Markers:
    """Filter, prune and thin the ``listed`` records, or all."""
    everybody, dropped = id_order(genotypes), Counter[str]()
    most = min(settings.max_variants, _MOST_CALLS // len(everybody))
    total = genotypes.records if listed is None else len(listed)
    records = _evenly(total, most * _EXAMINED_PER_KEPT)
    records = records if listed is None else listed[records]
    people = _genotyped(genotypes, records, everybody)
    pruner = Pruner(settings.r2, settings.window)
    parts = []
    for start in range(0, len(records), _PIECE):
        piece = genotypes.variants(records[start : start + _PIECE])
        parts.append(piece[_passing(genotypes, piece, people, settings, pruner, dropped)])
    passed = pd.concat(parts)
    variants = passed.iloc[_evenly(len(passed), most)].reset_index(drop=True)
    dropped[f"thinned evenly to at most {most:,}"] = (
        total - len(records) + len(passed) - len(variants)
    )
    reasons = dict(+dropped)
    if len(variants) < _LEAST_VARIANTS:
        raise InputError(
            f"Ancestry needs at least {_LEAST_VARIANTS} variants, and thousands to be precise. Of "
            f"{total:,} sites, {len(variants)} can be used in {counted(len(people), 'sample')}. "
            f"Left out: {_describe(reasons)}. Give more variants, or relax the filter. For a few "
            "samples, use --project."
        )
    calls = read_calls(genotypes, variants, everybody)
    called, left_out = well_called(calls, genotypes.samples["id"].to_numpy()[everybody])
    if left_out:
        calls = calls.compress(called, axis=1)
    return Markers(variants, everybody[called], calls, left_out, reasons)


def read_calls(genotypes: Genotypes, variants: pd.DataFrame, people: np.ndarray) -> np.ndarray:
    calls = np.empty((len(variants), len(people)), np.int8)
    for rows, dosages in genotypes.dosages(variants, people, 1 + _CALLS_A_BLOCK // len(people)):
        calls[rows] = Block(variants, dosages).calls
    return calls


def well_called(calls: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, dict[str, str]]:
    """A mask of the samples to keep, and the others' ids with the reason."""
    kept = call_rates(calls) >= 0.5
    return kept, dict.fromkeys(ids[~kept], _UNCALLED)


def _describe(dropped: dict[str, int]) -> str:
    text = "; ".join(f"{count:,} {reason}" for reason, count in dropped.items()) or "none"
    return text + (". --keep-failed uses the failed ones" if FAILED in dropped else "")


def marker_notes(markers: Markers, genotypes: Genotypes) -> list[Note]:
    kept = counted(len(markers.variants), "variant")
    notes = [Note(f"Used {kept}. Left out: {_describe(markers.dropped)}.")]
    if others := [name for name in genotypes.chromosomes if name not in genotypes.autosomes]:
        notes.append(Note(f"Ancestry uses the autosomes alone, so not {listing(others)}."))
    return notes + scarcity_notes(len(markers.variants))


def uncalled_notes(left_out: dict[str, str]) -> list[Note]:
    text = (
        f"Left out {counted(len(left_out), 'sample')} ({listing(left_out, 3)}) with more than "
        "half of the calls missing."
    )
    return [Note(text, warning=True)] if left_out else []


def scarcity_notes(variants: int) -> list[Note]:
    text = f"With only {counted(variants, 'variant')}, each person's proportions are imprecise."
    return [Note(text, warning=True)] if variants < _FEW_VARIANTS else []


def _evenly(total: int, most: int) -> np.ndarray:
    return np.arange(min(total, most)) * total // max(min(total, most), 1)


def _genotyped(genotypes: Genotypes, records: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Those of ``people`` who have any call. The others' gaps say nothing about a variant."""
    pilot = genotypes.variants(records[_evenly(len(records), _PILOT)])
    some = call_rates(read_calls(genotypes, pilot, people)) > 0
    return people[some] if some.any() else people


def _passing(
    genotypes: Genotypes, variants: pd.DataFrame, people: np.ndarray, settings: Settings,
    pruner: Pruner, dropped: Counter[str],
) -> np.ndarray:  # fmt: skip
    """A mask of ``variants``. Each of the others is counted under the first filter it fails."""
    kept, removed = genotypes.usable(variants)
    dropped.update(removed)

    def drop(reason: str, rows: np.ndarray) -> None:
        dropped[reason] += int(kept[rows].sum())
        kept[rows] = False

    drop("further alleles of a site", variants["allele"].to_numpy() > 1)
    poor = variants["quality"].to_numpy() < settings.min_quality
    drop(f"with imputation quality under {settings.min_quality:g}", poor)
    places, chromosomes = np.flatnonzero(kept), variants["chrom"].to_numpy()
    size = 1 + _CALLS_A_BLOCK // len(people)
    for rows, dosages in genotypes.dosages(variants[kept], people, size):
        own, calls = places[rows], Block(variants, dosages).calls
        counts = genotype_counts(calls)
        minor = 0.5 - np.abs(frequencies_of(counts) - 0.5)
        sparse = 1 - counts.sum(axis=1) / len(people) > settings.max_missing + 1e-12
        drop(f"missing in over {100 * settings.max_missing:g}% of samples", own[sparse])
        drop("monomorphic", own[counts.max(axis=1) == counts.sum(axis=1)])
        drop(
            f"with minor allele frequency under {settings.maf:g}", own[minor < settings.maf - 1e-12]
        )
        if settings.r2 < 1:
            own, calls = own[kept[own]], calls[kept[own]]
            drop(f"pruned at r² {settings.r2:g}", own[~pruner.keep(calls, chromosomes[own])])
    return kept
