"""``gwas``: every genetic variant against every feature."""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from crossbiome.cohorts.communities import choose_distances, sample_distances
from crossbiome.cohorts.samples import check_sample_count, sample_notes
from crossbiome.commands.frame import command
from crossbiome.commands.gwas import words
from crossbiome.commands.gwas.distance_tables import given_distances
from crossbiome.commands.gwas.inputs import load_phenotypes
from crossbiome.commands.gwas.null_models import NullModels, distance_model, feature_models
from crossbiome.commands.gwas.p_values import deviate
from crossbiome.commands.gwas.people import (
    conditioning_dosages,
    covariate_basis,
    covariate_notes,
    genotyped_people,
    rows_elsewhere,
)
from crossbiome.commands.gwas.phenotypes import (
    check_apart,
    keeping_absences,
    named_among,
    used_among,
)
from crossbiome.commands.gwas.running import Totals, run_scan
from crossbiome.commands.gwas.scan import Scan
from crossbiome.commands.gwas.settings import Settings
from crossbiome.commands.gwas.structure import Structure, find_structure, markers
from crossbiome.commands.gwas.summary_statistics import other_alleles, write_summary_statistics
from crossbiome.commands.gwas.tables import scan_tables
from crossbiome.commands.loading import columns_used, design_of
from crossbiome.commands.saving import build_result, check_out, save
from crossbiome.data.journal import Note
from crossbiome.data.study import Study, define_study
from crossbiome.errors import InputError, check_options, listing
from crossbiome.execution.background import in_background
from crossbiome.execution.fingerprint import code_fingerprint, fingerprint
from crossbiome.execution.threads import limit_threads
from crossbiome.io.genotypes import Genotypes, GenotypeSource, open_genotypes
from crossbiome.io.genotypes.paths import protect_genotypes
from crossbiome.io.genotypes.variant_lists import listed_records
from crossbiome.io.output.result import Result
from crossbiome.io.output.workspace import work_folder
from crossbiome.io.sheets.covariate_files import join_covariate_files, listed_sources
from crossbiome.old_options import pick, split_list
from crossbiome.options.declaring import Source
from crossbiome.preprocess.complete import missing_notes
from crossbiome.scan_options import GenotypeOptions, ScanOptions


@command
def gwas(
    genotypes: GenotypeSource,
    table: Source = None,
    metadata: Source = None,
    *,
    out: Path | str | None = None,
    **options: Unpack[ScanOptions],
) -> Result:
    """Test every autosomal variant against every common feature.

    Parameters
    ----------
    genotypes
        A PLINK 1, PLINK 2, VCF, BCF or BGEN file; or a list, folder or pattern of one for each
        chromosome.
    table, metadata
        As for `load_dataset`. The table may instead be a square matrix of distances.
    out
        A folder for the tables, figures and report. A scan that has one resumes if it is killed.
    **options
        See `crossbiome.scan_options.ScanOptions`.

    Returns
    -------
    Result
        With the tables ``hits``, ``loci``, ``suggestive``, ``inflation``, ``features``,
        ``relatives``, ``components``, ``skyline`` and ``quantiles``.
    """
    check_options(options, ScanOptions)
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    settings = Settings(**{f.name: given[f.name] for f in fields(Settings) if f.name in given})
    if settings.summary_statistics and out is None:
        raise InputError("Summary statistics are too many to return. Give out=FOLDER for them.")
    if "distance" in given and settings.model != "distance":
        raise InputError("--distance applies only to --model distance.")
    files = listed_sources(given.get("covariate_file"))
    protect_genotypes(genotypes)
    if "structure" in given:
        protect_genotypes(given["structure"])
    check_out(out, options, table, metadata, given.get("variants"), *files)
    with limit_threads(given.get("threads")):
        study = _load(table, metadata, settings, given)
    if given_distances(study.dataset) is not None:
        if "model" in given and settings.model != "distance":
            raise InputError("The table is a distance matrix, so only --model distance applies.")
        settings = replace(settings, model="distance")

    with limit_threads(given.get("threads")), work_folder(out) as work:
        check_out(out, options)  # another run may have finished while this one waited
        opened = open_genotypes(genotypes, work, **pick(given, GenotypeOptions))
        pending_digests = in_background(opened.digests)
        listed, notes = listed_records(given.get("variants"), opened)
        notes += opened.notes
        structure = _structure(study, opened, settings, given, work)
        study, rows = structure.people.study, structure.people.rows
        conditions = conditioning_dosages(opened, rows, split_list(given.get("condition")))
        basis = covariate_basis(study, structure.components.to_numpy(), conditions)
        models = _null_models(study, basis, settings, given)

        digests = pending_digests()
        identity = fingerprint(
            code_fingerprint(), digests, rows, basis, models.test.scores, models.test.scales,
            listed, settings,
        )  # fmt: skip
        scan = Scan(
            opened, rows, basis, models.test, len(models.tested), settings, listed,
            screen_z=0 if settings.summary_statistics else deviate(settings.screen_p),
            # Lambda is known only at the end, and one below 1 lifts pairs into the list.
            report_z=deviate(settings.screen_p if settings.corrects else settings.listed_p),
            folder=work / identity if settings.summary_statistics else None,
        )  # fmt: skip
        settings.check_size(scan.records * scan.features)
        totals = run_scan(scan, identity, work, given.get("scheduler"))
        if not totals.tested:
            raise InputError(f"No variant is left to test: {words.left_out_text(totals)}.")
        inputs = study.dataset.provenance["inputs"] | digests
        study = replace(study, dataset=study.dataset.recording(inputs=inputs))
        record = {"genotypes": genotypes, "table": table, "metadata": metadata} | given
        apart, of_alleles = other_alleles(scan.folder, scan.parts) if scan.folder else (False, [])
        notes += of_alleles
        result = _result(study, structure, models, scan, totals, settings, record, notes)

        def add_statistics(staged: Path) -> None:
            if scan.folder is not None:
                divisors = result.inflation["divisor"].to_numpy()
                write_summary_statistics(
                    scan.folder, scan.parts, models.tested, divisors, staged, others_apart=apart
                )

        return save(result, out, options, add_statistics)


