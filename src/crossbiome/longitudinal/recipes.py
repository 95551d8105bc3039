"""The sizes and training schedules of the two networks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """Full-batch Adam. Training ends early once a round of epochs gains less than ``tolerance``."""

    epochs: int
    rate: float
    halving: float = float("inf")
    """Epochs over which the rate halves."""
    tolerance: float = -float("inf")


@dataclass(frozen=True)
class NetworkRecipe:
    """``published`` stands for all else that differs in the original program: its scaling, batch
    normalisation, recurrent decoder, knockoff noise, loss and penalty."""

    published: bool
    autoencoder: Schedule
    predictor: Schedule
    width: int | None
    """Of the dense layer; None for one unit a feature."""
    units: int
    network: str = "lstm"


RECIPES = {
    "default": NetworkRecipe(
        False, Schedule(300, 0.02, 150, 0.005), Schedule(400, 0.03, 50, 0.002), width=8, units=8
    ),
    "published": NetworkRecipe(
        True, Schedule(1000, 0.001), Schedule(1000, 0.001), width=None, units=128
    ),
}
