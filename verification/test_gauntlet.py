"""A seeded slice of the gauntlet, which shows a gross fault. `make simulate` runs the whole.

The limits follow from Monte Carlo error alone: a true rate of 5% passes 999 times in 1,000.
"""

import numpy as np
import pytest
from scipy.stats import binom

from tests.shared import shared_path
from verification.gauntlet import page
from verification.gauntlet.analyses import NOMINAL, RIVALS
from verification.gauntlet.designs import DESIGNS
from verification.gauntlet.running import Cell, run
from verification.gauntlet.scoring import LEAST_COVERAGE, summarise

REPLICATES = 16
MOST_ERROR = binom.isf(0.001, REPLICATES, NOMINAL) / REPLICATES

SLICE = [
    Cell("visits", "evaluate", signal=False),
    Cell("cages", "differential", signal=False),
    Cell("caged-visits", "associate", signal=False),
    Cell("crossover", "diversity", signal=False),
    Cell("shallow", "distances", signal=False),
    Cell("shallow-percent", "differential", signal=False),
    Cell("scatter", "differential", signal=False),
    Cell("two-discordant", "differential", signal=False),
    Cell("visits-bloom", "associate", signal=False),
    Cell("one-way", "correlate", signal=False),
    Cell("scatter-community", "permanova", signal=False),
    Cell("cohorts", "community", signal=False),
    Cell("uneven-cohorts", "mmuphin", signal=False),
    Cell("cohorts-combined", "differential", signal=True),
]


@pytest.fixture(autouse=True)
def real_tables():
    shared_path("data")


def scores(replicates, measure, name):
    failures = [one["failure"] for one in replicates.values() if "failure" in one]
    assert not failures
    return np.array([one["scores"][measure].get(name, np.nan) for one in replicates.values()])


def three_errors(values):
    return 3 * np.std(values, ddof=1) / np.sqrt(len(values))


@pytest.mark.parametrize("cell", SLICE, ids=str)
def test_a_default_holds_its_error_rate(cell):
    replicates = run([cell], REPLICATES)[cell]
    for measure in summarise({cell: replicates})["measure"]:
        assert scores(replicates, measure, "error").mean() <= MOST_ERROR, measure
        coverage = scores(replicates, measure, "coverage")
        if not np.isnan(coverage).all():
            assert coverage.mean() + three_errors(coverage) >= LEAST_COVERAGE, measure


def test_the_default_is_about_as_powerful_as_any_rival_in_a_plain_study():
    default, others = (Cell("plain", name, signal=True) for name in ("differential", "rivals"))
    done = run([default, others], REPLICATES)
    ours = scores(done[default], "differential", "power")
    for rival in RIVALS:
        lead = ours - scores(done[others], rival, "power")
        assert lead.mean() + three_errors(lead) >= -0.03, rival


def test_a_run_resumes_and_its_table_is_written(tmp_path):
    cell = Cell("tiny", "differential", signal=False)
    first = run([cell], 2, folder=tmp_path)[cell]
    more = run([cell], 3, folder=tmp_path)[cell]
    assert len(more) == 3
    assert all(more[key]["seconds"] == first[key]["seconds"] for key in first)

    copy = tmp_path / "page.md"
    copy.write_text(page.PAGE.read_text())
    page.write(summarise({cell: more}), copy)
    assert all(f"| {design.label} |" in copy.read_text() for design in DESIGNS.values())
