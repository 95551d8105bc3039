"""``train``: fit on everything."""

from pathlib import Path
from typing import Unpack

from crossbiome.commands.loading import announce, load_study
from crossbiome.commands.saving import describe_study, package_versions
from crossbiome.data.errors import InputError, check_options, listing
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.training import fit_model
from crossbiome.execution.threads import limit_threads
from crossbiome.io.atomic import check_file_target
from crossbiome.io.load import Source
from crossbiome.model_options import TrainOptions
from crossbiome.models.grid import chosen_recipes
from crossbiome.models.model import Model
from crossbiome.models.model_file import save_model


def train(
    table: Source = None,
    metadata: Source = None,
    *,
    out: Path | str | None = None,
    **options: Unpack[TrainOptions],
) -> Model:
    """Fit one pipeline on all samples.

    Parameters
    ----------
    table, metadata
        As for `load_dataset`.
    out
        The model file to write.
    **options
        See `TrainOptions`: ``outcome``, ``case``, ``control``, ``model``, ``pipeline`` and more.
    """
    check_options(options, TrainOptions)
    force, seed = options.get("force", False), options.get("seed", 0)
    if out is not None:
        check_file_target(Path(out), force=force)
    recipe, *others = chosen_recipes(options)
    if others:
        raise InputError(
            f"train fits one pipeline, and these options describe {listing([recipe, *others], 3)}. "
            "Choose one; evaluate and search compare several."
        )
    with limit_threads(options.get("threads")):
        study = load_study(table, metadata, options, covariates=options.get("protect"))
        announce(study.dataset.notes)
        record = {
            "data": describe_study(study),
            "seed": seed,
            "versions": package_versions(),
        }
        model = fit_model(Inputs.of(study, [recipe], options), recipe, study.dataset, record)
    if out is not None:
        save_model(model, out, force=force)
    return model
