"""A small study with an outcome of every kind, and ways to read a result's page."""

import html

import numpy as np
import pandas as pd

OUTCOMES = {
    "binary": {"outcome": "state", "case": "ill"},
    "multiclass": {"outcome": "stage"},
    "numeric": {"outcome": "weight"},
    "survival": {"outcome": "days", "event": "died"},
}


def run(command, kind, out, **options):
    """``Marker`` goes with illness, a late stage, weight and an early death, in three cohorts."""
    random = np.random.default_rng(0)
    marker = random.normal(size=135)
    sheet = pd.DataFrame(
        {
            "study": np.repeat(["A", "B", "$x^$"], 45),
            "state": np.where(marker + random.normal(0, 0.7, 135) > 0, "ill", "control"),
            "stage": np.array(["<early>", "middle", "late"])[np.digitize(marker, [-0.4, 0.4])],
            "weight": 70 + 8 * marker + random.normal(size=135),
            "days": np.ceil(100 * random.exponential(np.exp(-2 * marker))),
            "died": (random.random(135) < 0.8).astype(int),
        },
        [f"s{number}" for number in range(135)],
    )
    table = pd.DataFrame(random.normal(size=(135, 6)), sheet.index).add_prefix("Gene ")
    given = {"cohort": "study", "threads": 1, "folds": 2, "repeats": 1} | OUTCOMES[kind] | options
    return command(table.assign(Marker=marker), sheet, out=out, **given)


def page_text(folder):
    return html.unescape((folder / "report.html").read_text(encoding="utf-8"))


def figure_names(folder):
    return {path.stem for path in (folder / "figures").glob("*.svg")}


def figure_table(folder, name):
    return pd.read_csv(folder / f"figures/{name}.tsv", sep="\t")


def figure_text(folder, name):
    return html.unescape((folder / f"figures/{name}.svg").read_text(encoding="utf-8"))
