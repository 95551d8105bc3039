"""Training cohorts and a test cohort that differ in the three ways of Gao's dissertation."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from crossbiome.errors import InputError
from crossbiome.execution.seeds import derive_seed
from crossbiome.simulate.communities import (
    closed,
    draw_counts,
    fold_changes,
    log_shares,
    synthetic_populations,
)
from crossbiome.simulate.design import Design
from crossbiome.simulate.phenotypes import coefficients, expected_phenotype
from crossbiome.stats.groups import centre_within

MOST_VALUES = 200_000_000
# Of each batch's shifts, and of its variance factors, from feature to feature.
_BATCH_VARIANCE = 0.01


class Simulation(NamedTuple):
    abundance: pd.DataFrame
    """Samples x features: counts, or log relative abundances where there are batch effects."""
    metadata: pd.DataFrame
    """``study``, and ``diagnosis`` (case or control) or ``phenotype``."""
    truth: pd.DataFrame
    """Each disease ``feature``, its ``fold_change`` or ``coefficient``, and where it acts."""
    constants: dict[str, float]
    """Those of a numeric phenotype's formula."""


def simulate_scenario(design: Design, templates: pd.DataFrame | None = None) -> Simulation:
    """Draw the cohorts. ``templates`` holds a composition for each cohort, or one for all."""
    cohorts = len(design.sizes)
    width = design.features if templates is None else templates.shape[1]
    if sum(design.sizes) * width > MOST_VALUES:
        raise InputError(
            f"{sum(design.sizes):,} samples x {width:,} features is past the limit of "
            f"{MOST_VALUES:,} values. Lower --sizes or --features."
        )
    if templates is None:
        seed = derive_seed(design.design_seed, "populations")
        templates = synthetic_populations(cohorts, width, seed)
    populations = _populations(design, templates.to_numpy())
    disease, acts = _disease_features(design, templates.to_numpy())
    names = [*(f"training{k}" for k in range(1, cohorts)), "test"]
    cohort = np.repeat(np.arange(cohorts), design.sizes)
    person = np.concatenate([np.arange(size) for size in design.sizes])
    is_case = (person % 2 == 1) & (design.effect is not None)
    change = fold_changes(width, disease, design.effect or 1)

    counts = np.empty((len(cohort), width), np.int64)
    for k, population in enumerate(populations):
        random = np.random.default_rng(derive_seed(design.seed, "people", names[k]))
        in_cases = population.copy()
        in_cases[disease[acts[k]]] *= change[disease[acts[k]]]
        for mean, people in ((population, ~is_case), (closed(in_cases), is_case)):
            rows = np.flatnonzero(people & (cohort == k))
            counts[rows] = draw_counts(mean, len(rows), design.concentration, design.reads, random)

    study = np.array(names, dtype=object)[cohort]
    digits = max(4, len(str(max(design.sizes))))
    ids = [f"{name}-{number + 1:0{digits}}" for name, number in zip(study, person, strict=True)]
    metadata = pd.DataFrame({"study": study}, pd.Index(ids, name="sample_id"))
    truth = pd.DataFrame({"feature": templates.columns[disease]})
    parts = np.split(counts, np.cumsum(design.sizes)[:-1])
    constants: dict[str, float] = {}
    if design.phenotype == "binary":
        metadata["diagnosis"] = np.where(is_case, "case", "control")
        truth["fold_change"] = change[disease]
    else:
        random = np.random.default_rng(derive_seed(design.design_seed, "coefficients"))
        truth["coefficient"] = beta = coefficients(len(disease), random)
        logs = np.concatenate([log_shares(part)[:, disease] for part in parts])
        signal, constants = expected_phenotype(
            design.phenotype, logs, beta * acts[cohort], cohort, design.scale
        )
        random = np.random.default_rng(derive_seed(design.seed, "noise"))
        metadata["phenotype"] = random.normal(signal)
    truth["in_training"], truth["in_test"] = acts[0], acts[-1]
    values = counts if design.batch_mean is None else _batched(design, parts, is_case, cohort)
    abundance = pd.DataFrame(values, metadata.index, templates.columns)
    return Simulation(abundance, metadata, truth, constants)


def _populations(design: Design, templates: np.ndarray) -> np.ndarray:
    """Each cohort's mean composition. The last training template is the anchor of the others."""
    own = np.broadcast_to(templates, (len(design.sizes), templates.shape[1]))
    if design.difference is None:
        return np.broadcast_to(own[-2], own.shape)
    return np.vstack([design.difference * own[:-1] + (1 - design.difference) * own[-2], own[-1]])


def _disease_features(design: Design, templates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their positions, and cohorts x disease features: whether each acts there.

    They are drawn from the features that every template can show, so that ``truth`` is true.
    """
    usual = design.disease_features
    # With a numeric phenotype the test cohort replaces the features that it does not share.
    number = usual if design.phenotype == "binary" else 2 * usual - design.overlap
    least = templates.min(axis=0)
    if (present := np.count_nonzero(least)) < number:
        raise InputError(
            f"The simulation needs {number} disease features, and only {present} features occur "
            "in every population. Lower --disease-features, or raise --features."
        )
    visible = np.count_nonzero(least * min(design.concentration, design.reads) >= 1)
    pool = np.argsort(-least, kind="stable")[: max(visible, min(2 * usual, present))]
    random = np.random.default_rng(derive_seed(design.design_seed, "disease features"))
    place = np.arange(number)
    acts = np.tile(place < usual, (len(design.sizes), 1))
    acts[-1] = (place < design.overlap) | (place >= usual)
    return random.permutation(pool)[:number], acts


def _batched(
    design: Design, counts: list[np.ndarray], is_case: np.ndarray, cohort: np.ndarray
) -> np.ndarray:
    """Log abundances, which in training cohorts become class mean + shift + factor * residual."""
    logs = [log_shares(part) for part in counts]
    for k, direction in enumerate(np.linspace(-1, 1, len(logs) - 1)):
        random = np.random.default_rng(derive_seed(design.seed, "batch", k))
        features = logs[k].shape[1]
        shift = random.normal(direction * (design.batch_mean or 0), _BATCH_VARIANCE**0.5, features)
        # The inverse gamma distribution that has this mean and _BATCH_VARIANCE.
        mean = (design.batch_variance or 1) ** direction
        shape = 2 + mean**2 / _BATCH_VARIANCE
        factor = np.sqrt(mean * (shape - 1) / random.gamma(shape, size=features))
        residuals = centre_within(logs[k], is_case[cohort == k].astype(int))
        logs[k] += shift + (factor - 1) * residuals
    return np.concatenate(logs)
