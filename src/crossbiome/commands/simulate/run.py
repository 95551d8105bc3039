"""``crossbiome.simulate``: data with known truth."""

from importlib import import_module
from typing import Any

from crossbiome.errors import choose
from crossbiome.io.output.result import Result

_KINDS = ("cohorts", "genotypes", "series", "reads")


def simulate(kind: str, *inputs: Any, **options: Any) -> Result:
    """Simulate ``cohorts``, ``genotypes``, ``series`` or ``reads``.

    The other arguments go to the function ``KIND`` of ``crossbiome.commands.simulate_KIND``.
    """
    kind = choose(kind, _KINDS, "kind of simulation")
    return getattr(import_module(f"crossbiome.commands.simulate.{kind}.run"), kind)(
        *inputs, **options
    )
