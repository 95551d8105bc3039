"""PLINK's two formats, which can be read at any variant."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from crossbiome.errors import InputError
from crossbiome.io.files import library_errors
from crossbiome.io.genotypes.variant_table import VariantTable

Read = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From records and the numbers of their alleles to dosages, variants x samples."""

BED_START = b"\x6c\x1b\x01"
_MISCOUNT = re.compile(r"raw_(sample|variant)_ct == (\d+), but .* contains (\d+)")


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
            try:
                pgen = PgenReader(
                    os.fsencode(self.path), self.people, self.table.records,
                    subset.astype(np.uint32), allele_idx_offsets=self._allele_offsets(),
                )  # fmt: skip
            except RuntimeError as error:
                if not (counts := _MISCOUNT.search(str(error))):
                    raise
                kind, listed, held = counts.groups()
                raise InputError(
                    f"{self.path} holds {int(held):,} {kind}s, but the list beside it has "
                    f"{int(listed):,}. Copy all three files again."
                ) from error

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
            if file.read(3) != BED_START:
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
        if self._holds_unlisted_people():
            raise InputError(
                f"{self.path} holds more people than the {self.people:,} of its .fam file, so "
                "their ids cannot be trusted. Restore that file, and choose people with --where."
            )
        if self.table.extra_alleles:
            raise InputError(
                f"{self.table.path} lists several alleles for variant "
                f"{min(self.table.extra_alleles) + 1:,}, which a .bed file cannot hold. Export the "
                "genotypes with plink2 --make-pgen."
            )

    def _holds_unlisted_people(self) -> bool:
        """Four people share a byte, so the size hides up to three; but mere padding is constant."""
        if not (used := self.people % 4):
            return False
        width, padding = self.people // 4 + 1, set()
        with self.path.open("rb", buffering=0) as file:
            for record in range(0, self.table.records, 1 + self.table.records // 500):
                file.seek(len(BED_START) + (record + 1) * width - 1)
                padding.add(file.read(1)[0] >> 2 * used)
        return len(padding) > 1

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
