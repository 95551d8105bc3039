"""PLINK's two formats, which can be read at any variant."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crossbiome.data.errors import InputError
from crossbiome.io.files import library_errors
from crossbiome.io.genotypes.variant_table import VariantTable

Read = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From records and the numbers of their alleles to dosages, variants x samples."""

_BED_START = b"\x6c\x1b\x01"


@dataclass(frozen=True, eq=False)
class BedFile:
    path: Path
    table: VariantTable
    people: int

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

    @contextmanager
    def reader(self, samples: np.ndarray) -> Iterator[Read]:
        from bed_reader import open_bed

        shape = {"iid_count": self.people, "sid_count": self.table.records}
        with open_bed(self.path, **shape, count_A1=True, num_threads=1) as bed:

            def read(records: np.ndarray, _alleles: np.ndarray) -> np.ndarray:
                with library_errors(str(self.path), "PLINK 1 genotypes"):
                    return bed.read((samples, records), dtype="int8").T

            yield read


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
        with library_errors(str(self.path), "PLINK 2 genotypes"):
            pgen = PgenReader(
                os.fsencode(self.path), self.people, self.table.records, subset.astype(np.uint32),
                allele_idx_offsets=self._allele_offsets(),
            )  # fmt: skip

        def read(records: np.ndarray, alleles: np.ndarray) -> np.ndarray:
            dosages = np.empty((len(records), len(subset)), np.float32)
            with library_errors(str(self.path), "PLINK 2 genotypes"):
                pgen.read_dosages_list(records.astype(np.uint32), dosages)
                for row in np.flatnonzero(alleles > 1):
                    pgen.read_dosages(records[row], dosages[row], alleles[row])
            return dosages if in_order else dosages.take(order, axis=1)

        with pgen:
            yield read

    def _allele_offsets(self) -> np.ndarray | None:
        if not (extra := self.table.extra_alleles):
            return None
        counts = np.full(self.table.records + 1, 2, np.uintp)
        counts[0] = 0
        counts[np.array(list(extra)) + 1] += np.array(list(extra.values()), np.uintp)
        return counts.cumsum(out=counts)
