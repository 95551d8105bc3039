"""Placing new samples in a saved result's ancestries and principal components."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from crossbiome.commands.ancestry.fitting import Admixture
from crossbiome.commands.ancestry.markers import id_order, read_calls, scarcity_notes, well_called
from crossbiome.data.journal import Note
from crossbiome.errors import InputError, counted, listing
from crossbiome.genetics.calls import call_rates
from crossbiome.genetics.components import project
from crossbiome.io.genotypes import Genotypes

_ALLELES = ["effect_allele", "other_allele"]
_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
_UNSEEN = ("0", ".")  # PLINK's name for an allele that no sample of the file has
_LEAST_SHARED = 20
_STRAY_FLIPS = 0.001  # more variants than this on the other strand put the strand of all in doubt
_MOST_CLASHING = 0.25  # of positions; unrelated sites have other alleles about half of the time
_CALLS_AT_ONCE = 1 << 28


class Projection(NamedTuple):
    ids: np.ndarray
    proportions: np.ndarray
    scores: np.ndarray
    left_out: dict[str, str]
    variants: int
    notes: list[Note]


def project_samples(
    genotypes: Genotypes, saved: pd.DataFrame, ancestries: list[str], components: list[str]
) -> Projection:
    """``saved`` is a result's table of variants, with columns of these names."""
    matched, notes = align(genotypes, saved)
    shared = saved.iloc[matched["row"]]
    swapped = matched["swapped"].to_numpy()[:, None]
    frequencies = np.abs(swapped - shared[ancestries].to_numpy())
    overall = np.abs(swapped[:, 0] - shared["frequency"].to_numpy())
    loadings = np.where(swapped, -1, 1) * shared[components].to_numpy()
    # Least squares on the shared variants, so that absent ones do not shrink the scores.
    loadings *= np.sqrt(len(shared) / len(saved)) / np.square(loadings).sum(axis=0)

    order, parts, left_out = id_order(genotypes), [], dict[str, str]()
    for people in np.array_split(order, 1 + len(order) * len(shared) // _CALLS_AT_ONCE):
        calls = read_calls(genotypes, matched, people)
        ids = genotypes.samples["id"].to_numpy()[people]
        called, uncalled = well_called(calls, ids)
        left_out |= uncalled
        if called.any():
            calls = calls.compress(called, axis=1)
            fit = Admixture(calls).project(frequencies)
            parts.append((ids[called], fit.proportions, scores_of(calls, loadings, overall)))
    if not parts:
        raise InputError("Every sample lacks over half of its calls at the variants of --project.")
    ids, proportions, scores = map(np.concatenate, zip(*parts, strict=True))
    notes += scarcity_notes(len(shared))
    return Projection(ids, proportions, scores, left_out, len(shared), notes)


def scores_of(calls: np.ndarray, loadings: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Scaled up for missing calls, which would draw a sample to the centre as if it were mixed."""
    return project(calls, loadings, frequencies) / call_rates(calls)[:, None]


def align(genotypes: Genotypes, saved: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
    """The genotypes' variants that are in ``saved``, each with its ``row`` there, and whether it
    counts the other allele (``swapped``). Ids are used, or positions if those match more."""
    found = _candidates(genotypes, saved)
    by = max(found, key=lambda key: found[key]["row"].nunique())
    pairs = found[by]
    own, (effect, other) = _alleles(pairs), _alleles(saved.iloc[pairs["row"]])
    opposite = [np.array([_COMPLEMENT.get(a, "") for a in one], object) for one in (effect, other)]
    same, swapped = _agree(own, effect, other), _agree(own, other, effect)
    direct = same != swapped
    flipped_same, flipped_swapped = _agree(own, *opposite), _agree(own, *opposite[::-1])
    flipped = ~direct & (flipped_same != flipped_swapped)
    # A/T and C/G read alike on both strands, so a flip cannot be told from a swap.
    doubtful = direct & (opposite[0] == other) & (flipped.sum() > _STRAY_FLIPS * direct.sum())
    pairs = pairs.assign(swapped=np.where(direct, swapped, flipped_swapped), flipped=flipped)
    matched = pairs[(direct | flipped) & ~doubtful].drop_duplicates("row").drop_duplicates("record")
    _require_overlap(genotypes, saved, pairs, direct | flipped, by)
    text = (
        f"Matched {len(matched):,} of the {len(saved):,} variants of --project by {by}: "
        f"{matched['swapped'].sum():,} count the other allele, and {matched['flipped'].sum():,} "
        f"are on the other strand. Left out: {doubtful.sum():,} A/T or C/G variants of unknown "
        f"strand; {(~direct & ~flipped).sum():,} with other alleles."
    )
    return matched, [Note(text, warning=2 * len(matched) < len(saved))]


def _require_overlap(
    genotypes: Genotypes, saved: pd.DataFrame, pairs: pd.DataFrame, agreeing: np.ndarray, by: str
) -> None:
    found, shared = pairs["row"].nunique(), pairs["row"][agreeing].nunique()
    if found < _LEAST_SHARED:
        own = genotypes.variants(np.arange(min(3, genotypes.records)))["variant"]
        raise InputError(
            f"The genotypes share {counted(found, 'variant')} with --project, by id or position. "
            f"Its ids look like {listing(saved['variant'][:3])}, and theirs like {listing(own)}. "
            "Name the variants alike, and fit the reference with --variants listing those that "
            "both have."
        )
    if shared < _LEAST_SHARED or (by == "position" and found - shared > _MOST_CLASHING * found):
        clash = pairs[~agreeing].iloc[0]
        ours, theirs = ("/".join(row[_ALLELES]) for row in (clash, saved.iloc[clash["row"]]))
        raise InputError(
            f"The genotypes share {found:,} variants with --project by {by}, but have other "
            f"alleles at {found - shared:,} ({clash['variant']} has {ours} here and {theirs} "
            "there). Bring both to one genome build, with alleles coded alike."
        )


def _alleles(variants: pd.DataFrame) -> np.ndarray:
    """Effect and other alleles, in capitals unless only the case tells them apart, as in D/d."""
    capitals = np.array([variants[name].str.upper() for name in _ALLELES], object)
    return np.where(capitals[0] == capitals[1], variants[_ALLELES].to_numpy(object).T, capitals)


def _agree(own: np.ndarray, effect: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.all((own == [effect, other]) | np.isin(own, _UNSEEN), axis=0)


def _candidates(genotypes: Genotypes, saved: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each way of matching, the genotypes' variants in their order, with a ``row`` of saved."""
    keys = {"id": ["variant"], "position": ["bare", "pos"]}
    known = _with_bare_chromosome(saved).assign(row=np.arange(len(saved)))
    found: dict[str, list[pd.DataFrame]] = {by: [] for by in keys}
    for variants in genotypes.all_variants():
        piece = _with_bare_chromosome(variants[genotypes.usable(variants)[0]])
        for by, key in keys.items():
            rows = known if by == "id" else known[known["pos"] > 0]  # 0 is an unknown position
            found[by].append(piece.merge(rows[[*key, "row"]], on=key))
    return {
        by: pd.concat(parts).sort_values(["record", "allele", "row"], ignore_index=True)
        for by, parts in found.items()
    }


def _with_bare_chromosome(variants: pd.DataFrame) -> pd.DataFrame:
    bare = {name: name.casefold().removeprefix("chr") for name in variants["chrom"].unique()}
    return variants.assign(bare=variants["chrom"].map(bare))
