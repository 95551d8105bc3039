"""`search --grid midx` under LODO on the eight colorectal cancer cohorts, against the same
pipelines in scikit-learn.

The baseline is estimated from a random sample of each learner's fits, and every doubt goes its
way: its preprocessing comes from a warm cache and is never paid for, its lasso and SVM are not
cross-validated or calibrated as ours are, and its threads are taken to scale perfectly. Ours is the
whole command. The threshold of `--race` was chosen with this grid in view.
"""

import json
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.forest import CRC
from benchmarks.harness import COMMAND, DATA, THREADS, flags, print_table, process_cost
from benchmarks.steps import PAIRS
from crossbiome.commands._frame.loading import load_study
from crossbiome.commands.inspect.options import InspectOptions
from crossbiome.models.pipeline.grid import chosen_recipes, named_grids
from crossbiome.models.pipeline.recipe import NONE
from crossbiome.options.models import ModelOptions

FILES = DATA / "crc/abundance.tsv.gz", DATA / "crc/metadata.tsv"
OPTIONS = CRC | {"depth": "number_reads"}
PEERS = {name.split(",")[0]: peer for name, (_, peer) in PAIRS.items()}
PEERS |= {"forest": RandomForestClassifier(1000), "svm": SVC()}
SAMPLED = 20  # for each learner


def peer_seconds(recipe, study, cohort, cache):
    *steps, learner = (choice for choice in recipe.choices if choice.name != NONE)
    X, y, test = study.dataset.relative(), study.y, study.cohort == cohort
    stages = [(choice.stage, choice.build()) for choice in steps]
    counting = "select" in dict(stages) and recipe.options["select"].startswith(("ancom", "meta"))
    facts = {"select__depth": study.dataset.reads()[~test]} if counting else {}
    try:
        Pipeline([*stages, ("model", "passthrough")], memory=cache).fit(X[~test], y[~test], **facts)
        start = time.perf_counter()
        pipeline = Pipeline([*stages, ("model", PEERS[learner.name])], memory=cache)
        pipeline.fit(X[~test], y[~test], **facts).predict(X[test])
    except ValueError:  # nothing was selected
        return 0.0
    return time.perf_counter() - start


def baseline():
    """Estimated seconds for the whole grid, and their standard error."""
    study, random = load_study(InspectOptions(*FILES, **OPTIONS)), np.random.default_rng(0)
    recipes = chosen_recipes(ModelOptions(), named_grids([])["midx"])
    total, variance = 0.0, 0.0
    with tempfile.TemporaryDirectory() as cache, threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for learner in PEERS:
            own = [recipe for recipe in recipes if recipe.choices[-1].name == learner]
            times = [
                peer_seconds(own[number], study, random.choice(study.cohorts), cache)
                for number in random.choice(len(own), SAMPLED, replace=False)
            ]
            fits = len(own) * len(study.cohorts) / THREADS
            total += fits * np.mean(times)
            variance += fits**2 * np.var(times, ddof=1) / SAMPLED
    return total, np.sqrt(variance)


def search_row(name, peer, *more):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        command = [*COMMAND, "search", *FILES, *flags(OPTIONS), "--grid", "midx", *more]
        elapsed, peak = process_cost([*command, "--threads", THREADS, "--out", out])
        best = pd.read_csv(out / "headline.tsv", sep="\t").iloc[0]
        work = json.loads((out / "run.json").read_text())["work"]
    costs = {"crossbiome (s)": elapsed, "ratio": peer / elapsed, "fits": work["fitted"]}
    costs["peak (GB)"] = peak
    scores = {"its AUC": f"{best.uncorrected:.4f}", "corrected": best["value"]}
    return {"run": name} | costs | {"winner": best.pipeline} | scores


def main():
    peer, error = baseline()
    rows = [search_row("--race", peer, "--race"), search_row("full grid", peer)]
    title = "1,512 pipelines x 8 cohorts"
    print_table(
        f"{title}; scikit-learn would take {peer:,.0f} s (standard error {error:.0f})", rows
    )


if __name__ == "__main__":
    main()
