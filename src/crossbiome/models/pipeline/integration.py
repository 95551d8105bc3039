"""The names of the ways to combine cohorts or blocks, and what each sees of a held-out cohort."""

from crossbiome.errors import InputError, choose, listing
from crossbiome.preprocess.step import Sees
from crossbiome.stats.ensemble_weights import TRAINING_METHODS, VALIDATED_METHODS

MERGE, BLOCK = "merge", "block:"
BY_RANK = ("rank-mean", "rank-geometric", "stuart", "rra", "barc")
FROM_LABELS = tuple(method for methods in VALIDATED_METHODS.values() for method in methods)
STACKS = ("stack-avg", "stack-loso")
METHODS = (MERGE, *TRAINING_METHODS, *FROM_LABELS, *BY_RANK, *STACKS)


def check_method(text: str) -> str:
    if text.casefold().startswith(BLOCK):
        return BLOCK + text[len(BLOCK) :].strip()
    return choose(text.replace("_", "-"), METHODS, "--integrate")


def methods_for(kind: str) -> list[str]:
    """The ways to combine cohorts that suit a kind of outcome."""
    if kind == "multiclass":
        return [MERGE, "avg", "n-avg"]
    # Ranks would lose the scale of a numeric outcome.
    return [MERGE, *TRAINING_METHODS, *VALIDATED_METHODS[kind], *BY_RANK * (kind != "numeric")]


def require_suitable(method: str, kind: str) -> None:
    if weighing(method, kind) not in methods_for(kind):
        raise InputError(
            f"--integrate {method} does not take a {kind} outcome. Choose from "
            f"{listing(methods_for(kind), 20)}."
        )


def weighing(method: str, kind: str) -> str:
    """How the members' scores are combined, whether the members are cohorts or blocks."""
    if method == "stack-loso":
        return "loso-rmse" if kind == "numeric" else "loso-auc"
    return "avg" if by_block(method) else method


def by_block(method: str) -> bool:
    return method in STACKS or method.startswith(BLOCK)


def seen_by(method: str) -> Sees:
    if method in FROM_LABELS or method == "stack-loso":
        return Sees.LABELS
    return Sees.FEATURES if method in BY_RANK else Sees.NOTHING
