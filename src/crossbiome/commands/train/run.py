"""``train``: fit on everything."""

from pathlib import Path
from typing import Unpack

from crossbiome.commands.frame import command
from crossbiome.commands.model_study import load_model_table, model_study
from crossbiome.commands.saving import describe_study, inputs_of, package_versions
from crossbiome.commands.winner import with_winner
from crossbiome.data.journal import Note, announce
from crossbiome.errors import InputError, check_options, listing
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.training import fit_model
from crossbiome.execution.threads import limit_threads
from crossbiome.io.output.atomic import check_file_target
from crossbiome.model_options import TrainOptions
from crossbiome.models.pipeline.grid import chosen_recipes
from crossbiome.models.saved.model import Model
from crossbiome.models.saved.model_file import save_model
from crossbiome.options.declaring import Source

_DESCRIBED = ("samples", "subjects", "features", "units", "cohorts", "outcome")


@command
def train(
    table: Source = None,
    metadata: Source = None,
    *,
    out: Path | str | None = None,
    **options: Unpack[TrainOptions],
) -> Model:
    """Fit one pipeline on all samples.

    It is also fitted without each cohort in turn, for its cut-off and the performance on its card.

    Parameters
    ----------
    table, metadata
        As for `load_dataset`.
    out
        The model file to write.
    **options
        See `TrainOptions`: ``outcome``, ``case``, ``control``, ``model``, ``pipeline`` and more.
        ``pipeline`` may be what `search` returned.
    """
    check_options(options, TrainOptions)
    force, seed = options.get("force", False), options.get("seed", 0)
    if out is not None:
        check_file_target(Path(out), force=force, inputs=inputs_of(options, table, metadata))
    options = with_winner(options)
    recipe, *others = chosen_recipes(options)
    if others:
        raise InputError(
            f"train fits one pipeline, and these options describe {listing([recipe, *others], 3)}. "
            "Choose one; evaluate and search compare several."
        )
    with limit_threads(options.get("threads")):
        study = model_study(load_model_table(table, metadata, options), options)
        announce(study.dataset.notes)
        data = describe_study(study)
        record = {
            # Not the rest: the names of input files are often those of samples.
            "data": {name: data[name] for name in _DESCRIBED},
            "profiler": {name: data.get(name) for name in ("format", "database", "level")},
            "seed": seed,
            "versions": package_versions(),
        }
        inputs = Inputs.of(study, [recipe], options)
        model, notes = fit_model(inputs, recipe, study.dataset, options, record)
    if (card := model.card).holds_samples or card.holds_quantiles:
        notes.append(Note(card.contents, warning=True))
    announce(notes)
    if out is not None:
        save_model(model, out, force=force)
    return model
