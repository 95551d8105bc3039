"""Training cohorts and a test cohort that differ in the three ways of Gao's dissertation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from crossbiome.commands.simulate.cohorts.options import SimulateCohortsOptions
from crossbiome.data.study import Study
from crossbiome.data.units import dense
from crossbiome.errors import InputError, choose
from crossbiome.execution.seeds import derive_seed
from crossbiome.simulate.communities import (
    closed,
    common_community,
    draw_counts,
    fold_changes,
    log_shares,
    species_names,
    variation,
)
from crossbiome.stats.groups import centre_within

MOST_VALUES = 200_000_000
# Of each batch's shifts, and of its variance factors, from feature to feature.
_BATCH_VARIANCE = 0.01
_SIGNAL_TO_NOISE = 3


class Simulation(NamedTuple):
    abundance: pd.DataFrame
    """Samples x features: counts, or log relative abundances where there are batch effects."""
    metadata: pd.DataFrame
    """``study``, and ``diagnosis`` (case or control) or ``phenotype``."""
    truth: pd.DataFrame
    """Each disease ``feature``, its ``fold_change`` or ``coefficient``, and where it acts."""
    constants: dict[str, float]
    """Those of a numeric phenotype's formula, after chapter 4 of the dissertation."""


def simulate_scenario(
    options: SimulateCohortsOptions, templates: pd.DataFrame | None = None
) -> Simulation:
    """Draw a `completed` design. ``templates`` has a composition for each cohort, or for all."""
    assert options.features and options.concentration and options.design_seed is not None
    sizes = [int(size) for size in options.sizes]
    cohorts = len(sizes)
    width = options.features if templates is None else templates.shape[1]
    if sum(sizes) * width > MOST_VALUES:
        raise InputError(
            f"{sum(sizes):,} samples x {width:,} features is past the limit of "
            f"{MOST_VALUES:,} values. Lower --sizes or --features."
        )
    if templates is None:
        seed = derive_seed(options.design_seed, "populations")
        templates = synthetic_populations(cohorts, width, seed)
    populations = _populations(options, templates.to_numpy())
    disease, acts = _disease_features(options, templates.to_numpy())
    names = [*(f"training{k}" for k in range(1, cohorts)), "test"]
    cohort = np.repeat(np.arange(cohorts), sizes)
    person = np.concatenate([np.arange(size) for size in sizes])
    is_case = (person % 2 == 1) & (options.effect is not None)
    change = fold_changes(width, disease, options.effect or 1)

    counts = np.empty((len(cohort), width), np.int64)
    for k, population in enumerate(populations):
        random = np.random.default_rng(derive_seed(options.seed, "people", names[k]))
        in_cases = population.copy()
        in_cases[disease[acts[k]]] *= change[disease[acts[k]]]
        for mean, people in ((population, ~is_case), (closed(in_cases), is_case)):
            rows = np.flatnonzero(people & (cohort == k))
            counts[rows] = draw_counts(
                mean, len(rows), options.concentration, options.reads, random
            )

    study = np.array(names, dtype=object)[cohort]
    digits = max(4, len(str(max(sizes))))
    ids = [f"{name}-{number + 1:0{digits}}" for name, number in zip(study, person, strict=True)]
    metadata = pd.DataFrame({"study": study}, pd.Index(ids, name="sample_id"))
    truth = pd.DataFrame({"feature": templates.columns[disease]})
    parts = np.split(counts, np.cumsum(sizes)[:-1])
    constants: dict[str, float] = {}
    if options.phenotype == "binary":
        metadata["diagnosis"] = np.where(is_case, "case", "control")
        truth["fold_change"] = change[disease]
    else:
        random = np.random.default_rng(derive_seed(options.design_seed, "coefficients"))
        truth["coefficient"] = beta = coefficients(len(disease), random)
        logs = np.concatenate([log_shares(part)[:, disease] for part in parts])
        signal, constants = expected_phenotype(
            options.phenotype, logs, beta * acts[cohort], cohort, options.scale
        )
        random = np.random.default_rng(derive_seed(options.seed, "noise"))
        metadata["phenotype"] = random.normal(signal)
    truth["in_training"], truth["in_test"] = acts[0], acts[-1]
    values = counts if options.batch_mean is None else _batched(options, parts, is_case, cohort)
    abundance = pd.DataFrame(values, metadata.index, templates.columns)
    return Simulation(abundance, metadata, truth, constants)


def _populations(options: SimulateCohortsOptions, templates: np.ndarray) -> np.ndarray:
    """Each cohort's mean composition. The last training template is the anchor of the others."""
    means = np.broadcast_to(templates, (len(options.sizes), templates.shape[1]))
    if options.difference is None:
        return np.broadcast_to(means[-2], means.shape)
    return np.vstack(
        [options.difference * means[:-1] + (1 - options.difference) * means[-2], means[-1]]
    )


