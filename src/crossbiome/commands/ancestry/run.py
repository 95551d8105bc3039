"""``ancestry``: admixture proportions and principal components from genotypes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from crossbiome.commands.ancestry import labels, words
from crossbiome.commands.ancestry.cross_validation import cross_validate, folds_fitted
from crossbiome.commands.ancestry.fitting import Admixture
from crossbiome.commands.ancestry.markers import choose_markers, marker_notes, uncalled_notes
from crossbiome.commands.ancestry.projection import project_samples, scores_of
from crossbiome.commands.ancestry.relatives import relatives_to_project
from crossbiome.commands.ancestry.settings import UNFILTERED, Settings, candidate_ks
from crossbiome.commands.frame import command
from crossbiome.commands.saving import check_out, record_result, save
from crossbiome.data.journal import Note
from crossbiome.errors import InputError, check_options, counted
from crossbiome.execution.seeds import derive_seed
from crossbiome.execution.threads import limit_threads
from crossbiome.genetics.components import principal_components
from crossbiome.io.genotypes import Genotypes, GenotypeSource, open_genotypes
from crossbiome.io.genotypes.paths import protect_genotypes
from crossbiome.io.genotypes.variant_lists import listed_records
from crossbiome.io.inputs import Inputs
from crossbiome.io.output.result import Result, load_result
from crossbiome.io.output.workspace import work_folder
from crossbiome.io.sheets.sheet import read_sheets
from crossbiome.old_options import RunOptions

_LEAST_TO_PRUNE = 50  # samples; among fewer, unlinked variants often reach r² 0.2 by chance
_VARIANT_COLUMNS = ["variant", "chrom", "pos", "effect_allele", "other_allele"]


@dataclass
class _Estimate:
    """What a fit and a projection both give. The first two are indexed by sample."""

    proportions: pd.DataFrame
    scores: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    left_out: dict[str, str]
    variants: int
    summary: str
    notes: list[Note]
    record: dict[str, Any]


@command
def ancestry(
    genotypes: GenotypeSource,
    metadata: Path | str | pd.DataFrame | None = None,
    *,
    k: int | str | Sequence[int] | None = None,
    groups: str | None = None,
    id_column: str | None = None,
    metadata_sheet: str | None = None,
    project: Path | str | Result | None = None,
    components: int | None = None,
    starts: int | None = None,
    relatives: str | None = None,
    unfiltered: bool = False,
    autosomes: str | int | None = None,
    keep_failed: bool = False,
    variants: Path | str | None = None,
    maf: float | None = None,
    max_missing: float | None = None,
    min_quality: float | None = None,
    r2: float | None = None,
    window: int | None = None,
    max_variants: int | None = None,
    out: Path | str | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Estimate each sample's ancestry proportions and principal components.

    Parameters
    ----------
    genotypes
        A PLINK 1, PLINK 2, VCF, BCF or BGEN file; or a list, folder or pattern of one for each
        chromosome.
    metadata, groups, id_column, metadata_sheet
        A sample sheet, and its column of reference populations or self-reported groups, after
        which the ancestries are named.
    k
        The number of ancestries, or several to choose from by cross-validation (default 1 to 12).
    project
        An earlier result, in whose ancestries and components the samples are placed.
    components, starts
        How many principal components to give (10), and how many starts to fit from (1).
    relatives
        ``project`` (the default) fits one of each set of close relatives and projects the others;
        ``keep`` fits everybody.
    unfiltered
        Fit everybody at every autosomal variant, as ADMIXTURE does, but for options that are given.
    autosomes, keep_failed
        The host or its number of autosomes, by default found from the file; and whether to use
        the sites that failed in the file's FILTER column.
    variants, maf, max_missing, min_quality
        A file of the ids to choose from; the least minor allele frequency (0.01), the largest
        share of missing calls (0.1) and the least stated imputation quality (0.8).
    r2, window, max_variants
        Prune at this squared correlation (0.2; 1 for none) against so many kept variants (50),
        and thin the rest evenly to this many (50,000).
    out
        A folder for the tables, figures and report.

    Returns
    -------
    Result
        With the tables ``proportions``, ``components``, ``variance`` and ``fst``; ``variants``
        and ``record["log_likelihood"]`` after a fit; ``relatives`` if any were projected;
        ``cross_validation`` if K was chosen; ``groups`` and ``members`` with groups.
    """
    check_options(options, RunOptions)
    tuning: dict[str, Any] = {
        "components": components, "starts": starts, "maf": maf, "max_missing": max_missing,
        "min_quality": min_quality, "r2": r2, "window": window, "max_variants": max_variants,
        "relatives": relatives,
    }  # fmt: skip
    tuning = {name: value for name, value in tuning.items() if value is not None}
    settings = Settings(**(UNFILTERED | tuning if unfiltered else tuning))
    candidates, seed = candidate_ks(k), options.get("seed", 0)
    chosen: dict[str, Any] = {"k": None if k is None else candidates, "variants": variants}
    if (metadata is None) != (groups is None):
        raise InputError(
            "METADATA and --groups go together: a sample sheet, and its column of groups. To give "
            "several genotype files, name their folder or quote their pattern."
        )
    protect_genotypes(genotypes)
    check_out(out, options, metadata, variants, project)
    of_a_fit = chosen | tuning | {"unfiltered": unfiltered or None}
    earlier = None if project is None else _earlier(project, of_a_fit)

    inputs, members, notes = Inputs(), pd.Series(dtype=object), list[Note]()
    with limit_threads(options.get("threads")), work_folder(out) as work:
        opened = open_genotypes(
            genotypes, work, autosomes=autosomes, keep_failed=keep_failed or unfiltered
        )
        check_out(out, options)  # another run may have finished while this one waited
        if groups is not None:
            sheet = read_sheets(inputs.open(metadata), "the metadata", metadata_sheet)[0]
            members, notes = labels.read_groups(sheet, groups, id_column, opened.samples)
        if earlier is None:
            listed, lacking = listed_records(variants, opened)
            notes += lacking
            if "r2" not in tuning and len(opened.samples) < _LEAST_TO_PRUNE:
                settings = replace(settings, r2=1)
            found = _fit(
                opened, listed, candidates, k is not None, settings, members, derive_seed(seed)
            )
            chosen |= asdict(settings)
        else:
            found = _project(opened, earlier)
        digests = inputs.digests | opened.digests()

    chosen |= {"groups": groups, "id_column": id_column, "metadata_sheet": metadata_sheet}
    chosen |= {"autosomes": autosomes, "keep_failed": keep_failed}
    chosen["project"] = project if earlier is None else earlier.folder or earlier
    people, ancestries = found.proportions.shape
    result = record_result(
        "ancestry", _tables(found, members), summary=found.summary, settings={**chosen, **options},
        data={"samples": people, "variants": found.variants, "cohorts": {}, "inputs": digests},
        notes=[*opened.notes, *notes, *found.notes, *uncalled_notes(found.left_out)],
        left_out=found.left_out, k=ancestries, **found.record,
    )  # fmt: skip
    return save(result, out, options)


