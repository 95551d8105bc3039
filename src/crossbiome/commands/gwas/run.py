"""Test every genetic variant against every feature."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.cohorts.communities import choose_distances, sample_distances
from crossbiome.cohorts.samples import check_sample_count, sample_notes
from crossbiome.commands._frame.command import command
from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.commands._frame.run import Run
from crossbiome.commands.gwas import words
from crossbiome.commands.gwas.null_models import NullModels, distance_model, feature_models
from crossbiome.commands.gwas.options import GwasOptions
from crossbiome.commands.gwas.people import (
    Structure,
    conditioning_dosages,
    covariate_basis,
    find_structure,
    genotyped_people,
)
from crossbiome.commands.gwas.phenotypes import excused_features, given_distances, load_phenotypes
from crossbiome.commands.gwas.scan import plan_scan, run_scan
from crossbiome.commands.gwas.summary_statistics import other_alleles, write_summary_statistics
from crossbiome.commands.gwas.tables import scan_tables
from crossbiome.data.study import Study
from crossbiome.data.taxonomy import short_name
from crossbiome.errors import InputError, listing
from crossbiome.execution.background import in_background
from crossbiome.io.genotypes import Genotypes, open_genotypes
from crossbiome.io.genotypes.collection import listed_records
from crossbiome.io.genotypes.paths import genotype_files, leading_genotypes
from crossbiome.io.output.result import Result
from crossbiome.preprocess.complete import missing_notes

_IMPUTED = "Each was taken as its feature's median, which shrinks the effects."


@command(GwasOptions)
def gwas(options: GwasOptions, run: Run) -> Result:
    """Test every autosomal variant against every common feature.

    By default each feature's quintiles get a proportional-odds model of the covariates, and each
    variant's dosage a score test in that model. A scan that has ``out`` resumes if it is killed.

    Returns
    -------
    Result
        ``hits`` has a row for each variant and feature that reach the threshold, and ``loci`` one
        for each locus. Beside them are ``suggestive``, ``inflation``, ``features``, ``relatives``,
        ``components``, ``skyline`` and ``quantiles``.

    Examples
    --------
    >>> result = crossbiome.gwas("genotypes.bed", "table.tsv", "metadata.tsv", covariates="age,sex")
    >>> leads = result.loci[["variant", "feature", "effect", "p"]]
    """
    run.guard(*genotype_files(options.genotypes), *genotype_files(options.structure))
    study, matrix_columns = load_phenotypes(options)
    model = options.model or ("ordinal" if matrix_columns is None else "distance")
    run.options = options = replace(options, model=model)

    work = run.workspace()
    genotypes = _open(options.genotypes, work, options)
    pending_digests = in_background(genotypes.digests)
    listed, notes = listed_records(options.variants, genotypes)
    notes += genotypes.notes
    structure = _structure(study, genotypes, work, options)
    study, rows = structure.people.study, structure.people.rows
    conditions = conditioning_dosages(genotypes, rows, options.condition)
    basis = covariate_basis(study, structure.components.to_numpy(), conditions)
    models = _null_models(study, matrix_columns, basis, options)

    digests = pending_digests()
    scan = plan_scan(genotypes, rows, listed, basis, models, options, digests=digests, work=work)
    totals = run_scan(scan, work, options.scheduler)
    if not totals.tested:
        raise InputError(f"No variant is left to test: {words.left_out_text(totals)}.")
    tables = scan_tables(scan, totals, models, options)
    tables["relatives"] = structure.relatives
    tables["components"] = structure.components.rename_axis("sample_id").reset_index()
    if scan.folder is not None:
        apart, allele_notes = other_alleles(scan.folder, scan.parts)
        notes += allele_notes
        write = partial(write_summary_statistics, scan.folder, scan.parts, tables["inflation"])
        run.add_files(partial(write, others_apart=apart))

    notes += [*words.covariate_notes(study), *sample_notes(study), *structure.notes]
    notes += missing_notes(study.dataset, _IMPUTED)
    notes += words.scan_notes(totals, tables, options)
    return run.result(
        tables,
        study=study,
        data={"inputs": study.dataset.provenance["inputs"] | digests},
        summary=words.summarise(tables["hits"], tables["inflation"], totals.tested, options),
        notes=notes,
        methods=words.describe_methods(study, structure.components.shape[1], options),
        variants={"tested": totals.tested, "left_out": dict(sorted(totals.left_out.items()))},
        screen={"exact_pairs": totals.exact, "least_ratio": totals.screen_ratio},
        thresholds={
            "genome_wide": options.threshold,
            "study_wide": options.threshold / scan.features,
        },
    )


def arrange(inputs: Sequence[Path | None]) -> tuple[Any, ...]:
    """GENOTYPES, TABLE and METADATA, where a shell may have made many files of the first."""
    files, rest = leading_genotypes([path for path in inputs if path is not None])
    if len(rest) > 2:
        raise InputError(
            "Give GENOTYPES, TABLE and METADATA, in that order. After the genotypes come "
            f"{listing(map(str, rest))}. Put a pattern in quotes, such as 'chr*'."
        )
    return (files if files[1:] else files[0], *rest)


def show(result: Result, options: GwasOptions) -> None:
    if len(loci := result.loci.head(10)):
        columns = ["variant", "chrom", "pos", "effect_allele", "eaf", "feature", "effect", "p"]
        print_table(loci[columns].assign(feature=loci["feature"].map(short_name)))
    print_result(result)


def _open(source: Any, work: Path, options: GwasOptions) -> Genotypes:
    return open_genotypes(
        source, work, autosomes=options.autosomes, keep_failed=options.keep_failed
    )


def _structure(study: Study, genotypes: Genotypes, work: Path, options: GwasOptions) -> Structure:
    people = genotyped_people(study, genotypes, options.genotype_id)
    covariate_basis(people.study)  # refuses bad covariates before the long steps
    other = None if options.structure is None else _open(options.structure, work, options)
    return find_structure(people, genotypes, other, options)


def _null_models(
    study: Study, matrix_columns: pd.Series | None, basis: np.ndarray, options: GwasOptions
) -> NullModels:
    dataset = study.dataset
    if options.model != "distance":
        return feature_models(dataset, excused_features(study, options), basis, options)
    check_sample_count(study, "--model distance")
    if matrix_columns is not None:
        return distance_model(given_distances(dataset, matrix_columns), "distance", basis)
    if len(metrics := choose_distances(options.distance, dataset.units)) > 1:
        raise InputError(f"A scan takes one --distance, not {listing(metrics)}.")
    return distance_model(sample_distances(dataset, metrics[0]), metrics[0], basis)