def _disease_features(
    options: SimulateCohortsOptions, templates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Their positions, and cohorts x disease features: whether each acts there.

    They are drawn from the features that every template can show, so that ``truth`` is true.
    """
    assert options.concentration and options.overlap is not None and options.design_seed is not None
    usual = options.disease_features
    # With a numeric phenotype the test cohort replaces the features that it does not share.
    number = usual if options.phenotype == "binary" else 2 * usual - options.overlap
    least = templates.min(axis=0)
    if (present := np.count_nonzero(least)) < number:
        raise InputError(
            f"The simulation needs {number} disease features, and only {present} features occur "
            "in every population. Lower --disease-features, or raise --features."
        )
    visible = np.count_nonzero(least * min(options.concentration, options.reads) >= 1)
    pool = np.argsort(-least, kind="stable")[: max(visible, min(2 * usual, present))]
    random = np.random.default_rng(derive_seed(options.design_seed, "disease features"))
    place = np.arange(number)
    acts = np.tile(place < usual, (len(options.sizes), 1))
    acts[-1] = (place < options.overlap) | (place >= usual)
    return random.permutation(pool)[:number], acts


def _batched(
    options: SimulateCohortsOptions,
    counts: list[np.ndarray],
    is_case: np.ndarray,
    cohort: np.ndarray,
) -> np.ndarray:
    """Log abundances, which in training cohorts become class mean + shift + factor * residual."""
    logs = [log_shares(part) for part in counts]
    for k, direction in enumerate(np.linspace(-1, 1, len(logs) - 1)):
        random = np.random.default_rng(derive_seed(options.seed, "batch", k))
        features = logs[k].shape[1]
        shift = random.normal(direction * (options.batch_mean or 0), _BATCH_VARIANCE**0.5, features)
        # The inverse gamma distribution that has this mean and _BATCH_VARIANCE.
        mean = (options.batch_variance or 1) ** direction
        shape = 2 + mean**2 / _BATCH_VARIANCE
        factor = np.sqrt(mean * (shape - 1) / random.gamma(shape, size=features))
        residuals = centre_within(logs[k], is_case[cohort == k].astype(int))
        logs[k] += shift + (factor - 1) * residuals
    return np.concatenate(logs)


def coefficients(features: int, random: np.random.Generator) -> np.ndarray:
    """Between 3 and 5 in size, positive and negative in turn."""
    return random.uniform(3, 5, features) * np.where(np.arange(features) % 2, -1, 1)


def expected_phenotype(
    shape: str, logs: np.ndarray, beta: np.ndarray, cohort: np.ndarray, scale: float | None
) -> tuple[np.ndarray, dict[str, float]]:
    """``scale * f((index - shift) / width)`` for each sample, and those three constants.

    ``logs`` and ``beta`` are samples x disease features. The index is their product, summed; the
    quadratic shape squares the logs first. A given ``scale`` leaves the index as it is. Otherwise
    the index is moved off the pole of the inverse and the plateaus of the logistic function, and
    the result has a standard deviation of 3 within cohorts.
    """
    index = np.vecdot(np.square(logs) if shape == "quadratic" else logs, beta)
    shift, width = 0.0, 1.0
    if scale is None and shape in ("inverse", "logistic"):
        width = float(index.std()) or 1.0
        shift = float(index.min() - width if shape == "inverse" else index.mean())
    signal = (index - shift) / width
    if shape == "inverse":
        signal = 1 / signal
    elif shape == "logistic":
        signal = expit(-signal)
    if scale is None:
        scale = _SIGNAL_TO_NOISE / (float(centre_within(signal, cohort).std()) or 1.0)
    return scale * signal, {"scale": scale, "shift": shift, "width": width}


def synthetic_populations(populations: int, features: int, seed: int) -> pd.DataFrame:
    """Populations x features: log-normal variations of one log-normal community."""
    random = np.random.default_rng(seed)
    common = common_community(features, random)
    shares = [variation(common, random) for _ in range(populations)]
    return pd.DataFrame(shares, columns=species_names(features))


def template_populations(study: Study, names: Sequence[str], features: int | None) -> pd.DataFrame:
    """Populations x features: the pooled composition of each named cohort.

    The features are the ``features`` most variable of each cohort but the last, which is the test
    population, taken together.
    """
    dataset = study.dataset
    if not dataset.units.is_abundance:
        raise InputError(
            "A template must hold counts or relative abundances, and this table's values are "
            f"{dataset.units}. Give the untransformed table, or say what it holds with --units."
        )
    names = [choose(name, study.cohorts, "--templates cohort") for name in names]
    tables = [dense(dataset.values[np.flatnonzero(study.cohort == name)]) for name in names]
    kept = np.zeros(len(dataset.features), bool)
    for table in tables[:-1] or tables:
        ranked = np.lexsort((dataset.features, -table.var(axis=0)))
        kept[ranked[table.max(axis=0)[ranked] > 0][:features]] = True
    totals = pd.DataFrame([table.sum(axis=0) for table in tables], names, dataset.features)
    totals = totals.loc[:, kept].sort_index(axis=1)
    if not totals.iloc[-1].any():
        raise InputError(
            f"Template {names[-1]!r} has none of the other templates' features. Check that all "
            "cohorts name their features alike."
        )
    return totals.div(totals.sum(axis=1), axis=0)
