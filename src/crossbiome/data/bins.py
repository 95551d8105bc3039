"""How a table of novel organisms says which samples' reads shaped its features.

Each set of bins has an id, which is part of its features' names. Beside them stands the column
``shaped_ID``, so that the fact goes wherever the table does.
"""

import re

import numpy as np

from crossbiome.data.dataset import Dataset

SET_ID = re.compile(r"x[0-9a-f]{10}")
SHAPED = "shaped_"


def shaping_samples(dataset: Dataset) -> dict[str, np.ndarray]:
    """For each set of bins among the features, the mask of the samples that shaped it."""
    found = {}
    for heading, cells in dataset.metadata.items():
        name = str(heading).removeprefix(SHAPED)
        if name != heading and SET_ID.fullmatch(name) and any(name in f for f in dataset.features):
            found[name] = cells.isin(["yes"]).to_numpy()
    return found
