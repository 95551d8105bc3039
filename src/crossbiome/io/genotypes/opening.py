"""Opening a study's genotype files, and checking that they belong together."""

import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from crossbiome.data.journal import Note, ReadAs, noted, record_reading
from crossbiome.errors import InputError, counted, how_to_install, listing
from crossbiome.execution.fingerprint import fingerprint
from crossbiome.execution.threads import thread_map
from crossbiome.io.files import InputFile, library_errors
from crossbiome.io.genotypes.bgen import bgen_records, bgen_samples
from crossbiome.io.genotypes.chromosomes import (
    HOSTS,
    autosomes_among,
    bare_name,
    count_autosomes,
    given_autosomes,
    number_of,
)
from crossbiome.io.genotypes.collection import Genotypes, spread
from crossbiome.io.genotypes.conversion import POLYPLOID, converted
from crossbiome.io.genotypes.paths import GenotypeSource, companion, ending, genotype_paths
from crossbiome.io.genotypes.plink import BedFile, PgenFile, VariantTable
from crossbiome.io.genotypes.samples import read_plink_samples
from crossbiome.io.genotypes.vcf import vcf_header, vcf_records

_COMPARED = 200
_Site = tuple[str, int, frozenset[str]]


class _Opened(NamedTuple):
    samples: pd.DataFrame
    files: list[PgenFile]
    inputs: list[Path]
    forms: Counter[str]
    """How many sites are given as calls, as dosages and so on."""
    autosomes: int | None

    @property
    def chromosomes(self) -> set[str]:
        return {name for file in self.files for name in file.table.chromosomes}


def open_genotypes(
    source: GenotypeSource,
    scratch: Path | None = None,
    *,
    autosomes: int | str | None = None,
    keep_failed: bool = False,
) -> Genotypes:
    """Check one file, or one for each chromosome.

    VCF, BCF and BGEN files are copied into ``scratch`` in PLINK 2's format. By default that is a
    temporary folder, which lasts as long as the returned object.
    """
    paths = genotype_paths(source)
    _require_libraries(paths)
    count = None if autosomes is None else given_autosomes(autosomes)
    if scratch is not None:
        return _open_all(paths, scratch, count, keep_failed)
    temporary = tempfile.TemporaryDirectory(prefix="crossbiome-")
    genotypes = _open_all(paths, Path(temporary.name), count, keep_failed)
    weakref.finalize(genotypes, temporary.cleanup)
    return genotypes


def _require_libraries(paths: list[Path]) -> None:
    for path in paths:
        if ending(path) != ".bed" and not all(map(find_spec, ("pgenlib", "cyvcf2", "bgen"))):
            raise InputError(
                f"Reading {path.name} needs further libraries. {how_to_install('genotypes')}"
            )


def _open_all(paths: list[Path], scratch: Path, count: int | None, keep_failed: bool) -> Genotypes:
    opened = thread_map(lambda path: _open(path, scratch), paths, description="Reading genotypes")
    skipped = {part.inputs[0]: "holds no variant" for part in opened if not part.chromosomes}
    if not (opened := [part for part in opened if part.chromosomes]):
        raise InputError(f"{paths[0]} holds no variant.")
    count = count or next((part.autosomes for part in opened if part.autosomes), None)
    names = {name for part in opened for name in part.chromosomes}
    # A file of other people, such as a Y of the males, is sorted out before any can be probed.
    last = max((number_of(name) or 0 for name in names), default=0)
    presumed = max((n for n in HOSTS.values() if last - 4 <= n < last), default=last)
    autosomes = set(autosomes_among(names, count or (presumed if last > HOSTS["human"] else last)))
    first = next((part for part in opened if part.chromosomes & autosomes), opened[0])
    ids, parts = first.samples["id"], []
    for part in opened:
        path, places = part.inputs[0], pd.Index(part.samples["id"]).get_indexer(ids)
        if (places >= 0).all():
            columns = [places] * len(part.files)
            parts.append(Genotypes(first.samples, part.inputs, part.files, columns))
        elif part.chromosomes & autosomes:
            raise InputError(
                f"{path} lacks the samples {listing(ids[places < 0], 3)} of {first.inputs[0]}. "
                "The files must hold the same people, such as one file for each chromosome."
            )
        else:
            skipped[path] = "holds other people, and no autosome"
    _refuse_repeats(parts)
    genotypes = Genotypes(
        samples=first.samples,
        inputs=[path for part in parts for path in part.inputs],
        files=[file for part in parts for file in part.files],
        columns=[columns for part in parts for columns in part.columns],
        notes=tuple(
            noted(f"{path} is left out: it {why}.", warning=True) for path, why in skipped.items()
        ),
        keep_failed=keep_failed,
    )
    genotypes = _with_autosomes(genotypes, count)
    forms = sum((part.forms for part in opened if part.inputs[0] not in skipped), Counter[str]())
    return _described(genotypes, forms, len(parts))


