"""The one way to compile a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, free of the GIL, and cache on disk where there is a writable place.

    Division follows NumPy: by zero it gives inf or NaN. Numba's cache misses edits in other
    files, so keep a kernel in the same file as the kernels that it calls.
    """
    compile_ = numba.njit  # noqa: TID251
    try:
        return cast(Function, compile_(function, nogil=True, error_model="numpy", cache=True))
    except RuntimeError:  # nowhere to cache
        return cast(Function, compile_(function, nogil=True, error_model="numpy"))
