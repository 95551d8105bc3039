"""A scan as tidy tables: the test of each term, and each of its effects."""

import numpy as np
import pandas as pd

from crossbiome.commands.associate.designs import Question
from crossbiome.commands.associate.fitting import Answers
from crossbiome.commands.associate.options import MODELS, AssociateOptions
from crossbiome.commands.associate.pooling import pool_answers
from crossbiome.commands.associate.scan import Scanned
from crossbiome.commands.associate.words import SHANNON, leading
from crossbiome.data.study import ONE_COHORT, Study
from crossbiome.stats.meta import POOLED
from crossbiome.stats.multiple import adjust_p
from crossbiome.stats.regression.counts import COUNT, PRESENCE, ZERO
from crossbiome.stats.regression.linear import t_interval, t_test
from crossbiome.stats.regression.nested import Adjustment
from crossbiome.stats.regression.newton import SEPARATION

Columns = dict[str, np.ndarray]

_KEYS = ["feature", "term", "cohort", "method"]
_ESTIMATE = ["effect", "se", "ci_low", "ci_high"]
_RATIO = ["ratio", "ratio_low", "ratio_high"]
_ADJUSTMENTS = np.array(
    [", ".join(flag.label for flag in Adjustment(flags)) for flags in range(2 ** len(Adjustment))],
    dtype=object,
)
_POOLING = ["cohorts", "tau2", "i2"]


def tabulate(
    study: Study, scanned: list[Scanned], options: AssociateOptions
) -> dict[str, pd.DataFrame]:
    """``results`` and ``effects``. Corrections span all features and terms of a model and cohort.

    Shannon diversity, whose model is linear, counts among the tests of the first model.
    """
    features = study.dataset.features.to_numpy(dtype=object)
    several = study.cohorts != [ONE_COHORT]
    tests, effects = [], []
    for number, own in enumerate(scanned):
        for name in own.independent[0].answers:
            found: dict[str, tuple[Answers, pd.DataFrame | None]]
            found = {cohort: (cell.answers[name], None) for cohort, cell in own.cohorts.items()}
            if several:
                parts = [cell.answers[name] for cell in own.independent]
                found = {POOLED: pool_answers(parts, options)} | found
            else:
                found = {POOLED: found[ONE_COHORT]}
            for place, (cohort, (answers, pooling)) in enumerate(found.items()):
                keys = {
                    "feature": np.array([SHANNON], dtype=object) if name == SHANNON else features,
                    "term": own.term.name,
                    "cohort": cohort,
                    "method": "linear" if name == SHANNON else name,
                    "term_place": number,
                    "cohort_place": place,
                    "family": 0 if name == SHANNON else options.models.index(name),
                }
                each = _effects(answers, own.contrasts, str(keys["method"]), pooling, several)
                tests.append(_spread(keys, len(answers.p)) | _tests(answers, each, own.contrasts))
                effects.append(_listed(_spread(keys, len(answers.p)), answers, each))
    results = _corrected(_frame(tests), options.fdr)
    pooling_columns = _POOLING if several else []
    listed = _frame(effects).sort_values(
        ["family", "cohort_place", "term_place", "feature"], kind="stable", ignore_index=True
    )
    return {
        "results": results[
            [
                *_KEYS,
                *_ESTIMATE,
                "p",
                "q",
                "n",
                "status",
                "significant",
                "p_bonferroni",
                "q_term",
                "statistic",
                "df",
                "level",
                "reference",
                *_RATIO,
                "adjustments",
                *pooling_columns,
            ]
        ],
        "effects": listed[
            [
                *_KEYS,
                "level",
                "reference",
                "part",
                *_ESTIMATE,
                "p",
                *_RATIO,
                "status",
                *pooling_columns,
            ]
        ],
    }


def _spread(keys: dict[str, object], count: int) -> Columns:
    return {
        name: np.full(count, value, dtype=int if isinstance(value, int) else object)
        for name, value in keys.items()
    }


def _frame(pieces: list[Columns]) -> pd.DataFrame:
    return pd.DataFrame({name: np.concatenate([p[name] for p in pieces]) for name in pieces[0]})


