"""What the models read: abundances against the typical feature's, at an even depth."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from crossbiome.cohorts.depth import DepthCorrection
from crossbiome.commands.associate.scatter import midranks
from crossbiome.commands.associate.terms import NullDesign, TermDesign
from crossbiome.data.dataset import Dataset
from crossbiome.data.units import Matrix, Units, scale_rows
from crossbiome.stats.regression.ordinal import quantile_categories

_DRAWS, _GROUPS = 7, 5
_BLOCK_CELLS = 1_000_000


def log_scales(depth: DepthCorrection, null: NullDesign) -> np.ndarray:
    """What turns log relative abundances into log ratios to the typical common feature."""
    reads = depth.factors / depth.study.dataset.share_factors()
    return null.residuals(np.log(reads * depth.shares) - depth.level)


def log_spread(values: Matrix, scales: np.ndarray) -> float:
    """The typical standard deviation of a feature's scaled log values, where it is present."""
    logs = sparse.csr_array(scale_rows(values, scales))
    logs.eliminate_zeros()
    columns, data = logs.indices, np.log(logs.data)
    held = np.bincount(columns)
    centred = data - (np.bincount(columns, data) / np.maximum(held, 1))[columns]
    common = held >= held.max() / 2
    return float(np.median(np.bincount(columns, centred**2)[common] / held[common]) ** 0.5)


def typical_draw(
    depth: DepthCorrection, design: TermDesign, scales: np.ndarray, features: np.ndarray
) -> Dataset:
    """Each of these features from the thinning in which its link with the term is most typical.

    So one fit comes close to the mean of many.
    """
    whole, term = depth.study.dataset, np.linalg.qr(design.adjusted)[0]
    # With each sample's largest feature, none is spared for coming out empty.
    columns = np.union1d(features, whole.values.argmax(axis=1))
    part = replace(depth, study=replace(depth.study, dataset=whole.take_features(columns)))
    kept = depth.shares if whole.units is Units.COUNTS else np.ones(len(term))
    factors, width = scales * whole.share_factors() / kept, len(columns)
    blocks = np.array_split(np.arange(width), min(width, 1 + width * len(term) // _BLOCK_CELLS))
    tables, scores = [], np.zeros((_DRAWS, width, term.shape[1]))
    for draw in range(_DRAWS):
        drawn = sparse.csc_array(part.corrected(draw, _DRAWS).values)
        for block in blocks:
            categories = quantile_categories(drawn[:, block].toarray() * factors[:, None], _GROUPS)
            scores[draw, block] = midranks(categories.T) @ term
        tables.append(drawn)
    apart = np.square(scores - scores.mean(axis=0)).sum(axis=2).round(6)
    chosen = apart.argmin(axis=0) * width + np.arange(width)
    # The other features count only towards the totals, for which their expectation serves.
    tables.append(sparse.csc_array(scale_rows(whole.values, kept)))
    places = _DRAWS * width + np.arange(len(whole.features))
    places[features] = chosen[np.searchsorted(columns, features)]
    values = sparse.csr_array(sparse.hstack(tables, format="csc", dtype=float)[:, places])
    reads = None if whole.depth is None else whole.depth * depth.shares
    return replace(whole, values=values, depth=reads)
