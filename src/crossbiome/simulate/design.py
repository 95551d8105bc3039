"""The settings of one simulation of cohorts: completed by scenario, and checked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from crossbiome.errors import InputError, choose
from crossbiome.options.declaring import split_list

PHENOTYPES = ("binary", "linear", "quadratic", "inverse", "logistic")
_EFFECTS = {1: 1.1, 2: 1.025, 3: 1.075}
_MOST_COHORTS = 1000
_RANGES = {
    "scenario": (int, 1, 3),
    "sizes": (int, 2, 1e6),
    "features": (int, 2, 1e6),
    "disease_features": (int, 1, 1e6),
    "effect": (float, 1, 1e6),
    "difference": (float, 0, 1),
    "batch_mean": (float, 0, 100),
    "batch_variance": (float, 1, 100),
    "overlap": (int, 0, 1e6),
    "concentration": (float, 1, 1e12),
    "reads": (int, 1, 1e12),
    "scale": (float, 0, 1e100),
}


@dataclass(frozen=True)
class Design:
    """The fields of `CohortDesignOptions`, none left open. None marks what does not apply."""

    scenario: int
    phenotype: str
    sizes: tuple[int, ...]
    features: int
    disease_features: int
    effect: float | None
    difference: float | None
    batch_mean: float | None
    batch_variance: float | None
    overlap: int
    concentration: float
    reads: int
    scale: float | None
    design_seed: int
    seed: int


def complete_design(options: Mapping[str, Any], templates: int = 0) -> Design:
    """The design that ``options`` ask for, given how many template cohorts there are."""
    given = {name: value for name, value in options.items() if value is not None}
    sizes = tuple(_number("sizes", size) for size in split_list(given.pop("sizes", None)))
    given |= {name: _number(name, value) for name, value in given.items() if name in _RANGES}
    scenario, disease = given.get("scenario", 1), given.get("disease_features", 10)
    phenotype = choose(str(given.get("phenotype", "binary")), PHENOTYPES, "--phenotype")
    binary = phenotype == "binary"
    for name, applies, reason in (
        ("effect", binary, "a numeric phenotype, whose size --scale sets"),
        ("scale", not binary, "a binary phenotype, whose size --effect sets"),
        ("difference", scenario != 2, "scenario 2, which has one population"),
    ):
        if name in given and not applies:
            raise InputError(f"--{name} does not apply to {reason}.")

    batches = scenario == 2 or "batch_mean" in given or "batch_variance" in given
    usual_mean, usual_variance = (3.0, 2.0) if scenario == 2 else (0.0, 1.0)
    design = Design(
        scenario=scenario,
        phenotype=phenotype,
        sizes=sizes or (100,) * (templates if templates > 1 else 3),
        features=given.get("features", 1000 if templates else 1267),
        disease_features=disease,
        effect=given.get("effect", _EFFECTS[scenario]) if binary else None,
        difference=None if scenario == 2 else given.get("difference", float(scenario == 1)),
        batch_mean=given.get("batch_mean", usual_mean) if batches else None,
        batch_variance=given.get("batch_variance", usual_variance) if batches else None,
        overlap=given.get("overlap", disease * 3 // 5 if scenario == 3 else disease),
        concentration=given.get("concentration", 1e6 if binary else 1e5),
        reads=given.get("reads", 1_000_000),
        scale=given.get("scale"),
        design_seed=given.get("design_seed", given.get("seed", 0)),
        seed=given.get("seed", 0),
    )
    _check(design, templates)
    return design


def _number(name: str, given: Any) -> Any:
    kind, least, most = _RANGES[name]
    try:
        value = float(given) if isinstance(given, Real | str) else math.nan
    except (ValueError, OverflowError):
        value = math.nan
    if not least <= value <= most or kind(value) != value:
        wanted = "whole numbers" if kind is int else "numbers"
        raise InputError(
            f"--{name.replace('_', '-')} takes {wanted} from {least} to {most:g}, not {given!r}."
        )
    return kind(value)


def _check(design: Design, templates: int) -> None:
    cohorts = len(design.sizes)
    if not 2 <= cohorts <= _MOST_COHORTS:
        raise InputError(
            f"--sizes needs one number for each of 2 to {_MOST_COHORTS} cohorts, such as "
            "100,100,100. The last is the test cohort."
        )
    if design.overlap > design.disease_features:
        raise InputError(
            f"--overlap {design.overlap} is more than the {design.disease_features} disease "
            "features. Lower it, or raise --disease-features."
        )
    if templates == 1 and design.scenario == 1:
        raise InputError(
            "Scenario 1 needs different populations, and there is one template. Name the column "
            "that tells the templates apart with --cohort, or choose scenario 2 or 3."
        )
    if templates > 1 and templates != cohorts:
        raise InputError(
            f"--sizes gives {cohorts} cohorts, but there are {templates} templates. Name one for "
            "each cohort with --templates; a name may be repeated."
        )