def _load(table: Source, metadata: Source, settings: Settings, options: Mapping[str, Any]) -> Study:
    """Genotypes tell who is who, so look-alike samples are not searched for."""
    covariates, id_column = split_list(options.get("covariates")), options.get("genotype_id")
    # These two may name columns of the covariate files, so they apply once those are joined.
    untyped = {key: own for key, own in options.items() if key not in ("categorical", "numeric")}
    dataset = load_phenotypes(table, metadata, untyped)
    uses = [*columns_used(options), *covariates]
    check_apart(dataset, uses, as_whole=settings.model == "distance")
    if settings.model != "distance":
        dataset = keeping_absences(dataset)
    joined = join_covariate_files(
        dataset.metadata, options.get("covariate_file"), id_column, options
    )
    dataset = joined.recorded_in(replace(dataset, metadata=joined.metadata))
    covariates = list(dict.fromkeys([*covariates, *joined.adjusting]))
    return define_study(dataset, covariates=covariates, **design_of(dataset, options))


def _structure(
    study: Study, genotypes: Genotypes, settings: Settings, options: Mapping[str, Any], work: Path
) -> Structure:
    people = genotyped_people(study, genotypes, options.get("genotype_id"))
    covariate_basis(people.study)  # refuses bad covariates before the long steps
    if "structure" in options:
        other = open_genotypes(options["structure"], work, **pick(options, GenotypeOptions))
        calls = markers(other, rows_elsewhere(people, genotypes, other))
    else:
        calls = markers(genotypes, people.rows)
    return find_structure(
        people, calls, keep_relatives=settings.relatives == "keep", count=settings.components,
        seed=options.get("seed", 0),
    )  # fmt: skip


def _null_models(
    study: Study, basis: np.ndarray, settings: Settings, options: Mapping[str, Any]
) -> NullModels:
    dataset, names = study.dataset, split_list(options.get("features"))
    if settings.model != "distance":
        uses = [*study.covariates, *columns_used(options), *split_list(options.get("genotype_id"))]
        status = np.where(named_among(dataset.features, names), "", "not in --features")
        status = np.where(used_among(dataset.features, uses), "is a covariate or an id", status)
        return feature_models(
            dataset, status, basis, settings.model,
            settings.transform, settings.min_prevalence,
        )  # fmt: skip
    if names:
        raise InputError("--features does not apply to --model distance, which uses them all.")
    check_sample_count(study, "--model distance")
    if (distances := given_distances(dataset)) is not None:
        return distance_model(distances, "distance", basis)
    if len(metrics := choose_distances(options.get("distance"), dataset.units)) > 1:
        raise InputError(f"A scan takes one --distance, not {listing(metrics)}.")
    return distance_model(sample_distances(dataset, metrics[0]), metrics[0], basis)


def _result(
    study: Study, structure: Structure, models: NullModels, scan: Scan, totals: Totals,
    settings: Settings, options: dict[str, Any], notes: list[Note],
) -> Result:  # fmt: skip
    found = scan_tables(scan, totals, models, settings) | {
        "relatives": structure.relatives,
        "components": structure.components.rename_axis("sample_id").reset_index(),
    }
    hits, inflation, features = found["hits"], found["inflation"], found["features"]
    study_wide = settings.threshold / scan.features
    adjusted = [*study.covariates, *split_list(options.get("condition"))]
    adjusted += ["cohort"] if len(study.cohorts) > 1 else []
    notes += [*covariate_notes(study), *sample_notes(study), *structure.notes]
    notes += missing_notes(
        study.dataset,
        "Each was taken as its feature's median, which shrinks the effects.",
    )
    return build_result(
        "gwas", study, found, settings=options | asdict(settings),
        summary=words.summarise(hits, inflation, totals.tested, settings),
        notes=notes + words.scan_notes(totals, inflation, features, hits, settings),
        methods=words.describe_methods(settings, adjusted, structure.components.shape[1]),
        variants={"tested": totals.tested, "left_out": dict(sorted(totals.left_out.items()))},
        screen={"exact_pairs": totals.exact, "least_ratio": totals.screen_ratio},
        thresholds={"genome_wide": settings.threshold, "study_wide": study_wide},
    )  # fmt: skip
