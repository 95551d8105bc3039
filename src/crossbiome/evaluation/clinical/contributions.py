"""Each feature's contributions to the held-out scores, summed up across samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from crossbiome.data.taxonomy import completed, text_of
from crossbiome.data.units import dense
from crossbiome.evaluation.inputs import ModelInputs
from crossbiome.execution.executor import Executor
from crossbiome.models.explain.ensembles import backgrounds_of, explain_ensemble
from crossbiome.models.pipeline.ensemble import Trainer
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.validation.splits import Split

_DETAILED = 15


class _Work(NamedTuple):
    recipe: Recipe
    split: Split


def contribution_tables(
    inputs: ModelInputs, executor: Executor, recipe: Recipe, splits: Sequence[Split]
) -> dict[str, pd.DataFrame]:
    """A summary of every feature, and each sample's values for the main ones.

    ``correlation`` is that of a feature's ranks with its contributions, and gives ``direction``.
    """
    found: dict[Split, tuple[np.ndarray, np.ndarray]] = {}
    tasks = [_Work(inputs.effective(recipe), split) for split in splits]
    executor.run(
        _explain, tasks, lambda work, explained: found.update({work.split: explained}), "Explaining"
    )
    used = np.unique(np.concatenate([found[split][0] for split in splits]))
    rows = np.concatenate([split.test for split in splits])
    terms, first = np.zeros((len(rows), len(used))), 0
    for columns, explained in map(found.__getitem__, splits):
        terms[first : first + len(explained), np.searchsorted(used, columns)] = explained
        first += len(explained)

    values = dense(inputs.whole(recipe.level).keep(used).X[rows])
    ranks = rankdata(values, axis=0) - (len(rows) + 1) / 2
    scale = ranks.std(axis=0) * terms.std(axis=0)
    correlation = (ranks * terms).mean(axis=0) / np.where(scale > 0, scale, np.inf)
    up, down = inputs.target.contrasts(inputs.y)
    taxonomy = inputs.taxonomies[recipe.level].iloc[used]
    summary = pd.DataFrame(
        {
            "feature": taxonomy.index,
            "label": text_of(completed(taxonomy), "label"),
            "mean_absolute": np.abs(terms).mean(axis=0),
            "correlation": correlation,
            "direction": np.select([correlation > 0, correlation < 0], [up, down], ""),
        }
    ).sort_values("mean_absolute", ascending=False, kind="stable")
    points = pd.concat(
        pd.DataFrame({"feature": feature, "sample_id": inputs.samples[rows]}).assign(
            test=inputs.cohort[rows], value=values[:, place], contribution=terms[:, place]
        )
        for place, feature in summary["feature"].head(_DETAILED).items()
    )
    return {
        "contributions": summary.reset_index(drop=True),
        "sample_contributions": points.reset_index(drop=True),
    }


def _explain(inputs: ModelInputs, work: _Work) -> tuple[np.ndarray, np.ndarray]:
    """The columns that the split's model uses, and their terms."""
    recipe = work.recipe
    columns = inputs.columns(recipe.level, inputs.barred(work.split))
    training, fill = inputs.training(recipe.level, work.split.train)
    test = inputs.parts[recipe.level].held_out(work.split.test).filled(fill)
    training, test = training.keep(columns), test.keep(columns)
    ensemble, _ = Trainer(training, inputs.target, inputs.seed, test).fit(recipe, importance=False)
    terms = explain_ensemble(ensemble, backgrounds_of(ensemble, training), test).terms
    return columns[ensemble.used], terms