def _effects(
    answers: Answers,
    contrasts: pd.DataFrame,
    method: str,
    pooling: pd.DataFrame | None,
    several: bool,
) -> Columns:
    """Features x effects."""
    model, shape = MODELS[method], answers.effect.shape
    parts = [COUNT, PRESENCE if model.hurdle else ZERO] if model.response == "counts" else [""]
    labels = {name: np.tile(contrasts[name].to_numpy(object), len(parts)) for name in contrasts}
    labels["part"] = np.repeat(np.array(parts, dtype=object), len(contrasts))
    found = {name: np.broadcast_to(values, shape) for name, values in labels.items()}
    if pooling is None:
        effect, se = np.where(answers.separated, np.nan, [answers.effect, answers.se])
        df = np.nan_to_num(answers.residual_df, nan=np.inf, posinf=np.inf)[:, None]
        found |= dict(zip(_ESTIMATE, (effect, se, *t_interval(effect, se, df)), strict=True))
        found["p"] = t_test(effect, se, df)
        found |= dict.fromkeys(_POOLING if several else [], np.full(shape, np.nan))
    else:
        names = (*_ESTIMATE, "p", *_POOLING)
        found |= {name: pooling[name].to_numpy(dtype=float).reshape(shape) for name in names}
    with np.errstate(over="ignore"):
        for ratio, name in zip(_RATIO, ("effect", "ci_low", "ci_high"), strict=True):
            found[ratio] = np.exp(found[name]) if model.ratio else np.full(shape, np.nan)
    found["status"] = np.where(answers.separated, SEPARATION, "").astype(object)
    return found


def _tests(answers: Answers, effects: Columns, contrasts: pd.DataFrame) -> Columns:
    """A term with one contrast shows its effect; in a count model, that on the count."""
    count = len(answers.p)
    shown = {
        name: values[:, 0]
        if len(contrasts) == 1
        else np.full(count, "" if values.dtype == object else np.nan, values.dtype)
        for name, values in effects.items()
    }
    if "cohorts" in effects:
        shown["cohorts"] = np.fmax.reduce(effects["cohorts"], axis=1, initial=np.nan)
    shown["adjustments"] = _ADJUSTMENTS[np.where(np.isnan(answers.p), 0, answers.adjustments)]
    return shown | {
        name: getattr(answers, name) for name in ("p", "n", "status", "statistic", "df")
    }


def _listed(keys: Columns, answers: Answers, effects: Columns) -> Columns:
    """One row for each effect that was estimated, or is infinite."""
    rows, columns = np.nonzero(np.isfinite(answers.effect) | answers.separated)
    return {name: values[rows] for name, values in keys.items()} | {
        name: values[rows, columns] for name, values in effects.items()
    }


def _corrected(results: pd.DataFrame, fdr: float) -> pd.DataFrame:
    family = ["family", "cohort_place"]
    p = results.groupby(family)["p"]
    results = results.assign(
        q=p.transform(adjust_p),
        p_bonferroni=np.minimum(results["p"] * p.transform("count"), 1),
        q_term=results.groupby([*family, "term_place"])["p"].transform(adjust_p),
    )
    results["significant"] = results["q"] < fdr
    return results.sort_values([*family, "p", "term_place", "feature"], ignore_index=True)


def describe_terms(
    scanned: list[Scanned], results: pd.DataFrame, options: AssociateOptions
) -> pd.DataFrame:
    """One row a term: how it was read, its samples, and what the first model found."""
    rows, described = leading(results, options.models[0]), []
    verdicts = {
        "tested": rows["p"].notna(),
        "significant": rows["significant"],
        "significant_bonferroni": rows["p_bonferroni"] < options.fdr,
    }
    found = pd.DataFrame(verdicts).groupby(rows["term"]).sum().to_dict("index")
    for own in scanned:
        term = own.term
        cells = [cell for cell in own.cohorts.values() if isinstance(cell.question, Question)]
        kind = "labels" if term.references else "number"
        kept = [cell.kept_reads.min() for cell in cells if cell.kept_reads is not None]
        reasons = [cell.question for cell in own.cohorts.values()]
        described.append(
            {
                "term": term.name,
                "kind": "proportions"
                if term.share
                else "group"
                if term.values.shape[1] > 1
                else kind,
                "reference": term.share or ", ".join(term.references.values()),
                "contrasts": len(own.contrasts),
                "n": sum(cell.samples for cell in cells),
                "missing": int(term.values.isna().to_numpy().any(axis=1).sum()),
                "variance_inflation": max(
                    (c.question.inflation for c in cells if isinstance(c.question, Question)),
                    default=float("nan"),
                ),
                "least_reads_kept": float(min(kept, default=1)),
                **found[term.name],
                "status": "" if cells else max(reasons, key=reasons.count),
            }
        )
    return pd.DataFrame(described)
