"""From what a user types to the genotype files that it means."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import Path

from crossbiome.errors import InputError, listing, suggestion

GenotypeSource = Path | str | Sequence[Path | str]

_MAIN = (".bed", ".pgen", ".bgen", ".bcf", ".vcf", ".vcf.gz", ".vcf.bgz")
_OWNERS = {
    ".bim": ".bed",
    ".fam": ".bed",
    ".pvar": ".pgen",
    ".psam": ".pgen",
    ".sample": ".bgen",
}
_BY_PRODUCTS = (".pvar.zst", ".tbi", ".csi", ".bgi", ".log", ".nosex")


def ending(path: Path) -> str | None:
    """Which kind of genotype file the name says that it is."""
    return next((end for end in _MAIN if path.name.casefold().endswith(end)), None)


def genotype_paths(source: GenotypeSource) -> list[Path]:
    """Files, prefixes as PLINK takes them, folders and patterns; several with commas between."""
    given = [source] if isinstance(source, str | os.PathLike) else list(source)
    # A link is not followed, since the .bim and .fam beside it may differ from its target's.
    paths = [path.absolute() for item in given for path in _paths(os.path.expanduser(item))]  # noqa: PTH111
    if not paths:
        raise InputError("Give GENOTYPES: a .bed, .pgen, .vcf, .vcf.gz, .bcf or .bgen file.")
    return list({path.resolve(): path for path in paths}.values())


def spelt_out(source: GenotypeSource | None) -> GenotypeSource | None:
    """A pattern or a list with commas as its files, which a record can name from anywhere."""
    is_pattern = isinstance(source, str | os.PathLike) and not os.path.lexists(source)
    return genotype_paths(source) if source is not None and is_pattern else source


def genotype_files(source: GenotypeSource | None) -> Iterator[Path]:
    """Every file of each set, which no output may replace."""
    for path in [] if source is None else genotype_paths(source):
        yield path
        yield from filter(None, (beside(path, end) for end in (*_OWNERS, ".pvar.zst")))
        if ending(path) == ".bgen":
            yield from path.parent.glob("*.sample")


def leading_genotypes(arguments: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The genotype files that a shell made of a first argument such as ``chr*``, and the rest."""
    rest = list(dropwhile(lambda path: ending(path) or _is_accessory(path), arguments[1:]))
    leading = arguments[: len(arguments) - len(rest)]
    return [path for path in leading if ending(path)] or list(leading), rest


def _is_accessory(path: Path) -> bool:
    return path.name.casefold().endswith((*_OWNERS, *_BY_PRODUCTS))


def _paths(text: str) -> list[Path]:
    path = Path(text)
    if path.is_file() and (owner := _OWNERS.get(path.suffix.casefold())):
        return [companion(path, owner)]
    if path.is_file():
        if ending(path) is None:
            raise InputError(
                f"{path} is no genotype file: its name ends in none of {listing(_MAIN)}. Give "
                "the genotypes first. To convert another format, use plink2 --make-pgen."
            )
        return [path]
    prefixed = [Path(text + end) for end in _MAIN if Path(text + end).is_file()]
    if prefixed:
        return prefixed[:1]
    matches = path.iterdir() if path.is_dir() else map(Path, glob.glob(text))  # noqa: PTH207
    # macOS leaves a hidden ._chr1.bed beside each file that it copies.
    found = sorted((m for m in matches if ending(m) and not m.name.startswith(".")), key=_natural)
    if len(kinds := set(map(ending, found))) > 1:
        raise InputError(
            f"{text} holds genotypes in several formats ({listing(sorted(map(str, kinds)))}). "
            "Choose one with a pattern such as 'chr*.pgen'."
        )
    if found:
        return found
    if "," in text:
        return [path for part in text.split(",") for path in _paths(part.strip())]
    near = suggestion(path.name, (entry.name for entry in path.parent.glob("*") if ending(entry)))
    raise InputError(f"There is no genotype file at {text}.{near}")


def _natural(path: Path) -> list[str]:
    """chr2 before chr10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def beside(path: Path, *endings: str) -> Path | None:
    """The file of the same stem that has the first of these endings, in either case."""
    named = (path.with_suffix(spelt) for end in endings for spelt in (end, end.upper()))
    return next(filter(Path.is_file, named), None)


def companion(path: Path, *endings: str) -> Path:
    """As `beside`, for a file that must be there."""
    if (found := beside(path, *endings)) is None:
        raise InputError(f"{path} needs {path.with_suffix(endings[0]).name} beside it.")
    return found
