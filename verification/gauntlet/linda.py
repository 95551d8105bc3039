"""LinDA as published (Zhou, He, Chen and Zhang 2022), with MicrobiomeStat's winsorising.

Its random intercept is replaced by what that comes to in a balanced study: the subjects' means if
the outcome is constant within them, and otherwise an intercept for each.
"""

import numpy as np
import pandas as pd
from scipy import stats

from verification.gauntlet.study import COHORT


def linda(study):
    """Each feature's q-value, given the study's true design."""
    present = study.table.to_numpy().any(axis=0)
    design = _design(study)
    logs = np.log2(_without_zeros(study.table.to_numpy()[:, present], design, study.whole is None))
    ratios = logs - logs.mean(axis=1, keepdims=True)
    if study.unit:
        members = pd.get_dummies(study.columns[study.unit]).to_numpy(dtype=float)
        means = (members / members.sum(axis=0)).T
        if np.allclose(members @ means @ study.x, study.x):
            design, ratios = means @ design, means @ ratios
        else:
            design = np.c_[design, members]
    effect, se, df = _regress(design, ratios)
    p = 2 * stats.t.sf(np.abs(effect[0] - _mode(effect[0])) / se[0], df)
    q = np.ones(len(present))
    q[present] = stats.false_discovery_control(np.nan_to_num(p, nan=1))
    return q


def _design(study):
    """The outcome, the other terms, and last the intercept."""
    names = [name for name in (COHORT, *study.covariates) if name in study.columns]
    others = [pd.get_dummies(study.columns[name], drop_first=True) for name in names]
    return np.column_stack([study.x, *others, np.ones(len(study.x))])


def _without_zeros(values, design, are_counts):
    """The top 3% of each feature's shares are winsorised, and zeros are filled."""
    totals = values.sum(axis=1, keepdims=True).clip(min=1e-9)
    shares = values / totals
    shares = np.minimum(shares, np.quantile(shares, 0.97, axis=0))
    if not are_counts:
        least = np.where(shares > 0, shares, 1).min(axis=0)
        return np.where(shares > 0, shares, least / 2)
    counts = np.rint(shares * totals)
    depth = counts.sum(axis=1, keepdims=True).clip(min=1)
    effect, se, df = _regress(design, np.log(depth))
    if (2 * stats.t.sf(np.abs(effect / se), df)[:-1] > 0.1).all():
        return counts + 0.5
    deepest = np.where(counts == 0, depth, 1).max(axis=0)
    return np.where(counts > 0, counts, depth / deepest)


def _regress(design, values):
    inverse = np.linalg.pinv(design)
    effect = inverse @ values
    df = len(design) - np.linalg.matrix_rank(design)
    variance = ((values - design @ effect) ** 2).sum(axis=0) / df
    return effect, np.sqrt(np.outer((inverse**2).sum(axis=1), variance)), df


def _mode(values):
    """The peak of a Gaussian kernel density, with the bandwidth of R's `bw.nrd0`."""
    low, high = np.quantile(values, (0.25, 0.75))
    width = 0.9 * min(values.std(ddof=1), (high - low) / 1.34) * len(values) ** -0.2
    grid = np.linspace(*np.quantile(values, (0.05, 0.95)), 400)
    return grid[np.exp(-0.5 * ((grid[:, None] - values) / width) ** 2).sum(axis=1).argmax()]
