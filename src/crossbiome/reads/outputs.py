"""Checking that what a tool wrote is whole. Several report success after a write has failed.

The workflow runs this module as the last line of every job, so it imports little.
"""

import json
import os
import struct
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from crossbiome.errors import InputError

_READS = "reads.txt"
"""The reads, or pairs, that a job passes on."""
_CLASSIFYING = ("host", "phages", "centrifuge", "kraken", "quantify")
_SPARE_BYTES = 1 << 16


def require_room(folder: Path) -> None:
    """Raises `OSError` on a full disk, where nothing that was just written can be trusted."""
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(os.urandom(_SPARE_BYTES))
        probe.flush()
        os.fsync(probe.fileno())


def require_whole(files: Iterable[Path]) -> None:
    """Each file of an index must be as long as its header says, and a text must end its line."""
    for path in files:
        try:
            whole = _is_whole(path)
        except (struct.error, ValueError):
            whole = False
        if not whole:
            raise InputError(f"{path} is cut short or damaged.")


def _is_whole(path: Path) -> bool:
    size = path.stat().st_size
    word = "Q" if path.suffix in (".cf", ".bt2l") else "I"
    kind = "".join(path.suffixes[-2:]).removesuffix("l")
    if kind in (".1.bt2", ".1.cf"):
        return _ends_with(path, b"\n\0")  # after the sequences' names
    if kind in (".2.bt2", ".2.cf"):
        first = path.with_suffix("").with_suffix(f".1{path.suffix}")
        bases, rate, sequences = _header(first, f"<4x{word}8xi8x{word}")
        width = (2 if sequences <= 1 << 16 else 4) if kind == ".2.cf" else struct.calcsize(word)
        return size >= 4 + width * ((bases >> rate) + 1)
    if kind == ".4.bt2":
        stretches = path.with_suffix("").with_suffix(f".3{path.suffix}").read_bytes()
        count, *_ = struct.unpack_from(f"<4x{word}", stretches)
        rows = list(struct.iter_unpack(f"<2{word}?", stretches[4 + struct.calcsize(word) :]))
        return len(rows) == count and 4 * size >= sum(length for _, length, _ in rows)
    if path.name == "hash.k2d":
        return size >= 32 + 4 * _header(path, "<Q")[0]
    if path.name == "taxo.k2d":
        nodes, names, ranks = _header(path, "<8x3Q")
        return size >= 32 + 56 * nodes + names + ranks
    if path.suffix in (".txt", ".tsv", ".kmer_distrib"):
        return not size or _ends_with(path, b"\n")
    return size > 0


def _header(path: Path, layout: str) -> tuple[int, ...]:
    with path.open("rb") as stream:
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))


def _ends_with(path: Path, ending: bytes) -> bool:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - len(ending)))
        return stream.read() == ending


def read_counts(folder: Path) -> dict[str, int]:
    """A job's reads by taxon id or bin. Those that it could not place are under ``"0"``."""
    rows = map(str.split, (folder / "counts.tsv").read_text().splitlines())
    return {name: int(count) for name, count in rows if int(count)}


def read_cleaning(folder: Path) -> tuple[int, int]:
    """A sample's reads, or pairs, before and after fastp."""
    runs = range(len((folder / "runs.txt").read_text().splitlines()))
    reports = [json.loads((folder / f"fastp{run}.json").read_bytes()) for run in runs]
    before = sum(report["read1_before_filtering"]["total_reads"] for report in reports)
    return before, sum(report["read1_after_filtering"]["total_reads"] for report in reports)


def check_job(step: str, folder: Path, source: Path | None = None) -> None:
    """Every read from ``source`` must be counted, and every read passed on must be there."""
    require_room(folder)
    require_whole(
        path for name in ("*.bt2*", "report.txt", "counts.tsv") for path in folder.glob(name)
    )
    if step == "clean":
        _pass_on(folder, read_cleaning(folder)[1])
    elif step in _CLASSIFYING and source is not None:
        counts = read_counts(folder)
        total, rest = sum(counts.values()), counts.get("0", 0)
        _require_equal("counts.tsv", total, int((source / _READS).read_text()), "reads")
        _require_reads(folder.glob("hits[12].fq.gz"), total - rest)
        _pass_on(folder, rest)
    elif step == "bin" and source is not None and (folder / "depth.tsv").exists():
        _check_bins(folder, source / "contigs.fna")


def _pass_on(folder: Path, reads: int) -> None:
    _require_reads(folder.glob("[12].fq.gz"), reads)
    (folder / _READS).write_text(f"{reads}\n")


def _require_reads(files: Iterable[Path], reads: int) -> None:
    from xopen import xopen

    for path in files:
        with xopen(path, "rb", threads=0) as stream:
            lines = sum(block.count(b"\n") for block in iter(lambda: stream.read(1 << 20), b""))
        _require_equal(path.name, lines, 4 * reads, "lines")


def _check_bins(folder: Path, assembly: Path) -> None:
    from crossbiome.reads.contigs import read_sequences

    contigs = read_sequences(assembly)
    rows = (folder / "depth.tsv").read_bytes().count(b"\n") - 1
    _require_equal("depth.tsv", rows, len(contigs), "contigs")
    known = set(contigs)
    for path in folder.glob("scratch/*.fa"):
        if not (binned := read_sequences(path)) or not known.issuperset(binned):
            raise InputError(f"{path.name} is cut short.")


def _require_equal(name: str, found: int, expected: int, things: str) -> None:
    if found != expected:
        raise InputError(f"{name} holds {found:,} {things}, and should hold {expected:,}.")


if __name__ == "__main__":
    try:
        check_job(sys.argv[1], Path(), *map(Path, sys.argv[2:]))
    except (InputError, OSError, EOFError, ValueError) as error:
        sys.exit(f"The step's output is not whole. Is the disk full? {error}")
