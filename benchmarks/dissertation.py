"""The main findings of Gao's dissertation, on simulated cohorts and on the real ones that we have.

As there, ComBat takes log abundances and the test cohort as its reference.
"""

import logging

import pandas as pd

import crossbiome
from benchmarks.harness import DATA, print_table

REPLICATES, FOREST = 20, "forest:500"
COMBAT = "combat:reference=test"
MICROPRO = DATA / "crc-micropro/known.tsv.gz", DATA / "crc-micropro/metadata.tsv"
TEMPLATES = "HanniganGD_2017,YuJ_2015,FengQ_2015"
SCENARIOS = [
    *({"scenario": 1, "effect": effect} for effect in (1.1, 1.075, 1.05)),
    {"scenario": 2, "batch_mean": 0, "batch_variance": 1},
    # Only an abundant feature can show a change of 2.5%, so these draw from the top 100.
    *(
        {"scenario": 2, "features": 100, "batch_mean": mean, "batch_variance": variance}
        for mean, variance in ((0, 1), (3, 1), (0, 4))
    ),
    *({"scenario": 3, "overlap": overlap} for overlap in (2, 6, 10)),
]
BY_CLASS = "merge,avg,reg-s,loso-auc,stuart"
CRC = {"outcome": "diagnosis", "case": "CRC", "control": "control", "cohort": "study"}
REAL = {
    "CRC (AUC)": (*MICROPRO, CRC | {"transform": "log", "integrate": BY_CLASS}),
    "Tuberculosis (AUC)": (
        DATA / "tb/expression_log2.tsv.gz", DATA / "tb/metadata.tsv",
        {"outcome": "active_tb", "cohort": "study", "integrate": BY_CLASS},
    ),
    "BMI in the diabetes cohorts (RMSE)": (
        DATA / "bmi-t2d/abundance.tsv.gz", DATA / "bmi-t2d/metadata.tsv",
        {"outcome": "bmi", "cohort": "lodo_group", "where": "t2d_cohort=1", "transform": "log",
         "integrate": "merge"},
    ),
    "BMI in all cohorts (RMSE)": (
        DATA / "bmi-t2d/abundance.tsv.gz", DATA / "bmi-t2d/metadata.tsv",
        {"outcome": "bmi", "cohort": "lodo_group", "transform": "log", "model": "forest:100",
         "filter": "prevalence:0.1", "integrate": "merge,avg,reg-s,loso-rmse"},
    ),
    "Ovarian cancer, batch effects intact (C-index)": (
        DATA / "ovarian/wide/expression.tsv.gz", DATA / "ovarian/wide/metadata.tsv",
        {"outcome": "time", "event": "event", "cohort": "study", "model": "coxboost",
         "integrate": "merge,avg,reg-s,val-cindex"},
    ),
}  # fmt: skip


def means(result):
    """The main metric of each pipeline, keyed by its integration and whether it is corrected."""
    rows = result.metrics.query("test == 'mean' and metric == @result.record['metric']")
    found = {}
    for pipeline, value in zip(rows["pipeline"], rows["value"], strict=True):
        last = pipeline.split(" > ")[-1]
        method = "merge" if last.startswith(("forest", "coxboost")) else last
        found[method, COMBAT in pipeline] = value
    return found


def replicate(templates, settings, seed):
    made = crossbiome.simulate(
        "cohorts", templates, cohort="study", templates=TEMPLATES, outcome="diagnosis",
        control="control", seed=seed, **settings,
    )  # fmt: skip
    table, sheet = made.abundance.set_index("sample_id"), made.metadata.set_index("sample_id")
    *_, second, last = sheet["study"].unique()
    test = (sheet["study"] == last).to_numpy()
    options = {
        "outcome": "diagnosis", "cohort": "study", "test": table[test], "model": FOREST,
        "specificity": 0,
        "transform": "log" if table.min(axis=None) >= 0 else None, "correct": ["none", COMBAT],
    }  # fmt: skip
    both = means(crossbiome.evaluate(table[~test], sheet, **options, integrate="merge,avg"))
    one = means(crossbiome.evaluate(table[~test], sheet, **options, where=f"study={second}"))
    return {("one cohort", corrected): value for (_, corrected), value in one.items()} | both


def scenario_row(templates, settings):
    runs = pd.DataFrame([replicate(templates, settings, seed) for seed in range(REPLICATES)])
    row = {"setting": ", ".join(f"{name} {value}" for name, value in settings.items())}
    for (method, corrected), values in runs.items():
        row[method + ", ComBat" * corrected] = f"{values.mean():.2f}"
    single = runs["one cohort", True]
    return row | {"range of one cohort, ComBat": f"{single.min():.2f} to {single.max():.2f}"}


def real_rows(name, table, sheet, options):
    options = {"model": FOREST, "specificity": 0, "correct": ["none", COMBAT]} | options
    found = means(crossbiome.evaluate(table, sheet, **options))
    for method in options["integrate"].split(","):
        values = {"uncorrected": found[method, False], "ComBat": found[method, True]}
        yield {"task": name, "integration": method} | values


def main():
    logging.disable(logging.WARNING)
    templates = crossbiome.load_dataset(*MICROPRO)
    rows = [scenario_row(templates, settings) for settings in SCENARIOS]
    print_table(f"Mean test AUC of {REPLICATES} simulations", rows)
    print_table("LODO", [row for name, task in REAL.items() for row in real_rows(name, *task)])


if __name__ == "__main__":
    main()
