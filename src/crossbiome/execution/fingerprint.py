"""Digests that tell whether two computations are the same."""

import hashlib
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
from scipy import sparse

_LIBRARIES = (
    "numpy", "scipy", "pandas", "scikit-learn", "numba", "xgboost", "xgboost-cpu", "optuna",
    "pydeseq2", "jax",
)  # fmt: skip


def fingerprint(*items: object) -> str:
    """A digest of arrays by their contents, and of anything else by its ``repr``."""
    digest = hashlib.sha256()
    for item in items:
        if isinstance(item, sparse.csr_array):
            item = fingerprint(item.shape, item.data, item.indices, item.indptr)
        elif isinstance(item, np.ndarray) and item.dtype == object:
            item = item.tolist()
        elif isinstance(item, np.ndarray):
            contents = hashlib.sha256(np.ascontiguousarray(item).data).hexdigest()
            item = (item.dtype.str, item.shape, contents)
        digest.update(repr(item).encode() + b"\0")
    return digest.hexdigest()


@cache
def library_versions() -> dict[str, str]:
    """The installed versions of the libraries that results depend on."""
    found = {}
    for name in _LIBRARIES:
        try:
            found[name] = version(name)
        except PackageNotFoundError:  # an extra, or XGBoost's other name
            continue
    return found


@cache
def code_fingerprint() -> str:
    """Changes with any edit to crossbiome, released or not, and with its libraries' versions."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return fingerprint(library_versions(), *(path.read_bytes() for path in sources))
