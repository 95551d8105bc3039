"""What the models read: abundances against the typical feature's, at an even depth."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from crossbiome.cohorts.depth import DepthCorrection
from crossbiome.commands.associate.scatter import midranks
from crossbiome.commands.associate.terms import NullDesign, TermDesign
from crossbiome.data.dataset import Dataset
from crossbiome.data.units import dense, scale_rows
from crossbiome.stats.regression.ordinal import quantile_categories

_DRAWS, _GROUPS = 7, 5
_BLOCK_CELLS = 1_000_000


def log_scales(depth: DepthCorrection, null: NullDesign) -> np.ndarray:
    """What turns log relative abundances into log ratios to the typical common feature."""
    reads = depth.factors / depth.study.dataset.share_factors()
    return null.residuals(np.log(reads * depth.shares) - depth.level)


def typical_draw(
    depth: DepthCorrection, design: TermDesign, scales: np.ndarray, features: np.ndarray
) -> Dataset:
    """Each of these features from the thinning in which its link with the term is most typical.

    So one fit comes close to the mean of many.
    """
    whole, term = depth.study.dataset, np.linalg.qr(design.adjusted)[0]
    blocks = np.array_split(features, 1 + len(features) * len(term) // _BLOCK_CELLS)
    width = len(whole.features)
    tables, scores = [], np.zeros((_DRAWS, width, term.shape[1]))
    for draw in range(_DRAWS):
        drawn = depth.corrected(draw, _DRAWS)
        scaled = scale_rows(drawn.values, scales * drawn.share_factors())
        for block in blocks:
            categories = quantile_categories(dense(scaled[:, block]), _GROUPS)
            scores[draw, block] = midranks(categories.T) @ term
        tables.append(sparse.csc_array(drawn.values))
    apart = np.square(scores - scores.mean(axis=0)).sum(axis=2).round(6)
    values = sparse.hstack(tables, format="csc")[:, apart.argmin(axis=0) * width + np.arange(width)]
    reads = None if whole.depth is None else whole.depth * depth.shares
    return replace(whole, values=sparse.csr_array(values, dtype=float), depth=reads)
