"""PLINK's two formats, which can be read at any variant."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from crossbiome.data.errors import InputError
from crossbiome.io.files import library_errors
from crossbiome.io.genotypes.variant_table import VariantTable

Read = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From records and the numbers of their alleles to dosages, variants x samples."""

_BED_START = b"\x6c\x1b\x01"


@dataclass(frozen=True, eq=False)
class PgenFile:
    path: Path
    table: VariantTable
    people: int

    def check(self) -> None:
        with self.reader(np.arange(self.people)) as read:
            read(np.array([self.table.records - 1]), np.ones(1, dtype=int))

    @contextmanager
    def reader(self, samples: np.ndarray) -> Iterator[Read]:
        from pgenlib import PgenReader

        subset, order = np.unique(samples, return_inverse=True)
        in_order = np.array_equal(subset, samples)
        with library_errors(str(self.path), "PLINK genotypes"):
            pgen = PgenReader(
                os.fsencode(self.path), self.people, self.table.records, subset.astype(np.uint32),
                allele_idx_offsets=self._allele_offsets(),
            )  # fmt: skip

        def read(records: np.ndarray, alleles: np.ndarray) -> np.ndarray:
            with library_errors(str(self.path), "PLINK genotypes"):
                dosages = self._decode(pgen, records.astype(np.uint32), alleles, len(subset))
            return dosages if in_order else dosages.take(order, axis=1)

        with pgen:
            yield read

    def _decode(self, pgen: Any, records: np.ndarray, alleles: np.ndarray, n: int) -> np.ndarray:
        dosages = np.empty((len(records), n), np.float32)
        pgen.read_dosages_list(records, dosages)
        for row in np.flatnonzero(alleles > 1):
            pgen.read_dosages(records[row], dosages[row], alleles[row])
        return dosages

    def _allele_offsets(self) -> np.ndarray | None:
        if not (extra := self.table.extra_alleles):
            return None
        counts = np.full(self.table.records + 1, 2, np.uintp)
        counts[0] = 0
        counts[np.array(list(extra)) + 1] += np.array(list(extra.values()), np.uintp)
        return counts.cumsum(out=counts)


class BedFile(PgenFile):
    """PLINK 1's format, which is a special case of PLINK 2's."""

    def check(self) -> None:
        with self.path.open("rb") as file:
            if file.read(3) != _BED_START:
                raise InputError(
                    f"{self.path} is no PLINK .bed file with one variant after another. Write it "
                    "again with plink2 --make-bed."
                )
        size, needed = self.path.stat().st_size, 3 + self.table.records * -(-self.people // 4)
        if size != needed:
            cause = "It is truncated, or the" if size < needed else "The"
            raise InputError(
                f"{self.path} has {size:,} bytes, but {self.people:,} samples and "
                f"{self.table.records:,} variants need {needed:,}. {cause} .bim or .fam file is "
                "not its own. Copy all three files again."
            )
        if self.table.extra_alleles:
            raise InputError(
                f"{self.table.path} lists several alleles for variant "
                f"{min(self.table.extra_alleles) + 1:,}, which a .bed file cannot hold. Export the "
                "genotypes with plink2 --make-pgen."
            )

    def reader(self, samples: np.ndarray) -> AbstractContextManager[Read]:  # type: ignore[override]
        # pgenlib is quicker and frees the GIL, but is an extra: it has no build for Windows.
        return super().reader(samples) if find_spec("pgenlib") else self._bed_reader(samples)

    def _decode(self, pgen: Any, records: np.ndarray, alleles: np.ndarray, n: int) -> np.ndarray:
        calls = np.empty((len(records), n), np.int8)
        pgen.read_list(records, calls)
        return calls

    @contextmanager
    def _bed_reader(self, samples: np.ndarray) -> Iterator[Read]:
        from bed_reader import open_bed

        shape = {"iid_count": self.people, "sid_count": self.table.records}
        with open_bed(self.path, **shape, count_A1=True, num_threads=1) as bed:

            def read(records: np.ndarray, _alleles: np.ndarray) -> np.ndarray:
                with library_errors(str(self.path), "PLINK genotypes"):
                    return bed.read((samples, records), dtype="int8").T

            yield read
