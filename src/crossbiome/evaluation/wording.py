"""What an evaluation says in words: its verdict, its notes and its methods paragraph."""

from collections.abc import Sequence

import pandas as pd

from crossbiome import __version__
from crossbiome.data.dataset import Note
from crossbiome.data.errors import counted, listing
from crossbiome.data.outcome import Outcome
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Fits
from crossbiome.evaluation.tables import Schemes
from crossbiome.models.recipe import Choice, Recipe
from crossbiome.preprocess.step import Sees

SETTINGS = {
    "external": "In the external test",
    "lodo": "In cohorts left out of training",
    "cross": "Trained on one cohort and tested on another",
    "cv": "In cross-validation, which does not test a new cohort",
    "within": "In cross-validation within cohorts, which does not test a new cohort",
}
_DESIGNS = {
    "external": "training on all samples and testing on an external table",
    "lodo": "leave-one-dataset-out validation",
    "cross": "training on each cohort and testing on each other one",
    "cv": "{k_fold} of the pooled samples",
    "within": "{k_fold} within each cohort",
}
_LEARNERS = {
    "forest": "a random forest",
    "xgboost": "gradient-boosted trees (XGBoost)",
    "lasso": "L1-penalised logistic regression",
    "mlp": "a multilayer perceptron",
    "knn": "k nearest neighbours",
    "svm": "a support vector machine with a radial kernel",
}
_STAGES = {
    "filter": "filtering by {}",
    "correct": "batch correction with {}",
    "select": "feature selection with {}",
    "normalise": "{} normalisation",
    "resample": "oversampling with {}",
    "scale": "{} scaling",
}
_MAIN_PARAMETERS = {"forest": "n_estimators", "xgboost": "n_estimators", "knn": "n_neighbors"}


def told_apart(outcome: Outcome, value: float, low: float, high: float, measure: str) -> str:
    """``told CRC from control with a mean AUC of 0.80 (95% interval 0.74 to 0.85)``."""
    classes = f"{' or '.join(outcome.case)} from {' or '.join(outcome.control)}"
    figures = f"{value:.2f} (95% interval {low:.2f} to {high:.2f})"
    if low > 0.5:
        return f"told {classes} with {measure} of {figures}"
    return f"was not shown to tell {classes} better than chance, with {measure} of {figures}"


def verdict(metrics: pd.DataFrame, outcome: Outcome) -> str:
    """One sentence on the first scheme and pipeline that have a score."""
    auc = metrics[metrics["metric"] == "auc"].dropna(subset="value")
    mean = auc[auc["test"] == "mean"].iloc[0]
    cells = auc[(auc["scheme"] == mean.scheme) & (auc["pipeline"] == mean.pipeline)]
    cells = cells[cells["test"] != "mean"]
    if mean.scheme == "cross":
        cells = cells[cells["train"] != cells["test"]]
    measure = "a mean AUC" if len(cells) > 1 else "an AUC"
    finding = told_apart(outcome, mean.value, mean.ci_low, mean.ci_high, measure)
    if len(cells) > 1:
        units = "pairs" if mean.scheme == "cross" else "cohorts"
        finding += f"; the {len(cells)} {units} ranged from {cells['value'].min():.2f}"
        finding += f" to {cells['value'].max():.2f}"
    return f"{SETTINGS[mean.scheme]}, {mean.pipeline} {finding}."


def run_notes(
    metrics: pd.DataFrame, recipes: Sequence[Recipe], schemes: Schemes, fits: Fits
) -> list[Note]:
    notes = []
    splits = [split for own in schemes.values() for split in own]
    if withheld := max(split.withheld for split in splits):
        notes.append(
            Note(
                f"Up to {counted(withheld, 'sample')} were kept out of a model's training, because "
                "their subject or a duplicate was in its test cohort. If studies merely reuse "
                "subject ids, make the ids distinct."
            )
        )
    undefined = metrics[(metrics["status"] != "ok") & (metrics["test"] != "mean")]
    for reason, rows in undefined.groupby("status"):
        where = listing(rows["test"].unique())
        if set(rows["scheme"]) == {"cross"}:
            where = f"some transfers to {where}"
        if rows["pipeline"].nunique() < len(recipes):
            where += f" with {listing(rows['pipeline'].unique())}"
        notes.append(Note(f"No score for {where}: {reason.rstrip('.')}.", warning=True))
    for recipe in recipes:
        models = [fits[recipe, split] for split in splits if not fits[recipe, split].failure]
        if empty := sum(model.features == 0 for model in models):
            text = (
                f"{recipe} selected no feature in {empty} of {len(models)} splits. There, every "
                "sample was given the training share of cases, which is an AUC of 0.5."
            )
            notes.append(Note(text, warning=True))
    return notes


def methods(inputs: Inputs, outcome: Outcome, recipes: Sequence[Recipe], schemes: Schemes) -> str:
    """A paragraph for a paper."""
    features = len(inputs.taxonomies[recipes[0].level])
    values = "relative abundances" if inputs.units.is_abundance else "values"
    sentences = [
        f"We classified {outcome} from the {values} of {counted(features, 'feature')} in "
        f"{counted(len(inputs.y), 'sample')} ({counted(int(inputs.y.sum()), 'case')}) of "
        f"{counted(len(set(inputs.cohort)), 'cohort')}, using crossbiome {__version__} with seed "
        f"{inputs.seed}.",
        *(f"We fitted {_describe(recipe.effective(inputs.units))}." for recipe in recipes),
        f"Performance was estimated by {_and([_design(name, schemes) for name in schemes])}.",
        "Every step was fitted on the training samples alone."
        if all(recipe.sees is Sees.NOTHING for recipe in recipes)
        else "Batch correction used the held-out samples' features, but never their labels.",
    ]
    if len(set(inputs.subject)) < len(inputs.subject):
        sentences.append("No subject had samples on both sides of a split.")
    sentences.append(
        "Metrics were computed within each cohort, and averaged with equal weights. A cohort's 95% "
        "interval rests on a bootstrap of its subjects, and that of the mean also on the variation "
        "between cohorts."
    )
    return " ".join(sentences)


def _design(scheme: str, schemes: Schemes) -> str:
    folds = max(split.fold for split in schemes[scheme])
    repeats = max(split.repeat for split in schemes[scheme])
    k_fold = f"{counted(repeats, 'repeat')} of stratified {folds}-fold cross-validation"
    return _DESIGNS[scheme].format(k_fold=k_fold)


def _describe(recipe: Recipe) -> str:
    *steps, learner = recipe.choices
    text = _LEARNERS[learner.name] + _parameters(learner, recipe)
    if steps:
        text += " after " + _and([_STAGES[c.stage].format(c.name) + _parameters(c) for c in steps])
    if recipe.tune:
        text += f", tuned by {recipe.tune} trials of Bayesian optimisation in inner folds"
    return text


def _parameters(choice: Choice, recipe: Recipe | None = None) -> str:
    """Those that the user set, after the one that a reader would ask for."""
    main = {"filter": "cutoff", "select": "q"}.get(choice.stage) or _MAIN_PARAMETERS.get(
        choice.name
    )
    shown = {main: choice.declares(main)} if main and not (recipe and recipe.tune) else {}
    pairs = [
        f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in (shown | choice.parameters).items()
    ]
    return f" ({', '.join(pairs)})" if pairs else ""


def _and(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]
