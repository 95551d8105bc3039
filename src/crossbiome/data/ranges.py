"""Refusing a number that is out of range."""

from crossbiome.errors import InputError


def check_range(name: str, value: float, low: float, high: float) -> None:
    """``name`` is an option's Python keyword. NaN is refused too."""
    if not low <= value <= high:
        option = name.replace("_", "-")
        raise InputError(f"--{option} must be from {low:,} to {high:,}, not {value:,}.")