def _with_autosomes(genotypes: Genotypes, count: int | None) -> Genotypes:
    if count is not None:
        return replace(genotypes, last_autosome=count)
    names = genotypes.chromosomes
    count, sign = count_autosomes(names, genotypes.probe, str(genotypes.inputs[0]))
    genotypes = replace(genotypes, last_autosome=count)
    if not sign:
        return genotypes
    if later := [name for name in names if (number_of(name) or 0) > count]:
        text = f"Chromosomes past {count} ({listing(later)}) are taken for no autosomes: {sign}."
    else:
        text = f"All numbered chromosomes, up to {count}, are taken for autosomes: {sign}."
    note = noted(f"{text} If that is wrong, give --autosomes.")
    return replace(genotypes, notes=(*genotypes.notes, note))


def _described(genotypes: Genotypes, forms: Counter[str], files: int) -> Genotypes:
    """Put on record how the files were read."""
    name = genotypes.inputs[0].name + (f" and {files - 1:,} more" if files > 1 else "")
    sites = ", ".join(f"{form} at {counted(n, 'site')}" for form, n in forms.most_common())
    others = set(genotypes.chromosomes).difference(genotypes.autosomes)
    read_as = (
        f"genotypes of {counted(len(genotypes.samples), 'sample')}: {sites}; "
        f"{counted(len(genotypes.autosomes), 'autosome')}"
    )
    if others:
        read_as += f", besides {listing(sorted(others))}"
    record_reading(ReadAs("table", name, read_as, "absent and half-absent calls"))
    notes: list[Note] = []
    if forms[POLYPLOID]:
        text = (
            f"The genotypes are polyploid at {counted(forms[POLYPLOID], 'site')}. They are scaled "
            "to two copies, so 0/0/1/1 counts as 1. Kinship and ancestry round them to 0, 1 or 2."
        )
        notes.append(noted(text, warning=True))
    return replace(genotypes, notes=(*genotypes.notes, *notes))


def _refuse_repeats(parts: list[Genotypes]) -> None:
    """Files may share a chromosome, and overlap at their edges, but not share most variants."""

    @cache
    def sampled(part: Genotypes) -> set[_Site]:
        records = spread(0, part.records - 1, _COMPARED)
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
    InputFile.at(path).head(1)  # names a Git LFS pointer, which a library would call damaged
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
    return _Opened(
        samples=samples,
        files=[kind(path, table, len(samples))],
        inputs=[path, variants, people],
        forms=Counter({"calls" if kind is BedFile else "calls or dosages": table.records}),
        autosomes=table.autosomes,
    )


def _unpacked(path: Path, scratch: Path) -> Path:
    from pyarrow import input_stream

    def pieces() -> Iterator[bytes]:
        """Apart from the writing, whose failure is no damage to the file."""
        with library_errors(str(path), "Zstandard"), input_stream(path, compression="zstd") as text:
            yield from iter(lambda: text.read(1 << 20), b"")

    scratch.mkdir(parents=True, exist_ok=True)
    plain = scratch / f"{fingerprint(path)}.pvar"
    with plain.open("wb") as out:
        out.writelines(pieces())
    return plain


def _open_stream(path: Path, scratch: Path) -> _Opened:
    is_bgen = ending(path) == ".bgen"
    with library_errors(str(path), "BGEN" if is_bgen else "VCF"):
        if is_bgen:
            (samples, listed), autosomes = bgen_samples(path), None
        else:
            (samples, autosomes), listed = vcf_header(path), []
        records = bgen_records(path) if is_bgen else vcf_records(path)
        files, forms = converted(path, records, len(samples), scratch)
    return _Opened(samples, files, [path, *listed], forms, autosomes)