def _earlier(project: Path | str | Result, of_a_fit: dict[str, Any]) -> Result:
    for name, value in of_a_fit.items():
        if value is not None:
            raise InputError(
                f"--{name.replace('_', '-')} does not apply with --project, which takes the "
                "ancestries, components and variants of the earlier result."
            )
    result = project if isinstance(project, Result) else load_result(project)
    if result.command != "ancestry" or "variants" not in result.tables:
        raise InputError(
            f"--project needs the result of an ancestry fit, and {result.folder or 'this'} is "
            f"{'a projection' if result.command == 'ancestry' else 'one of ' + result.command}."
        )
    return result


def _fit(
    genotypes: Genotypes, listed: np.ndarray | None, candidates: list[int], asked: bool,
    settings: Settings, members: pd.Series, seed: int,
) -> _Estimate:  # fmt: skip
    markers = choose_markers(genotypes, settings, listed)
    ids = genotypes.samples["id"].to_numpy()[markers.people]
    calls, related, tables = markers.calls, np.zeros(len(ids), bool), {}
    fewest = (candidates[-1] if asked else 2) + 1
    losses = [note.text for note in uncalled_notes(markers.left_out)]
    _require_people(len(ids), fewest, "sample", losses, "Lower --k")
    if settings.relatives == "project" and len(pairs := relatives_to_project(calls, ids)):
        related, tables["relatives"] = pd.Index(ids).isin(pairs["sample_id"]), pairs
        calls = calls.compress(~related, axis=1)
        losses.append(f"Set aside {counted(related.sum(), 'sample')} as close relatives of others.")
        _require_people(calls.shape[1], fewest, "unrelated sample", losses, "Give --relatives keep")
    candidates, errors = [k for k in candidates if k < calls.shape[1]], None
    k, starts = candidates[0], settings.starts
    if len(candidates) > 1:
        errors = cross_validate(calls, candidates, exhaustive=asked, starts=starts, seed=seed)
        k, tables["cross_validation"] = candidates[errors["error"].argmin()], errors
    axes = principal_components(calls, max(settings.components, k - 1), seed)
    fit = Admixture(calls).fit(k, axes, starts=starts, seed=seed)

    proportions = pd.DataFrame(fit.proportions, ids[~related]).reindex(ids)
    if related.any():
        placed = Admixture(markers.calls.compress(related, axis=1)).project(fit.frequencies)
        proportions[related] = placed.proportions
    names = labels.name_ancestries(proportions, members)
    frequencies = pd.DataFrame(fit.frequencies, dtype=float)[names.index].rename(columns=names)
    pcs = [f"PC{number + 1}" for number in range(min(settings.components, len(axes.shares)))]
    numbers = frequencies.assign(frequency=axes.frequencies)
    loadings = axes.loadings[:, : len(pcs)]
    numbers[pcs] = loadings.astype(float)
    tables |= {
        "variants": markers.variants[_VARIANT_COLUMNS].join(numbers.round(7)),
        "variance": pd.DataFrame({"component": pcs, "share": axes.shares[: len(pcs)]}),
        "fst": labels.differentiation(frequencies),
    }
    record = {
        "log_likelihood": fit.log_likelihood,
        "rounds": fit.rounds,
        "converged": fit.converged,
        "methods": words.describe_methods(settings, 0 if errors is None else folds_fitted(calls)),
    }
    proportions = proportions[names.index].rename(columns=names)
    scores = pd.DataFrame(scores_of(markers.calls, loadings, axes.frequencies), ids, pcs)
    origin = "as given" if errors is None else "chosen by cross-validation"
    summary = (
        f"{words.summarise(proportions, len(calls), origin)} The log-likelihood of the "
        f"{calls.shape[1]:,} fitted samples is {fit.log_likelihood:,.1f}."
    )
    notes = marker_notes(markers, genotypes) + words.relatives_notes(related, ids)
    notes += words.fit_notes(fit, errors)
    return _Estimate(
        proportions, scores, tables, markers.left_out, len(calls), summary, notes, record
    )


