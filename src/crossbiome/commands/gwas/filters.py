"""Which variants are tested, and their dosages as the tests take them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossbiome.execution.kernel import kernel
from crossbiome.genetics.calls import genotype_counts

_UNIT = 1 << 14  # PLINK 2 stores dosages as multiples of its inverse


class Centred(NamedTuple):
    """Dosages less their variant's mean, as float32, and 0 where they are missing."""

    values: np.ndarray
    called: np.ndarray
    eaf: np.ndarray
    squares: np.ndarray
    imputed: np.ndarray
    """Whether any dosage is a fraction."""

    def take(self, rows: np.ndarray) -> "Centred":
        return Centred(*(part[rows] for part in self))


def centre(dosages: np.ndarray) -> Centred:
    values = np.empty(dosages.shape, np.float32)
    called, total, fractions = _centre(dosages, values)
    eaf = total / (2 * _UNIT * np.maximum(called, 1))
    return Centred(values, called, eaf, np.vecdot(values, values), fractions > 0)


@kernel
def _centre(dosages: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.empty((3, len(dosages)), np.int64)
    for row in range(len(dosages)):
        # Sums of integers can be vectorised, which those of floats cannot.
        called = total = fractions = np.int32(0)
        for i in range(dosages.shape[1]):
            units = np.int32(dosages[row, i] * np.float32(_UNIT))
            called = np.int32(called + (units >= 0))
            total += max(units, np.int32(0))
            fractions = np.int32(fractions | units)
        sums[0, row], sums[1, row], sums[2, row] = called, total, fractions % _UNIT
        mean = np.float32(total / (_UNIT * max(int(called), 1)))
        for i in range(dosages.shape[1]):
            dosage = np.float32(dosages[row, i])
            values[row, i] = dosage - mean if dosage >= 0 else np.float32(0)
    return sums


@dataclass(frozen=True)
class VariantFilter:
    """The limits that the options of the same names set."""

    maf: float = 0.01
    mac: float = 5
    max_missing: float = 0.1
    min_quality: float = 0.4
    hwe: float = 0.0

    def failures(
        self, dosages: np.ndarray, centred: Centred, stated_quality: np.ndarray
    ) -> dict[str, np.ndarray]:
        """For each reason to leave a variant out, a mask of those that it applies to."""
        called, eaf = centred.called, centred.eaf
        maf = np.minimum(eaf, 1 - eaf) + 1e-12
        with np.errstate(all="ignore"):
            variance_ratio = centred.squares / (called * 2 * eaf * (1 - eaf))
        estimated = np.where(centred.imputed, variance_ratio, 1)
        quality = np.where(np.isnan(stated_quality), estimated, stated_quality)
        people = dosages.shape[1]
        failures = {
            f"missing in over {100 * self.max_missing:g}% of people": (
                people - called > self.max_missing * people + 1e-9
            ),
            "monomorphic": centred.squares < 1e-6,
            f"minor allele frequency under {self.maf:g}": maf < self.maf,
            f"fewer than {self.mac:g} copies of the minor allele": 2 * called * maf < self.mac,
            f"imputation quality under {self.min_quality:g}": quality < self.min_quality,
        }
        if self.hwe:
            from crossbiome.stats.hardy_weinberg import hardy_weinberg_p

            p = hardy_weinberg_p(genotype_counts(np.rint(dosages).astype(np.int8)))
            failures[f"Hardy-Weinberg p under {self.hwe:g}"] = p < self.hwe
        return failures
