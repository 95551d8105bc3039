"""What steps and learners check about their parameters and their input."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from crossbiome.data.units import Matrix
from crossbiome.errors import InputError


def check_number(
    step: BaseEstimator,
    name: str,
    *,
    least: float | None = None,
    most: float = math.inf,
    whole: bool = False,
) -> None:
    """Refuse a parameter outside its range. Without ``least`` it must be above zero."""
    value = getattr(step, name)
    if (
        isinstance(value, Integral if whole else Real)
        and not isinstance(value, bool)
        and math.isfinite(value)
        and (float(value) > 0 if least is None else float(value) >= least)
        and float(value) <= most
    ):
        return
    wanted = "a whole number" if whole else "a number"
    wanted += " above 0" if least is None else f" of at least {least:g}"
    wanted += f" and at most {most:g}" if math.isfinite(most) else ""
    raise InputError(f"{type(step).__name__}: {name} must be {wanted}, not {value!r}.")


def check_option(step: BaseEstimator, name: str, *options: object) -> None:
    value = getattr(step, name)
    if value not in options:
        wanted = " or ".join(map(repr, options))
        raise InputError(f"{type(step).__name__}: {name} must be {wanted}, not {value!r}.")


def check_table(step: BaseEstimator, X: Any, *, fitting: bool) -> Matrix:
    """``X`` as finite floats, in rows. Fitting records its columns; later calls must match them."""
    if not fitting:
        check_is_fitted(step)
    if _is_ready(step, X) and (fitting or X.shape[1] == step.n_features_in_):
        step.n_features_in_ = X.shape[1]
    else:
        # NumPy sums a row of a column-major array in another order than the same row alone.
        X = validate_data(step, X, reset=fitting, accept_sparse="csr", dtype=np.float64, order="C")
    if sparse.issparse(X):
        X = sparse.csr_array(X)
    if get_tags(step).input_tags.positive_only and X.min() < 0:
        raise InputError(
            f"Negative values in data: {type(step).__name__} needs abundances, and the table goes "
            f"down to {X.min():.3g}. Leave this step out for values that are already on a log "
            "scale, or give it the untransformed table."
        )
    return X


def _is_ready(step: BaseEstimator, X: Any) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, have nothing to do."""
    return (
        type(X) is np.ndarray
        and (X.ndim, X.dtype, X.flags.c_contiguous) == (2, np.float64, True)
        and X.size > 0
        and not hasattr(step, "feature_names_in_")
        and math.isfinite(np.vdot(X, X))
    )
