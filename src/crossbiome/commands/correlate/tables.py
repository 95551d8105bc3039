"""Two tables cut to their common samples and their testable features."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.cohorts.communities import require_one_block
from crossbiome.cohorts.samples import check_sample_count, in_id_order, leave_out
from crossbiome.commands._frame.loading import load_study
from crossbiome.commands.correlate.options import CorrelateOptions
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import retold
from crossbiome.data.study import Study
from crossbiome.data.units import dense
from crossbiome.errors import InputError, counted, listing
from crossbiome.io.load import read_dataset
from crossbiome.options.declaring import Source
from crossbiome.options.studies import ReadOptions
from crossbiome.stats import missing

# These describe the sample sheet, or how the user saves files, so they hold for both tables.
_SHARED_READING = ("metadata_sheet", "id_column", "missing", "decimal")


def load_tables(options: CorrelateOptions) -> tuple[Study, Dataset]:
    """A study of the first table, and the second table with the same samples in the same order."""
    first, second, metadata = options.table, options.second, options.metadata
    if options.manifest is not None and second is None:
        first, second = None, first
    sheet = metadata if options.manifest is None else None
    study = load_study(options, read_dataset(first, sheet, options), small="blocks")
    reading = {name: getattr(options, name) for name in _SHARED_READING}
    if isinstance(options.second_options, ReadOptions):
        reading |= options.second_options.given()
    if second is None and "manifest" not in reading:
        study, other = _split_blocks(study)
    else:
        other = _read_second(second, metadata, ReadOptions(**reading))
    study = in_id_order(_on_common_samples(study, other))
    check_sample_count(study, "correlate")
    return study, other.take(other.samples.get_indexer(study.dataset.samples))


def _read_second(table: Source, metadata: Source, options: ReadOptions) -> Dataset:
    try:
        return read_dataset(table, metadata if options.manifest is None else None, options)
    except InputError as error:
        raise InputError(
            f"{error} (This is the second table, whose options begin --second., as in "
            "--second.level.)"
        ) from error


def _split_blocks(study: Study) -> tuple[Study, Dataset]:
    """A study of a manifest's first block, and its second block."""
    provenance = dict(study.dataset.provenance)
    blocks = provenance.pop("blocks", [])
    whole = replace(study.dataset, provenance=provenance)
    if len(blocks) != 2:
        raise InputError(
            "correlate needs two tables: give TABLE, SECOND and then METADATA, or a "
            "--manifest with two blocks."
        )
    first, second = (
        replace(whole, values=whole.values[:, columns], taxonomy=whole.taxonomy.iloc[columns])
        for columns in (np.flatnonzero(whole.taxonomy["block"] == name) for name in blocks)
    )
    return replace(study, dataset=first), replace(second, notes=())


def _on_common_samples(study: Study, second: Dataset) -> Study:
    """The study without the samples that the second table lacks, and with that table's notes."""
    for dataset in (study.dataset, second):
        require_one_block(dataset)
        if dataset.units.is_abundance:
            empty = dataset.samples[dataset.values.sum(axis=1) == 0]
            unwanted = study.dataset.samples.isin(empty)
            study = leave_out(study, unwanted, "nothing was classified in one table")
    absent = ~study.dataset.samples.isin(second.samples)
    if absent.all():
        raise InputError(
            f"The two tables share no usable sample. The first has ids such as "
            f"{listing(study.dataset.samples, 3)} and the second {listing(second.samples, 3)}."
        )
    study = leave_out(study, absent, "not in the second table")
    first = study.dataset
    unmatched = dict.fromkeys(second.samples.difference(first.samples), "not in the first table")
    notes = retold(second.notes, "Second table", but=first.notes)
    inputs = first.provenance.get("inputs", {})
    for name, digest in second.provenance.get("inputs", {}).items():
        inputs = inputs | {name if inputs.get(name, digest) == digest else f"{name} (2)": digest}
    described = {"features": len(second.features), "units": str(second.units)}
    joined = replace(
        first,
        left_out=unmatched | first.left_out,
        notes=(*first.notes, *notes),
        provenance=first.provenance | {"inputs": inputs, "second_table": described},
    )
    return replace(study, dataset=joined)


def testable_features(
    dataset: Dataset, which: str, min_prevalence: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The common enough features, abundances as shares, and a row for every feature."""
    prevalence = missing.prevalence(dataset.values)
    kept = (prevalence > 0) & (prevalence >= min_prevalence)
    if not kept.any():
        raise InputError(
            f"No feature of the {which} table is in {min_prevalence:.0%} of the "
            f"{counted(len(dataset.samples), 'sample')}. Lower --min-prevalence."
        )
    features = pd.DataFrame(
        {
            "table": which,
            "feature": dataset.features,
            "prevalence": prevalence,
            "status": np.where(kept, "", np.where(prevalence > 0, "too rare to test", "absent")),
        }
    )
    values = dense(dataset.relative()[:, np.flatnonzero(kept)])
    return pd.DataFrame(values, columns=dataset.features[kept]), features
