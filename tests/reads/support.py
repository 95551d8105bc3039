"""What the tests of the reads workflow share."""

import os
from importlib.util import find_spec

import pytest

from crossbiome.reads.tools import installed

TOOLS = (
    "fastp", "bowtie2", "samtools", "centrifuge", "kraken2", "diamond", "megahit", "metabat2",
)  # fmt: skip


def require_tools():
    """Skips the test without them, except in CI, which must have them."""
    absent = [name for name in TOOLS if not installed(name)]
    absent += [name for name in ("snakemake", "dnaio", "pyrodigal") if find_spec(name) is None]
    if absent:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"needs {', '.join(absent)}"
        )


def fastq(count, mate=1, first=0, bases="ACGTTGCAAG" * 8):
    return "".join(
        f"@read{n}/{mate}\n{bases}\n+\n{'F' * len(bases)}\n" for n in range(first, first + count)
    ).encode()


def stand_in(folder, program, script):
    """A shell script under a program's name, for a folder that is first on the PATH."""
    (folder / program).write_text(f"#!/bin/bash\n{script}\n")
    (folder / program).chmod(0o755)
