"""Links between the features of two tables, by cohort and pooled."""

import pandas as pd

from crossbiome.cohorts.indices import alpha_indices
from crossbiome.cohorts.rows import lone_findings
from crossbiome.cohorts.samples import (
    group_names,
    sample_notes,
)
from crossbiome.commands._frame.command import command
from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.commands._frame.run import Run
from crossbiome.commands.correlate.background import find_background
from crossbiome.commands.correlate.options import CorrelateOptions
from crossbiome.commands.correlate.pairs import check_size, correlate_pairs, graphml
from crossbiome.commands.correlate.tables import (
    load_tables,
    testable_features,
)
from crossbiome.commands.correlate.wholes import compare_wholes
from crossbiome.commands.correlate.words import (
    describe_methods,
    net_of,
    strongest_links,
    summarise,
    value_notes,
)
from crossbiome.errors import InputError
from crossbiome.io.output.result import Result
from crossbiome.stats.meta import POOLED


@command(CorrelateOptions)
def correlate(options: CorrelateOptions, run: Run) -> Result:
    """Correlate two tables on the same samples, in each cohort and pooled over cohorts.

    Samples are matched by id. A ``manifest`` stands for the first table or, if it has two blocks,
    for both. Correlations are net of the cohort, the outcome and a depth that the tables share. An
    outcome with classes adds those within each class.

    Returns
    -------
    Result
        With the tables ``results`` (pairs of features), ``diversity`` (pairs of alpha diversity
        indices), ``features``, ``community``, ``coinertia`` and ``loadings``, and the file
        ``network.graphml``. With cohorts, ``single_cohort`` has links that only one could test.

    Examples
    --------
    >>> result = crossbiome.correlate(
    ...     "abundance.tsv", "bacteria_abundance.tsv.gz", "metadata.tsv", permutations=99
    ... )
    >>> links = result.results.query("cohort == 'pooled' and q <= 0.05")
    """
    study, second = load_tables(options)
    x, first_features = testable_features(study.dataset, "first", options.min_prevalence)
    y, second_features = testable_features(second, "second", options.min_prevalence)
    check_size(x.shape[1], y.shape[1], study)
    background = find_background(study, second)
    results = correlate_pairs(x, y, study, background, options)
    if results["p"].isna().all():
        reasons = "; ".join(results["status"].unique())
        raise InputError(f"No pair of features could be tested: {reasons}.")
    indices = alpha_indices(study.dataset), alpha_indices(second)
    tables = {
        "results": results,
        "diversity": correlate_pairs(*indices, study, background, options),
        "features": pd.concat([first_features, second_features], ignore_index=True),
        **compare_wholes(study, second, (x, y), background, options),
    }
    if len(study.cohorts) > 1:
        found = results["q"] <= options.fdr
        tables["single_cohort"] = lone_findings(results, found, ["feature", "term", "group"])
    pooled = results[results["cohort"] == POOLED]
    return run.result(
        tables,
        study=study,
        summary=summarise(pooled, tables, net_of(study, background), options.fdr),
        notes=sample_notes(study) + value_notes(study.dataset, second),
        files={"network.graphml": graphml(pooled[pooled["q"] <= options.fdr])},
        methods=describe_methods(study, background, options),
        classes=group_names(study),
    )


def show(result: Result, options: CorrelateOptions) -> None:
    links = strongest_links(result.results, options.fdr, 10)
    if not links.empty:
        print_table(links[["feature", "term", "effect", "ci_low", "ci_high", "q"]])
    print_result(result)
