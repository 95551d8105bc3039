"""Opening a study's genotype files, and checking that they belong together."""

import shutil
import tempfile
import weakref
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossbiome.data.errors import InputError, how_to_install, listing
from crossbiome.data.journal import Note
from crossbiome.execution.fingerprint import fingerprint
from crossbiome.execution.threads import thread_map
from crossbiome.io.files import library_errors
from crossbiome.io.genotypes import streams
from crossbiome.io.genotypes.chromosomes import autosomes_among, bare_name
from crossbiome.io.genotypes.collection import Genotypes
from crossbiome.io.genotypes.conversion import converted
from crossbiome.io.genotypes.paths import GenotypeSource, companion, ending, genotype_paths
from crossbiome.io.genotypes.plink import BedFile, PgenFile
from crossbiome.io.genotypes.samples import read_plink_samples
from crossbiome.io.genotypes.variant_table import VariantTable

_COMPARED = 200
_Site = tuple[str, int, frozenset[str]]


class _Opened(NamedTuple):
    samples: pd.DataFrame
    files: list[PgenFile]
    inputs: list[Path]

    @property
    def chromosomes(self) -> set[str]:
        return {name for file in self.files for name in file.table.chromosomes}


def open_genotypes(source: GenotypeSource, scratch: Path | None = None) -> Genotypes:
    """Check one file, or one for each chromosome.

    VCF, BCF and BGEN files are copied into ``scratch`` in PLINK 2's format. By default that is a
    temporary folder, which lasts as long as the returned object.
    """
    paths = genotype_paths(source)
    _require_libraries(paths)
    if scratch is not None:
        return _open_all(paths, scratch)
    temporary = tempfile.TemporaryDirectory(prefix="crossbiome-")
    genotypes = _open_all(paths, Path(temporary.name))
    weakref.finalize(genotypes, temporary.cleanup)
    return genotypes


def _require_libraries(paths: list[Path]) -> None:
    for path in paths:
        if ending(path) != ".bed" and not all(map(find_spec, ("pgenlib", "cyvcf2", "bgen"))):
            raise InputError(
                f"Reading {path.name} needs further libraries. {how_to_install('genotypes')}"
            )


def _open_all(paths: list[Path], scratch: Path) -> Genotypes:
    opened = thread_map(lambda path: _open(path, scratch), paths, description="Reading genotypes")
    skipped = {part.inputs[0]: "holds no variant" for part in opened if not part.chromosomes}
    if not (opened := [part for part in opened if part.chromosomes]):
        raise InputError(f"{paths[0]} holds no variant.")
    autosomes = set(autosomes_among(name for part in opened for name in part.chromosomes))
    first = next((part for part in opened if part.chromosomes & autosomes), opened[0])
    ids, parts = first.samples["id"], []
    for part in opened:
        path, own = part.inputs[0], pd.Index(part.samples["id"]).get_indexer(ids)
        if (own >= 0).all():
            columns = [own] * len(part.files)
            parts.append(Genotypes(first.samples, part.inputs, part.files, columns))
        elif part.chromosomes & autosomes:
            raise InputError(
                f"{path} lacks the samples {listing(ids[own < 0], 3)} of {first.inputs[0]}. "
                "The files must hold the same people, such as one file for each chromosome."
            )
        else:
            skipped[path] = "holds other people, and no autosome"
    _refuse_repeats(parts)
    return Genotypes(
        first.samples, [path for part in parts for path in part.inputs],
        [file for part in parts for file in part.files],
        [own for part in parts for own in part.columns],
        tuple(Note(f"{path} is left out: it {why}.", True) for path, why in skipped.items()),
    )  # fmt: skip


def _refuse_repeats(parts: list[Genotypes]) -> None:
    """Files may share a chromosome, and overlap at their edges, but not share most variants."""

    @cache
    def sampled(part: Genotypes) -> set[_Site]:
        records = np.unique(np.linspace(0, part.records - 1, _COMPARED).astype(int))
        return _sites(part.variants(records).query("pos > 0"))  # 0 is no place

    named = {part: set(map(bare_name, part.chromosomes)) for part in parts}
    for whole in parts:
        others = [part for part in parts if part is not whole and named[part] <= named[whole]]
        if not (wanted := set().union(*map(sampled, others))):
            continue
        positions, found = [site[1] for site in wanted], set()
        for variants in whole.all_variants():
            found |= _sites(variants[variants["pos"].isin(positions)])
        for part in others:
            if 2 * len(sampled(part) & found) > len(sampled(part)):
                raise InputError(
                    f"Most variants of {part.inputs[0]} are also in {whole.inputs[0]}. Give each "
                    "once: name the files, or choose them with a pattern such as 'chr*.bed'."
                )


def _sites(variants: pd.DataFrame) -> set[_Site]:
    rows = variants[["chrom", "pos", "effect_allele", "other_allele"]].itertuples(index=False)
    return {(bare_name(chrom), pos, frozenset(alleles)) for chrom, pos, *alleles in rows}


def _open(path: Path, scratch: Path) -> _Opened:
    opened = (_open_plink if ending(path) in (".bed", ".pgen") else _open_stream)(path, scratch)
    for file in opened.files if opened.chromosomes else ():
        file.check()
    return opened


def _open_plink(path: Path, scratch: Path) -> _Opened:
    if ending(path) == ".bed":
        variants, people = companion(path, ".bim"), companion(path, ".fam")
    else:
        variants = companion(path, ".pvar", ".pvar.zst", ".bim")
        people = companion(path, ".psam", ".fam")
    samples = read_plink_samples(people)
    packed = variants.suffix.casefold() == ".zst"
    table = VariantTable(_unpacked(variants, scratch) if packed else variants)
    kind = BedFile if ending(path) == ".bed" else PgenFile
    return _Opened(samples, [kind(path, table, len(samples))], [path, variants, people])


def _unpacked(path: Path, scratch: Path) -> Path:
    from pyarrow import input_stream

    scratch.mkdir(parents=True, exist_ok=True)
    plain = scratch / f"{fingerprint(path)}.pvar"
    with (
        library_errors(str(path), "Zstandard"),
        input_stream(path, compression="zstd") as text,
        plain.open("wb") as out,
    ):
        shutil.copyfileobj(text, out)
    return plain


def _open_stream(path: Path, scratch: Path) -> _Opened:
    is_bgen = ending(path) == ".bgen"
    with library_errors(str(path), "BGEN" if is_bgen else "VCF"):
        samples, listed = streams.bgen_samples(path) if is_bgen else (streams.vcf_samples(path), [])
        records = (streams.bgen_records if is_bgen else streams.vcf_records)(path)
        return _Opened(samples, converted(path, records, len(samples), scratch), [path, *listed])
