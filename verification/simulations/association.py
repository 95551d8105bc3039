"""Error rates of `associate`, on real tables with terms that are dealt out at random.

The default (ordinal, likelihood ratio) must keep its type I error at 5% and at 0.1%, and each
term's false discovery rate at 5%, or within three standard errors above. So must the count
models, on fewer terms. The other models and tests are only measured.

    python -m verification.simulations.association [default|counts|others]
"""

import logging
import sys
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, THREADS, print_table
from crossbiome import associate
from crossbiome.commands.associate.options import MODELS

NOMINAL, TAIL = 0.05, 0.001
TERMS, OTHER_TERMS, BATCH = 120, 12, 12
COUNT_MODELS = [name for name, model in MODELS.items() if model.response == "counts"]


@cache
def real(name):
    counts = pd.read_csv(DATA / name / "abundance.tsv.gz", sep="\t", index_col=0)
    return counts, pd.read_csv(DATA / name / "metadata.tsv", sep="\t", index_col=0, dtype=str)


def ibd(study=None, subjects=None):
    """All samples of one study, or one sample each of some subjects."""
    counts, people = real("ibd-16s")
    people = people if study is None else people[people["study"] == study]
    if subjects:
        people = people.drop_duplicates("subject_id").sample(subjects, random_state=0)
    return counts.loc[people.index], people[["subject_id", "study", "diagnosis"]]


def atlas():
    counts, people = real("atlas1006")
    people = people[["subject_id", "age", "sex", "nationality"]].dropna()
    return counts.loc[people.index], people


def random_term(subject, number, rng, within=False):
    """In turn: two levels, a skewed number, and five levels, the last with six subjects."""
    codes = np.arange(len(subject)) if within else pd.factorize(subject)[0]
    size = codes.max() + 1
    values = [
        np.array(["a", "b"])[np.arange(size) % 2],
        rng.gamma(2, size=size),
        np.where(np.arange(size) < 6, "e", np.array(list("abcd"))[np.arange(size) % 4]),
    ][number % 3]
    return rng.permutation(values)[codes]


def shallower(counts, exposed, rng):
    """The exposed keep a fifth of their reads."""
    return rng.binomial(counts.to_numpy(dtype=int), np.where(exposed, 0.2, 1)[:, None]), []


def planted(counts, exposed, rng):
    """Twelve common features of little weight lose three quarters in the exposed."""
    weight = counts.div(counts.sum(axis=1), axis=0).mean()
    changed = rng.choice(counts.columns[((counts > 0).mean() > 0.3) & (weight < 0.003)], 12, False)
    chance = np.where(np.outer(exposed, counts.columns.isin(changed)), 0.25, 1)
    return rng.binomial(counts.to_numpy(dtype=int), chance), changed


def tests(data, terms, *, change=None, within=False, covariates="diagnosis", noise=0, **options):
    """The pooled tests of ``terms`` random terms, with the column ``true``."""
    (counts, people), rng, found = data, np.random.default_rng(0), []
    extra = {f"noise{i}": rng.normal(size=len(people)) for i in range(noise)}
    for first in range(0, terms, 1 if change else BATCH):
        drawn = {
            f"term{i}": random_term(people["subject_id"], 0 if change else i, rng, within)
            for i in range(first, first + (1 if change else BATCH))
        }
        table, changed = counts, []
        if change:
            values, changed = change(counts, drawn[f"term{first}"] == "b", rng)
            table = pd.DataFrame(values, counts.index, counts.columns)
        rows = associate(
            table, people.assign(**drawn, **extra), terms=list(drawn),
            covariates=[covariates, *extra], subject=options.get("subject", "subject_id"),
            threads=THREADS, seed=first, **{k: v for k, v in options.items() if k != "subject"},
        ).results  # fmt: skip
        rows = rows[(rows["cohort"] == "pooled") & rows["p"].notna()]
        found.append(rows.assign(true=rows["feature"].isin(changed)))
    return pd.concat(found)


