"""Find biomarkers, by cohort and pooled."""

from dataclasses import replace

from scipy import sparse

from crossbiome.cohorts.design import unit_advice
from crossbiome.cohorts.samples import in_id_order, sample_notes
from crossbiome.commands._frame.command import command
from crossbiome.commands._frame.loading import load_study
from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.commands._frame.run import Run
from crossbiome.commands.differential import words
from crossbiome.commands.differential.confounding import with_recount
from crossbiome.commands.differential.contrasts import define_contrasts
from crossbiome.commands.differential.markers import find_markers, tabulate
from crossbiome.commands.differential.methods import METHODS
from crossbiome.commands.differential.options import DifferentialOptions, MethodName
from crossbiome.data.dataset import Dataset
from crossbiome.data.taxonomy import short_name
from crossbiome.data.units import Units
from crossbiome.errors import InputError, listing
from crossbiome.io.output.result import Result
from crossbiome.stats.meta import POOLED
from crossbiome.stats.regression.design import formula_variables


@command(DifferentialOptions)
def differential(options: DifferentialOptions, run: Run) -> Result:
    """Test every feature against an outcome in each cohort, and pool the cohorts' estimates.

    Returns
    -------
    Result
        ``results`` has a row for each feature, term, cohort and method, with cohort ``pooled`` for
        the overall result. ``agreement`` says which methods and cohorts found each feature. With
        cohorts, ``single_cohort`` has the findings that rest on one, and so are not pooled.

    Examples
    --------
    >>> result = crossbiome.differential(
    ...     "abundance.tsv", "metadata.tsv", outcome="diagnosis", case="CRC", cohort="study"
    ... )
    >>> markers = result.results.query("cohort == 'pooled' and significant")
    """
    formula = options.formula
    variables = options.covariates if formula is None else formula_variables(formula)
    blocks = formula is None and not any(METHODS[name].two_groups_only for name in options.method)
    study = in_id_order(load_study(options, covariates=variables, blocks=blocks))
    if study.outcome is None:
        raise InputError("differential needs --outcome, the metadata column to test.")
    run.options = options = replace(
        options, method=options.method or _default_method(study.dataset)
    )
    _check_methods(options)
    _require_suitable(study.dataset.units, options)
    contrasts, notes = define_contrasts(study, study.outcome, formula, list(options.reference))
    rows, tables, remarks = find_markers(study, contrasts, options)
    study = with_recount(study, options)
    # With many features and cohorts the tables are as large as the values, which can now go.
    blank = sparse.csr_array(study.dataset.values.shape)
    study = replace(study, dataset=replace(study.dataset, values=blank))
    tables = tabulate(rows, unit_advice(study)) | tables
    return run.result(
        tables,
        study=study,
        summary=words.summary(tables, contrasts, options),
        notes=notes + sample_notes(study) + remarks,
        methods=words.methods_paragraph(study, contrasts, options),
        terms=words.describe_terms(contrasts),
        effects={name: words.describe_effect(name, options) for name in options.method},
    )


def show(result: Result, options: DifferentialOptions) -> None:
    rows = result.results
    rows = rows[(rows["cohort"] == POOLED) & (rows["method"] == rows["method"].iloc[0])]
    top = rows[rows["significant"]].groupby("term", sort=False).head(10)
    if not top.empty:
        top = top.assign(feature=top["feature"].map(short_name))
        print_table(top.filter(["feature", "term", "part", "effect", "ci_low", "ci_high", "q"]))
    print_result(result)


def _check_methods(options: DifferentialOptions) -> None:
    normalising = [name for name, method in METHODS.items() if not method.normalises_itself]
    transforming = [name for name, method in METHODS.items() if method.scale]
    for option, value, able in (
        ("--normalise", options.normalise, normalising),
        ("--transform", options.transform, transforming),
    ):
        if value and not set(able) & set(options.method):
            raise InputError(
                f"{option} has no effect on {listing(options.method)}; it is for {listing(able)}."
            )
    for name in options.method:
        METHODS[name].check()


def _default_method(dataset: Dataset) -> MethodName:
    """Unbounded values have no absence to test."""
    return "wilcoxon" if dataset.units is Units.UNBOUNDED else "two-part"


def _require_suitable(units: Units, options: DifferentialOptions) -> None:
    """Refuse the methods and options that would take other values for abundances."""
    if units.is_abundance:
        return
    needs, scales, held = ["numbers"], [None, "none"], "unbounded values"
    if units is Units.CONCENTRATIONS:
        needs, scales, held = ["numbers", "absences"], [None, "none", "log"], "concentrations"
    able = [name for name, method in METHODS.items() if method.needs in needs]
    unfit = [name for name in options.method if name not in able]
    remedy = f"Choose from {listing(able)}" if unfit else "Leave it out"
    if options.transform not in scales:
        unfit.append(f"--transform {options.transform}")
    if options.normalise is not None:
        unfit.append(f"--normalise {options.normalise}")
    if unfit:
        raise InputError(
            f"{unfit[0]} needs abundances, but the table holds {held}. {remedy}, or say what the "
            "values are with --units."
        )
