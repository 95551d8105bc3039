"""``simulate genotypes``: genotypes and abundances whose links are known."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crossbiome.commands._frame.command import command
from crossbiome.commands._frame.run import Run
from crossbiome.commands.simulate.genotypes.options import SimulateGenotypesOptions
from crossbiome.data.dataset import Dataset
from crossbiome.data.units import dense
from crossbiome.errors import InputError, counted
from crossbiome.io.load import read_dataset
from crossbiome.io.output.result import Result
from crossbiome.options.simulating import PlantingOptions, PopulationOptions
from crossbiome.simulate.genotypes import SimulatedGenotypes, write_plink
from crossbiome.simulate.genotypes_pairing import pair_abundances, synthetic_template


@command(SimulateGenotypesOptions)
def genotypes(options: SimulateGenotypesOptions, run: Run) -> Result:
    """Simulate admixed genotypes, and abundances that some of the variants affect.

    The abundances keep the distributions of a table's features or, without one, are synthetic.

    Returns
    -------
    Result
        With the tables ``abundance``, ``metadata``, ``truth``, ``true_ancestry`` and
        ``ancestry_effects``.

    Examples
    --------
    >>> made = crossbiome.simulate("genotypes", people=50, variants=200, out="made-genotypes")
    >>> (made.folder / "genotypes.bed").exists()
    True
    """
    model = SimulatedGenotypes(**options.values(PopulationOptions), seed=options.seed)
    if options.has_table:
        dataset = read_dataset(options.table, options.metadata, options)
        template, data, notes = _shares(dataset), dataset.provenance, dataset.notes
    else:
        features = 100 if options.features is None else options.features
        run.options = replace(options, features=features)
        template, data, notes = synthetic_template(features, options.seed), {}, ()
    pairing = pair_abundances(model, template, **options.values(PlantingOptions))
    # One factor for all: closing each sample would spread every effect over all features.
    abundance = pairing.abundance / max(1, pairing.abundance.sum(axis=1).max())
    ancestry = pd.DataFrame(model.ancestry, model.samples, model.population_names)
    tables = {
        "abundance": abundance.reset_index(),
        "metadata": _metadata(model),
        "truth": pairing.truth,
        "true_ancestry": ancestry.reset_index(),
        "ancestry_effects": pairing.ancestry_effects.reset_index(),
    }
    summary = (
        f"{model.people:,} people of {counted(model.populations, 'population')}, with "
        f"{counted(model.variants, 'variant')}, {counted(template.shape[1], 'feature')} "
        f"and {counted(len(pairing.truth), 'planted effect')}."
    )
    run.add_files(lambda folder: write_plink(model, folder / "genotypes"))
    return run.result(tables, summary=summary, data=data, notes=notes)


def show(result: Result, options: SimulateGenotypesOptions) -> None:
    out = Path(str(result.folder))
    files = (str(out / name) for name in ("genotypes.bed", "abundance.tsv", "metadata.tsv"))
    print(result.record["summary"])
    print(f"Truth: {out / 'truth.tsv'}")
    print(f"Next: crossbiome gwas {shlex.join([*files, '--out', str(out / 'gwas')])}")


def _shares(dataset: Dataset) -> pd.DataFrame:
    if not dataset.units.is_abundance:
        raise InputError(
            f"The table must hold counts or relative abundances, and its values are "
            f"{dataset.units}. Give the untransformed table, or say what it holds with --units."
        )
    shares = pd.DataFrame(dense(dataset.relative()), dataset.samples, dataset.features)
    return shares.sort_index().sort_index(axis=1)


def _metadata(model: SimulatedGenotypes) -> pd.DataFrame:
    """Age and sex affect nothing."""
    random = np.random.default_rng([model.seed, 5])
    columns = {
        "sample_id": model.samples,
        "family": model.family_names,
        "population": np.array(model.population_names)[model.ancestry.argmax(axis=1)],
        "age": random.integers(20, 80, model.people),
        "sex": random.choice(["female", "male"], model.people),
    }
    return pd.DataFrame(columns)
