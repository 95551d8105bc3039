"""`associate` against loops over R's clm, zeroinfl and hurdle, with one thread each.

R fits each distinct model of a scan once, with glm or glm.nb where a feature has no zeros. It is
timed on a few features, spread from rare to common, and at the larger size on one of the models,
and scaled; its time leaves out starting R, reading and writing. Ours is the whole function, or the
whole command with its report.

    python -m benchmarks.association [atlas|dissertation] [MODEL ...]
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import COMMAND, DATA, flags, print_table, process_cost, r_seconds, seconds
from crossbiome import associate
from crossbiome.commands.associate.words import SHANNON
from crossbiome.stats.regression.ordinal import quantile_categories

PEERS = {
    "ordinal": ("ordinal", "clm(reformulate(own, 'factor(y)'), data=x)"),
    "zinb": ("pscl", "zeroinfl(reformulate(own, 'y'), data=x, offset=depth, dist='negbin')"),
    "zip": ("pscl", "zeroinfl(reformulate(own, 'y'), data=x, offset=depth)"),
    "hurdle-nb": ("pscl", "hurdle(reformulate(own, 'y'), data=x, offset=depth, dist='negbin')"),
    "hurdle-poisson": ("pscl", "hurdle(reformulate(own, 'y'), data=x, offset=depth)"),
}


def atlas(model):
    """Counts, metadata, terms, covariates, and how many features R fits. One sample a person."""
    terms = ["age", "sex", "nationality", "bmi_group", "dna_extraction_method"]
    counts = pd.read_csv(DATA / "atlas1006/abundance.tsv.gz", sep="\t", index_col=0)
    people = pd.read_csv(DATA / "atlas1006/metadata.tsv", sep="\t", index_col=0)
    people = people.loc[people["time"] == 0, terms].dropna()
    return counts.loc[people.index], people, terms, ["age", "sex"], 24


def dissertation(model):
    """6,118 samples, 104 genera drawn from real counts, and 32 columns of covariates.

    The ordinal model gets all 41 terms and the others 2; the zero-inflated ones get every fourth
    genus.
    """
    rng, size = np.random.default_rng(0), 6118
    real = pd.read_csv(DATA / "ibd-16s/abundance.tsv.gz", sep="\t", index_col=0)
    real = real[(real > 0).mean().nlargest(104).index[:: 4 if model[0] == "z" else 1]]
    ids = pd.Index([f"s{i}" for i in range(size)], name="sample_id")
    counts = pd.DataFrame({name: rng.choice(real[name], size) for name in real}, ids)
    levels = {"sex": 2, "antibiotics": 2, "batch": 4, "ethnicity": 5, "month": 12}
    numbers = ["age", "energy", *(f"PC{i}" for i in range(1, 11))]
    terms = [f"score{i}" for i in range(41 if model == "ordinal" else 2)]
    people = pd.DataFrame(
        {name: rng.choice(list("abcdefghijkl")[:count], size) for name, count in levels.items()}
        | {name: rng.normal(size=size).round(4) for name in numbers + terms},
        ids,
    )
    return counts, people, terms, [*levels, *numbers], 6 if model == "ordinal" else 3


def r_time(model, counts, people, terms, covariates, features, sampled):
    fits = {
        tuple(sorted(change(set(covariates), {term})))
        for term in terms
        for change in (set.union, set.difference)
    }
    timed = sorted(fits) if len(people) < 2000 else [min(fits, key=len)]
    depth, zeros = counts.sum(axis=1), (counts[features] == 0).mean()
    ranked = zeros.sort_values().index
    chosen = counts[ranked[((np.arange(sampled) + 0.5) / sampled * len(ranked)).astype(int)]]
    if model == "ordinal":
        chosen = pd.DataFrame(quantile_categories(chosen.div(depth, axis=0).to_numpy()))
    package, call = PEERS[model]
    if model != "ordinal":  # pscl refuses a feature without zeros
        plain = "MASS::glm.nb(" if "nb" in model else "glm(family=poisson, "
        plain += "reformulate(c(own, 'offset(depth)'), 'y'), data=x)"
        call = f"if (any(y == 0)) {call} else {plain}"
    models = ", ".join(f"c({', '.join(map(repr, fit))})" for fit in timed)
    taken = r_seconds(
        f"for (y in ys) for (own in list({models})) {{ x$y <- y; try({call}, silent=TRUE) }}",
        f"suppressMessages(library({package}))", repeats=1,
        x=people.assign(depth=np.log(depth)), ys=chosen,
    )  # fmt: skip
    return taken * len(fits) / len(timed) * len(ranked) / sampled


def compare(model, counts, people, terms, covariates, sampled):
    repeats, found = 3 if len(people) < 2000 else 1, []
    options = {"terms": ",".join(terms), "covariates": ",".join(covariates), "model": model}
    python = seconds(lambda: found.append(associate(counts, people, threads=1, **options)), repeats)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("table.csv", "people.csv")]
        counts.to_csv(files[0])
        people.to_csv(files[1])
        call = [*COMMAND, "associate", *files, *flags(options), "--threads=1", "--force"]
        command, _ = min(process_cost(call, folder) for _ in range(repeats))
    tested = found[0].results.dropna(subset="p")
    features = tested.loc[tested["feature"] != SHANNON, "feature"].unique()
    r = r_time(model, counts, people, terms, covariates, features, sampled)
    return {
        "model": model, "samples": len(people), "tests": len(tested), "R, scaled (s)": r,
        "Python (s)": python, "Python ratio": r / python,
        "command (s)": command, "command ratio": r / command,
    }  # fmt: skip


if __name__ == "__main__":
    logging.getLogger("crossbiome").setLevel(logging.ERROR)
    sizes = {"atlas": atlas, "dissertation": dissertation}
    for size in [name for name in sizes if name in sys.argv] or sizes:
        models = [name for name in PEERS if name in sys.argv] or PEERS
        print_table(f"associate: {size}", [compare(name, *sizes[size](name)) for name in models])
