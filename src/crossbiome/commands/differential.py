"""Find biomarkers, by cohort and pooled."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Unpack

from scipy import sparse

from crossbiome.analysis.differential import text
from crossbiome.analysis.differential.contrasts import define_contrasts
from crossbiome.analysis.differential.inputs import (
    NORMALISATIONS,
    Settings,
    default_method,
    require_suitable,
)
from crossbiome.analysis.differential.markers import find_markers, tabulate
from crossbiome.analysis.differential.methods import METHODS
from crossbiome.analysis.samples import in_id_order, sample_notes
from crossbiome.commands.frame import command
from crossbiome.commands.loading import load_study
from crossbiome.commands.saving import build_result, check_out, save
from crossbiome.data.errors import InputError, check_options, choose, listing
from crossbiome.execution.threads import limit_threads
from crossbiome.io.load import Source
from crossbiome.io.result import Result
from crossbiome.options import AnalysisOptions, split_list
from crossbiome.stats.design import formula_variables
from crossbiome.stats.differential.deseq2 import require_pydeseq2
from crossbiome.stats.differential.maaslin2 import SCALES
from crossbiome.stats.meta import ESTIMATORS, INTERVALS


@command
def differential(
    table: Source = None,
    metadata: Source = None,
    *,
    method: list[str] | str | None = None,
    covariates: list[str] | str | None = None,
    formula: str | None = None,
    reference: list[str] | str | None = None,
    normalise: str | None = None,
    transform: str | None = None,
    min_prevalence: float | None = None,
    fdr: float = 0.05,
    estimator: str = "reml",
    interval: str = "wald",
    out: Path | str | None = None,
    **options: Unpack[AnalysisOptions],
) -> Result:
    """Test every feature against an outcome in each cohort, and pool the cohorts' estimates.

    Parameters
    ----------
    table, metadata
        The feature table and the sample sheet: paths or data frames.
    method
        One or more of two-part, wilcoxon, wilcoxon-blocked, ttest, maaslin2, lefse, ancombc,
        ancombc2, metagenomeseq and deseq2; the report leads with the first. The default is
        two-part, or wilcoxon for unbounded values such as log expression. Concentrations take
        two-part, the Wilcoxon tests, ttest and maaslin2, and are never divided by their sum.
    covariates
        Metadata columns to adjust for.
    formula
        The model, such as ``diagnosis * sex + age``. Each term that involves the outcome is tested.
    reference
        Reference levels, as ``sex=female``. A level alone is the outcome's, if it has over two
        classes; by default that is the control, or else the largest.
    normalise
        tss, tmm or css. By default each method uses its authors' choice.
    transform
        log, ast (arcsine square root) or none, for ttest (default none) and maaslin2 (log).
    min_prevalence
        Test features present in at least this share of all samples. By default all are tested,
        except that maaslin2, ancombc and ancombc2 keep their authors' 0.1.
    fdr
        A feature is significant when its q-value is below this.
    estimator
        Of the variance between cohorts: reml, or dl for DerSimonian-Laird.
    interval
        Of the pooled effect: wald or knapp-hartung.
    out
        A folder for the tables, figures and report.
    **options
        ``outcome``, ``case``, ``control``, ``cohort``, ``subject`` and the other shared options.

    Returns
    -------
    Result
        ``results`` has a row for each feature, term, cohort and method, with cohort ``pooled`` for
        the overall result. ``agreement`` says which methods and cohorts found each feature.
    """
    check_options(options, AnalysisOptions)
    check_out(out, options, table, metadata)
    settings = Settings(
        tuple(dict.fromkeys(choose(name, METHODS, "method") for name in split_list(method))),
        normalise and choose(normalise, NORMALISATIONS, "normalisation"),
        transform and choose(transform, SCALES, "transform"),
        min_prevalence, fdr, choose(estimator, ESTIMATORS, "estimator"),
        choose(interval, INTERVALS, "interval"), options.get("seed", 0),
    )  # fmt: skip
    if formula is not None and covariates:
        raise InputError("Give --covariates or --formula, not both.")
    variables = covariates if formula is None else formula_variables(formula)
    study = in_id_order(load_study(table, metadata, options, covariates=variables))
    if study.outcome is None:
        raise InputError("differential needs --outcome, the metadata column to test.")
    settings = replace(settings, methods=settings.methods or (default_method(study.dataset),))
    _check(settings)
    require_suitable(study.dataset.units, settings)
    contrasts, notes = define_contrasts(study, study.outcome, formula, split_list(reference))
    with limit_threads(options.get("threads")):
        findings = find_markers(study, contrasts, settings)
    # With many features and cohorts the tables are as large as the values, which can now go.
    blank = sparse.csr_array(study.dataset.values.shape)
    study = replace(study, dataset=replace(study.dataset, values=blank))
    tables = tabulate(findings)
    notes += sample_notes(study) + findings.notes
    model = {"covariates": covariates, "formula": formula, "reference": reference}
    result = build_result(
        "differential", study, tables, notes=notes,
        summary=text.summary(tables["results"], contrasts, settings),
        settings=asdict(settings) | model | dict(options),
        methods=text.methods_paragraph(study, contrasts, settings, formula),
        terms=text.describe_terms(contrasts),
        effects={name: text.describe_effect(name, settings) for name in settings.methods},
    )  # fmt: skip
    return save(result, out, options)


def _check(settings: Settings) -> None:
    if not 0 < settings.fdr <= 1:
        raise InputError(f"--fdr is a share such as 0.05, not {settings.fdr:g}.")
    if not 0 <= (settings.min_prevalence or 0) <= 1:
        raise InputError(f"--min-prevalence is a share such as 0.1, not {settings.min_prevalence}.")
    for option, value, able in (
        (
            "--normalise",
            settings.normalise,
            [n for n, m in METHODS.items() if not m.normalises_itself],
        ),
        ("--transform", settings.transform, [n for n, m in METHODS.items() if m.scale]),
    ):
        if value and not set(able) & set(settings.methods):
            raise InputError(
                f"{option} has no effect on {listing(settings.methods)}; it is for {listing(able)}."
            )
    if "deseq2" in settings.methods:
        require_pydeseq2()
