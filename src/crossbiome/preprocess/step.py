"""What a pipeline step is.

A step is a scikit-learn estimator. Beyond ``X`` and ``y``, its ``fit`` names as keywords the
facts that it needs about each sample, and the pipeline passes just those: ``cohort``,
``subject``, ``depth`` (reads), ``covariates`` and the others of
`crossbiome.models.pipeline.part.Part`. ``transform`` may name them too.

``X`` holds fractions for abundance tables, and any other values as they are, with none missing.
It is a sparse array only if the step's scikit-learn tags accept that.

All that ``fit`` learns lives in attributes whose names end in an underscore, as NumPy arrays of
numbers or text, JSON values or registered learners. The model file stores exactly these.

A step changes ``X`` in one of three ways:

- it keeps some columns (``get_support``, from scikit-learn's ``SelectorMixin``);
- it changes values (``transform``), and gives ``get_support`` too if it also drops columns;
- it changes the training rows only (``fit_resample``, which returns the new ``X`` and ``y``). A new
  row has the cohort and subject of the given row that ``sample_indices_`` names, or without that
  attribute of the nearest one.
"""

from enum import StrEnum


class Sees(StrEnum):
    """What a step sees of held-out samples; its attribute ``sees`` says which.

    With ``NOTHING``, the default, each row is transformed on its own. A step that sees
    ``FEATURES`` has ``adapt(X, cohort=...)``, which returns a copy that has learned from the
    held-out rows. No step is ever given held-out labels unless it declares ``LABELS``.
    """

    NOTHING = "nothing"
    FEATURES = "features"
    LABELS = "labels"


def most_seen(*declared: str) -> Sees:
    return max(map(Sees, declared), key=list(Sees).index)
