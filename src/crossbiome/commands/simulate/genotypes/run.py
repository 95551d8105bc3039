"""``crossbiome.simulate("genotypes")``: genotypes and abundances whose links are known."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from crossbiome.commands.frame import command
from crossbiome.commands.saving import check_out, record_result, save
from crossbiome.data.dataset import Dataset
from crossbiome.data.units import dense
from crossbiome.errors import InputError, check_options, counted
from crossbiome.execution.threads import limit_threads
from crossbiome.io.load import load_dataset
from crossbiome.io.output.result import Result
from crossbiome.old_options import ReadOptions, pick
from crossbiome.options.declaring import Source
from crossbiome.simulate.genotypes import SimulatedGenotypes
from crossbiome.simulate.genotypes_files import write_plink
from crossbiome.simulate.genotypes_options import EffectOptions, GenotypeOptions, PopulationOptions
from crossbiome.simulate.genotypes_pairing import pair_abundances, synthetic_template


@command
def genotypes(
    table: Source = None,
    metadata: Source = None,
    *,
    features: int | None = None,
    out: Path | str = "results",
    **options: Unpack[GenotypeOptions],
) -> Result:
    """Simulate admixed genotypes, and abundances that some of the variants affect.

    Parameters
    ----------
    table, metadata
        Real abundances to take after; the sample sheet only helps to read and select them.
    features
        Without a table, how many synthetic features to make (default 100).
    out
        The folder for genotypes.bed, .bim and .fam, and the tables.
    **options
        See `crossbiome.simulate.genotypes_options`.

    Returns
    -------
    Result
        With the tables ``abundance``, ``metadata``, ``truth``, ``true_ancestry`` and
        ``ancestry_effects``.
    """
    check_options(options, GenotypeOptions)
    check_out(out, options, table, metadata)
    model = SimulatedGenotypes(**pick(options, PopulationOptions), seed=options.get("seed", 0))
    effects = pick(options, EffectOptions)
    with limit_threads(options.get("threads")):
        template, dataset = _template(table, metadata, features, model.seed, dict(options))
        pairing = pair_abundances(model, template, **effects)
        # One factor for all: closing each sample would spread every effect over all features.
        abundance = pairing.abundance / max(1, pairing.abundance.sum(axis=1).max())
        tables = {
            "abundance": abundance.reset_index(),
            "metadata": _metadata(model),
            "truth": pairing.truth,
            "true_ancestry": pd.DataFrame(
                model.ancestry, model.samples, model.population_names
            ).reset_index(),
            "ancestry_effects": pairing.ancestry_effects.reset_index(),
        }
        summary = (
            f"{model.people:,} people of {counted(model.populations, 'population')}, with "
            f"{counted(model.variants, 'variant')}, {counted(template.shape[1], 'feature')} "
            f"and {counted(len(pairing.truth), 'planted effect')}."
        )
        defaults = asdict(model) | (pair_abundances.__kwdefaults__ or {})
        result = record_result(
            "simulate", tables, summary=summary,
            settings={"kind": "genotypes", "features": features, **defaults, **options},
            data={} if dataset is None else dataset.provenance,
            notes=() if dataset is None else dataset.notes,
        )  # fmt: skip
        return save(result, out, options, lambda folder: write_plink(model, folder / "genotypes"))


def _template(
    table: Source, metadata: Source, features: int | None, seed: int, options: dict[str, Any]
) -> tuple[pd.DataFrame, Dataset | None]:
    """Relative abundances, and their source unless they are synthetic."""
    reading = {name: v for name, v in pick(options, ReadOptions).items() if v is not None}
    if table is None and metadata is None and not reading:
        return synthetic_template(100 if features is None else features, seed), None
    if features is not None:
        raise InputError("--features applies only without a TABLE. To pool features, use --level.")
    dataset = load_dataset(table, metadata, **reading)
    if not dataset.units.is_abundance:
        raise InputError(
            f"The table must hold counts or relative abundances, and its values are "
            f"{dataset.units}. Give the untransformed table, or say what it holds with --units."
        )
    shares = pd.DataFrame(dense(dataset.relative()), dataset.samples, dataset.features)
    return shares.sort_index().sort_index(axis=1), dataset


def _metadata(model: SimulatedGenotypes) -> pd.DataFrame:
    """Age and sex affect nothing."""
    random = np.random.default_rng([model.seed, 5])
    return pd.DataFrame({
        "sample_id": model.samples,
        "family": model.family_names,
        "population": np.array(model.population_names)[model.ancestry.argmax(axis=1)],
        "age": random.integers(20, 80, model.people),
        "sex": random.choice(["female", "male"], model.people),
    })  # fmt: skip
