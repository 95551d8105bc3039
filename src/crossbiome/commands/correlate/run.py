"""Links between the features of two tables, by cohort and pooled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from crossbiome.cohorts.communities import alpha_indices
from crossbiome.cohorts.samples import (
    check_permutations,
    check_sample_count,
    group_names,
    in_id_order,
    sample_notes,
)
from crossbiome.commands.correlate.network import graphml
from crossbiome.commands.correlate.pairs import check_size, correlate_pairs
from crossbiome.commands.correlate.tables import (
    on_common_samples,
    split_blocks,
    testable_features,
)
from crossbiome.commands.correlate.wholes import compare_wholes
from crossbiome.commands.correlate.words import describe_methods, summarise, value_notes
from crossbiome.commands.frame import command
from crossbiome.commands.loading import load_study
from crossbiome.commands.saving import build_result, check_out, save
from crossbiome.data.dataset import Dataset
from crossbiome.errors import InputError, check_options, choose
from crossbiome.execution.threads import limit_threads
from crossbiome.io.load import load_dataset
from crossbiome.io.output.result import Result
from crossbiome.old_options import AnalysisOptions, ReadOptions
from crossbiome.options.declaring import Source
from crossbiome.stats.meta import ESTIMATORS, INTERVALS, POOLED

# These describe the sample sheet, or how the user saves files, so they hold for both tables.
_SHARED_READING = ("metadata_sheet", "id_column", "missing", "decimal")


@command
def correlate(
    table: Source = None,
    second: Source = None,
    metadata: Source = None,
    *,
    second_options: ReadOptions | None = None,
    min_prevalence: float = 0.1,
    fdr: float = 0.05,
    permutations: int = 999,
    estimator: str = "reml",
    interval: str = "wald",
    out: Path | str | None = None,
    **options: Unpack[AnalysisOptions],
) -> Result:
    """Correlate two tables on the same samples, in each cohort and pooled over cohorts.

    Parameters
    ----------
    table, second, metadata
        Paths or frames; a table may be a `Dataset`. Samples are matched by id. A ``manifest``
        stands for the first table or, if it has two blocks, for both.
    second_options
        How to read the second table, such as ``{"level": "genus"}``.
    min_prevalence
        Test only the features that are present in this share of the samples.
    fdr
        A pooled link enters the network if its q-value is at most this.
    permutations
        For distance correlation and co-inertia.
    estimator, interval
        Of the meta-analysis: ``reml`` or ``dl``; ``wald`` or ``knapp-hartung``.
    out
        A folder for the tables, network, figures and report.
    **options
        The shared options of `crossbiome.old_options.AnalysisOptions`; those for reading apply to the
        first table. An outcome with classes adds the correlations within each class.

    Returns
    -------
    A result with the tables ``results`` (pairs of features), ``diversity`` (pairs of alpha
    diversity indices), ``features``, ``community``, ``coinertia`` and ``loadings``, and the file
    ``network.graphml``.
    """
    check_options(options, AnalysisOptions)
    check_options(second_options or {}, ReadOptions)
    check_out(out, options, table, second, metadata)
    check_permutations(permutations)
    estimator = choose(estimator, ESTIMATORS, "estimator")
    interval = choose(interval, INTERVALS, "interval")
    for name, share in (("--min-prevalence", min_prevalence), ("--fdr", fdr)):
        if not 0 <= share <= 1:
            raise InputError(f"{name} is a share between 0 and 1, such as 0.1, not {share:g}.")
    if options.get("manifest") and second is None:
        table, second = None, table
    study = load_study(table, None if options.get("manifest") else metadata, options)
    if second is None and not (second_options or {}).get("manifest"):
        study, other = split_blocks(study)
    else:
        other = _load_second(second, metadata, second_options or {}, options)
    study = in_id_order(on_common_samples(study, other))
    check_sample_count(study, "correlate")
    other = other.take(other.samples.get_indexer(study.dataset.samples))
    x, first_features = testable_features(study.dataset, "first", min_prevalence)
    y, second_features = testable_features(other, "second", min_prevalence)
    check_size(x.shape[1], y.shape[1], study)

    with limit_threads(options.get("threads")):
        results = correlate_pairs(x, y, study, estimator=estimator, interval=interval)
        pooled = results[results["cohort"] == POOLED]
        if results["p"].isna().all():
            reasons = "; ".join(results["status"].unique())
            raise InputError(f"No pair of features could be tested: {reasons}.")
        indices = alpha_indices(study.dataset), alpha_indices(other)
        tables = {
            "results": results,
            "diversity": correlate_pairs(*indices, study, estimator=estimator, interval=interval),
            "features": pd.concat([first_features, second_features], ignore_index=True),
        }
        tables |= compare_wholes(
            study, other, (x, y), permutations=permutations, seed=options.get("seed", 0)
        )
    methods = describe_methods(
        study, min_prevalence=min_prevalence, permutations=permutations, estimator=estimator,
        interval=interval,
    )  # fmt: skip
    settings = {
        "min_prevalence": min_prevalence, "fdr": fdr, "permutations": permutations,
        "estimator": estimator, "interval": interval, **options,
    } | {f"second.{name}": value for name, value in (second_options or {}).items()}  # fmt: skip
    notes = sample_notes(study) + value_notes(study.dataset, other)
    result = build_result(
        "correlate", study, tables, summary=summarise(pooled, tables["community"], fdr),
        settings=settings, notes=notes, methods=methods,
        classes=group_names(study), files={"network.graphml": graphml(pooled[pooled["q"] <= fdr])},
    )  # fmt: skip
    return save(result, out, options)


def _load_second(
    table: Source, metadata: Source, own: ReadOptions, options: Mapping[str, Any]
) -> Dataset:
    shared = {name: options[name] for name in _SHARED_READING if name in options}
    reading: dict[str, Any] = {**shared, **own}
    try:
        return load_dataset(table, None if own.get("manifest") else metadata, **reading)
    except InputError as error:
        raise InputError(
            f"{error} (This is the second table, whose options begin --second., as in "
            "--second.level.)"
        ) from error
