"""Checking FASTQ files. fastp reports success on a truncated file and on mates that do not match.

The workflow runs this module once a sample, so it imports little.
"""

import json
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from lzma import LZMAError
from pathlib import Path

import dnaio
from isal.isal_zlib import error as InflateError
from xopen import xopen

from crossbiome.data.errors import InputError

_DAMAGE = (
    dnaio.FileFormatError, OSError, EOFError, ValueError, zlib.error, InflateError, LZMAError,
)  # fmt: skip
_PROBED_READS = 100


@contextmanager
def _explained(files: list[str]) -> Iterator[None]:
    names = " and ".join(files)
    try:
        yield
    except _DAMAGE as error:
        reason = " ".join(str(error).split())[:300].rstrip(".")
        if "improperly paired" in reason:
            raise InputError(
                f"{names} are not the mates of one run ({reason}). Check the row, and that both "
                "files are whole."
            ) from error
        raise InputError(
            f"{names}: cut short, damaged or not FASTQ ({reason}). Copy or download it again."
        ) from error


def read_length(files: list[str]) -> int:
    """The longest of a run's first reads, which also shows the faults that are quick to find."""
    with _explained(files), dnaio.open(*files, fileformat="fastq") as reader:
        first = list(islice(reader, _PROBED_READS))
    if not first:
        raise InputError(f"{files[0]} holds no reads. Correct or remove its row.")
    return max(len(read[0] if len(files) == 2 else read) for read in first)


def count_reads(files: list[str]) -> int:
    """The reads of a whole run, both mates counted."""
    with _explained(files), dnaio.open(*files, fileformat="fastq") as reader:
        return sum(1 for _ in reader) * len(files)


def _offer(source: str, stem: str) -> str:
    """A file here that fastp can read: it knows only gzip, and that by the name's ending."""
    with Path(source).open("rb") as stream:
        start = stream.read(2)
    name = f"{stem}.fq.gz" if start == b"\x1f\x8b" else f"{stem}.fq"
    if start == b"\x1f\x8b" or start.startswith(b"@"):
        Path(name).symlink_to(source)
    else:
        with xopen(source, "rb", threads=0) as packed, Path(name).open("wb") as plain:
            shutil.copyfileobj(packed, plain)
    return name


def main(listing: str) -> None:
    """For each run in a JSON list, print its number, its reads and the names to give fastp."""
    for run, files in enumerate(json.loads(Path(listing).read_bytes())):
        try:
            reads = count_reads(files)
        except InputError as error:
            sys.exit(str(error))
        print(run, reads, *(_offer(file, f"raw{run}_{mate}") for mate, file in enumerate(files)))


if __name__ == "__main__":
    main(*sys.argv[1:])