def rates(rows):
    """The row of a table, and whether it holds. Terms are independent; features are not."""
    null, hits = rows[~rows["true"]], rows["q_term"] < NOMINAL
    false = (hits & ~rows["true"]).groupby(rows["term"]).sum()
    by_term = {
        "p < 0.05": ((null["p"] < NOMINAL).groupby(null["term"]).mean(), NOMINAL),
        "p < 0.001": ((null["p"] < TAIL).groupby(null["term"]).mean(), TAIL),
        "FDR": (false / hits.groupby(rows["term"]).sum().clip(lower=1), NOMINAL),
    }
    row = {name: f"{own.mean():.2%} ± {own.sem():.2%}" for name, (own, _) in by_term.items()}
    power = f"{hits[rows['true']].mean():.0%}" if rows["true"].any() else ""
    holds = all(own.mean() <= level + 3 * own.sem() for own, level in by_term.values())
    return {"tests": len(rows), **row, "power": power}, holds


def scenarios():
    return {
        "400 people": (ibd(subjects=400), {}),
        "136 people, 614 samples": (ibd("Jansson-Lamendella"), {}),
        "atlas1006, some repeats": (atlas(), {"covariates": "age,sex,nationality"}),
        "50 people, 6 covariates": (ibd(subjects=50), {"noise": 5}),
        "31 people, 757 samples": (ibd("Herfarth"), {}),
        "the same, terms vary within people": (ibd("Herfarth"), {"within": True}),
        "600 people, by cohort": (ibd(subjects=600), {"cohort": "study"}),
        "400 people, a group 5 times shallower": (ibd(subjects=400), {"change": shallower}),
        "400 people, planted effects": (ibd(subjects=400), {"change": planted}),
        "136 people, 614 samples, planted": (ibd("Jansson-Lamendella"), {"change": planted}),
    }


def default():
    rows, failed = [], []
    for name, (data, options) in scenarios().items():
        row, holds = rates(tests(data, TERMS // (2 if "change" in options else 1), **options))
        rows.append({"data": name} | row)
        failed += [] if holds else [name]
    print_table("The default", rows)
    return failed


def counts():
    known, rows, failed = scenarios(), [], []
    for model in (*COUNT_MODELS, "ordinal"):
        for name in (list(known)[place] for place in (0, 1, 6, 8)):
            data, options = known[name]
            terms = OTHER_TERMS * (1 if "change" in options else 2)
            row, holds = rates(tests(data, terms, model=model, **options))
            rows.append({"model": model, "data": name} | row)
            failed += [] if holds else [f"{model} on {name}"]
    print_table("The count models, beside the default", rows)
    return failed


def others():
    known, rows = scenarios(), []
    alone, repeated, shallow = (list(known)[place] for place in (0, 1, 7))
    choices = [{"test": "wald"}, {"test": "score"}, {"model": "rank"}, {"model": "linear"}]
    choices += [{"model": name, "test": "lr"} for name in COUNT_MODELS]
    runs = [(name, choice) for choice in choices for name in (alone, repeated)]
    runs += [(repeated, {"subject": "none"}), (shallow, {"keep_depth": True})]
    for name, choice in runs:
        data, options = known[name]
        slow = "change" in options or choice.get("model", "rank") not in ("rank", "linear")
        row, _ = rates(tests(data, OTHER_TERMS * (1 if slow else 3), **options, **choice))
        label = ", ".join(f"{option} {value}" for option, value in choice.items())
        rows.append({"options": label, "data": name} | row)
    print_table("Other choices", rows)
    return []


if __name__ == "__main__":
    logging.getLogger("crossbiome").setLevel(logging.ERROR)
    parts = {"default": default, "counts": counts, "others": others}
    missed = [name for part in sys.argv[1:] or parts for name in parts[part]()]
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