def _require_people(people: int, fewest: int, kind: str, losses: list[str], remedy: str) -> None:
    if people < fewest:
        problem = f"{counted(people, kind)} cannot show {fewest - 1} ancestries."
        advice = f"{remedy}, or place them in a reference panel's result with --project."
        raise InputError(" ".join([problem, *losses, advice]))


def _project(genotypes: Genotypes, earlier: Result) -> _Estimate:
    names, pcs = earlier.fst["ancestry"].tolist(), earlier.variance["component"].tolist()
    placed = project_samples(genotypes, earlier.variants, names, pcs)
    proportions = pd.DataFrame(placed.proportions, placed.ids, names)
    return _Estimate(
        proportions, pd.DataFrame(placed.scores, placed.ids, pcs),
        {"variance": earlier.variance, "fst": earlier.fst}, placed.left_out, placed.variants,
        words.summarise(proportions, placed.variants, "projected"), placed.notes,
        {"methods": words.PROJECTION_METHODS},
    )  # fmt: skip


def _tables(found: _Estimate, members: pd.Series) -> dict[str, pd.DataFrame]:
    members = members.reindex(found.proportions.index).dropna()
    by_sample = {"proportions": found.proportions.round(6)}
    by_sample["components"] = found.scores.astype(float).round(7)
    tables = found.tables
    if len(members):
        by_sample["members"] = members.to_frame("group")
        tables = tables | {"groups": labels.group_means(found.proportions, members).round(6)}
    by_sample = {name: t.rename_axis("sample_id").reset_index() for name, t in by_sample.items()}
    return by_sample | tables
