"""Simulated cohorts as a profiler would leave them: a file for each sample."""

from pathlib import Path

import pandas as pd

from crossbiome.io.output.tidy import write_tidy

MANIFEST, PROFILES = "manifest.tsv", "profiles"


def write_profiles(counts: pd.DataFrame, metadata: pd.DataFrame, folder: Path) -> None:
    """Each cohort's MetaPhlAn profiles and sample sheet, and a manifest of all but the last."""
    clades = _with_ancestors(counts.div(counts.sum(axis=1), axis=0) * 100)
    entries = []
    for study, sheet in metadata.groupby("study", sort=False):
        table, samples = f"{PROFILES}/{study}", f"{PROFILES}/{study}.tsv"
        (folder / table).mkdir(parents=True)
        write_tidy(sheet.drop(columns="study").reset_index(), folder / samples)
        for sample in sheet.index:
            _write_profile(clades[sample], folder / table / f"{sample}_profile.txt")
        entries.append({"cohort": study, "table": table, "metadata": samples})
    write_tidy(pd.DataFrame(entries[:-1]), folder / MANIFEST)


def _with_ancestors(percent: pd.DataFrame) -> pd.DataFrame:
    """Clades x samples, the highest rank first."""
    lineages = percent.columns.to_series().str.split("|")
    ranks = []
    for depth in range(1, lineages.str.len().max() + 1):
        reaching = lineages[lineages.str.len() >= depth]
        ranks.append(percent.T.groupby(reaching.str[:depth].str.join("|")).sum())
    return pd.concat(ranks)


def _write_profile(percent: pd.Series, path: Path) -> None:
    rows = (f"{clade}\t\t{share:.8g}\t\n" for clade, share in percent.items() if share)
    path.write_text(
        "#Simulated by crossbiome\n#SampleID\tMetaphlan_Analysis\n"
        "#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\n" + "".join(rows),
        encoding="utf-8",
    )
