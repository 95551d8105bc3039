"""``crossbiome.simulate``, which hands its arguments to the function of one kind."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Generic, Literal, ParamSpec, overload

from crossbiome.commands.simulate import KINDS
from crossbiome.commands.simulate.cohorts.options import SimulateCohortsOptions
from crossbiome.commands.simulate.genotypes.options import SimulateGenotypesOptions
from crossbiome.commands.simulate.reads.options import SimulateReadsOptions
from crossbiome.commands.simulate.series.options import SimulateSeriesOptions
from crossbiome.errors import choose
from crossbiome.io.output.result import Result

Cohorts = ParamSpec("Cohorts")
Genotypes = ParamSpec("Genotypes")
Series = ParamSpec("Series")
Reads = ParamSpec("Reads")


class Simulator(Generic[Cohorts, Genotypes, Series, Reads]):
    """Simulate ``cohorts``, ``genotypes``, ``series`` or ``reads``, each with options of its own.

    Examples
    --------
    >>> made = crossbiome.simulate("cohorts", sizes=[20, 20, 20], features=50)
    >>> len(made.metadata), len(made.truth)
    (60, 10)
    """

    def __init__(
        self,
        cohorts: Callable[Cohorts, object],
        genotypes: Callable[Genotypes, object],
        series: Callable[Series, object],
        reads: Callable[Reads, object],
    ) -> None:
        """The declarations only tell type checkers and editors what each kind takes."""

    @overload
    def __call__(
        self, kind: Literal["cohorts"], *inputs: Cohorts.args, **options: Cohorts.kwargs
    ) -> Result: ...
    @overload
    def __call__(
        self, kind: Literal["genotypes"], *inputs: Genotypes.args, **options: Genotypes.kwargs
    ) -> Result: ...
    @overload
    def __call__(
        self, kind: Literal["series"], *inputs: Series.args, **options: Series.kwargs
    ) -> Result: ...
    @overload
    def __call__(
        self, kind: Literal["reads"], *inputs: Reads.args, **options: Reads.kwargs
    ) -> Result: ...
    def __call__(self, kind: str, *inputs: Any, **options: Any) -> Result:
        kind = choose(kind, KINDS, "kind of simulation")
        return getattr(import_module(f"{__package__}.{kind}.run"), kind)(*inputs, **options)


simulate = Simulator(
    SimulateCohortsOptions, SimulateGenotypesOptions, SimulateSeriesOptions, SimulateReadsOptions
)
