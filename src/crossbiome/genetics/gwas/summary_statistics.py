"""Every pair's estimates, in the columns of the GWAS Catalog's summary statistics format."""

import gzip
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from crossbiome.data.taxonomy import short_name
from crossbiome.execution.progress import progress
from crossbiome.execution.threads import thread_map
from crossbiome.genetics.gwas.p_values import two_sided_p
from crossbiome.io.genotypes.chromosomes import bare_name
from crossbiome.io.tidy import tidy_text

FOLDER = "summary_statistics"


def file_names(features: np.ndarray) -> list[str]:
    plain = (re.sub(r"[^A-Za-z0-9]+", "_", short_name(name))[:80] for name in features)
    return [f"{FOLDER}/{number:04}_{name}.tsv.gz" for number, name in enumerate(plain, 1)]


def part_files(folder: Path, part: range) -> tuple[Path, Path]:
    return folder / f"{part.start}.feather", folder / f"{part.start}.npy"


def save_part(folder: Path, part: range, variants: pd.DataFrame, estimates: np.ndarray) -> None:
    """``estimates`` is (effect, se, z) x features x variants."""
    folder.mkdir(parents=True, exist_ok=True)
    of_variants, of_estimates = part_files(folder, part)
    name, chrom = variants["variant"], variants["chrom"]
    chrom = chrom.map({own: bare_name(own) for own in chrom.unique()}).astype(chrom.dtype)
    alleles = [variants["pos"].astype(str), variants["other_allele"], variants["effect_allele"]]
    columns = {
        "chromosome": chrom, "base_pair_location": variants["pos"],
        "effect_allele": variants["effect_allele"], "other_allele": variants["other_allele"],
        "effect_allele_frequency": variants["eaf"].astype(np.float32),
        "variant_id": chrom.str.cat(alleles, sep="_"),
        "rsid": name.where(name.str.fullmatch(r"rs\d+"), "#NA"), "n": variants["n"],
        "variant": name,
    }  # fmt: skip
    pd.DataFrame(columns).reset_index(drop=True).to_feather(of_variants)
    np.save(of_estimates, estimates)


def write_summary_statistics(
    folder: Path, parts: list[range], features: np.ndarray, divisors: np.ndarray, out: Path
) -> None:
    """One file for each feature. Its z² is divided by its divisor."""
    (out / FOLDER).mkdir()
    paths = [out / name for name in file_names(features)]

    def append(part: range, variants: pd.DataFrame, feature: int) -> None:
        effect, se, z = np.load(part_files(folder, part)[1], mmap_mode="r")[:, feature]
        scale = np.float32(np.sqrt(divisors[feature]))
        rows = variants.copy(deep=False)
        rows.insert(4, "beta", effect)
        rows.insert(5, "standard_error", se * scale if np.isfinite(se).any() else "#NA")
        rows.insert(7, "p_value", two_sided_p(z / scale))
        text = tidy_text(rows[np.isfinite(z)])
        with paths[feature].open("ab") as file:
            body = text if part is parts[0] else text.partition("\n")[2]
            file.write(gzip.compress(body.encode(), compresslevel=1, mtime=0))

    with progress("Summary statistics", len(parts)) as advance:
        for part in parts:
            variants = pd.read_feather(part_files(folder, part)[0])
            thread_map(partial(append, part, variants), range(len(features)))
            advance()
