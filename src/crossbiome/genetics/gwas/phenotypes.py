"""What the variants are tested against: some of a table's features, or distances."""

import numpy as np

from crossbiome.data.columns import fold
from crossbiome.data.dataset import Dataset
from crossbiome.data.errors import InputError, listing, suggestion
from crossbiome.data.taxonomy import short_name
from crossbiome.data.units import dense


def given_distances(dataset: Dataset) -> np.ndarray | None:
    """The table itself, if its features are its samples."""
    columns = dataset.features.get_indexer(dataset.samples)
    if (columns < 0).any():
        return None
    distances = dense(dataset.values[:, columns]).astype(float)
    if distances.diagonal().any() or not np.allclose(distances, distances.T, atol=1e-5):
        raise InputError(
            "The table's rows and columns are the same samples, but it is no distance matrix, "
            "which is symmetric and has zeros on its diagonal. Export the full matrix."
        )
    return distances


def chosen_features(dataset: Dataset, names: list[str]) -> np.ndarray:
    """A mask of the features that have these names, with or without their lineages."""
    if not names:
        return np.ones(len(dataset.features), bool)
    features = dataset.features.to_series()
    whole, short = (spelt.map(_key) for spelt in (features, features.map(short_name)))
    for name in names:
        if not ((whole == _key(name)) | (short == _key(short_name(name)))).any():
            hint = suggestion(name, features.map(short_name))
            raise InputError(f"--features: the table has no {listing([name])}.{hint}")
    by_whole = [_key(name) for name in names if (whole == _key(name)).any()]
    by_short = [_key(short_name(name)) for name in names if _key(name) not in by_whole]
    return (whole.isin(by_whole) | short.isin(by_short)).to_numpy()


def _key(name: str) -> str:
    return fold(name.replace("_", " "))
