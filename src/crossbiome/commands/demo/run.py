"""``demo``: the main job on simulated cohorts."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from crossbiome.commands.evaluate.run import evaluate
from crossbiome.commands.frame import command
from crossbiome.commands.saving import check_out, save
from crossbiome.errors import check_options
from crossbiome.io.output.result import Result
from crossbiome.old_options import RunOptions
from crossbiome.simulate.cohorts import simulate_cohorts


@command
def demo(*, out: Path | str | None = None, **options: Unpack[RunOptions]) -> Result:
    """Simulate five cohorts with ten disease species, and `evaluate` the default model on them.

    The result also holds the simulated ``abundance`` and ``metadata``, to try other commands on,
    and the ``truth``.
    """
    check_options(options, RunOptions)
    check_out(out, options)
    counts, metadata, truth = simulate_cohorts(seed=options.get("seed", 0) % (1 << 32))
    result = evaluate(
        counts, metadata, outcome="diagnosis", case="case", control="control", cohort="study",
        scheme="lodo,cv,cross", repeats=1, **options,
    )  # fmt: skip
    data = {"abundance": counts.reset_index(), "metadata": metadata.reset_index(), "truth": truth}
    record = result.record | {"summary": f"Simulated data. {result.record['summary']}"}
    return save(replace(result, tables=result.tables | data, record=record), out, options)
