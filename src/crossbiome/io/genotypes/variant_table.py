"""A .bim or .pvar file, read in pieces so that memory does not grow with its length."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from crossbiome.errors import InputError
from crossbiome.io.genotypes.chromosomes import declared_autosomes

_STRIDE = 1024
"""The place in the file of every so many records is remembered."""
_PIECE = 64 * _STRIDE
_BIM_COLUMNS = {
    6: ["CHROM", "ID", "CM", "POS", "ALT", "REF"],
    5: ["CHROM", "ID", "POS", "ALT", "REF"],
}
_NEEDED = ["CHROM", "POS", "ID", "REF", "ALT"]
# Minimac writes R2, Beagle DR2, and IMPUTE INFO.
_QUALITY = r"(?:^|;)(?:R2|DR2|INFO)=([^;]*)"
# Minimac 3 also marks in FILTER the sites that were genotyped.
_PASSING = frozenset({"PASS", ".", "0", "GENOTYPED", "GENOTYPED_ONLY"})


class VariantTable:
    """Records are the file's data lines, numbered from 0.

    Attributes
    ----------
    chromosomes
        Their names, in the file's order, each with its first and last record.
    autosomes
        Their number, if the header declares it.
    extra_alleles
        For each record with several alternative alleles, how many follow the first.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        start = self._read_header()
        self._offsets, self.records = _line_offsets(path, start)
        self.chromosomes: dict[str, tuple[int, int]] = {}
        self.extra_alleles: dict[int, int] = {}
        for records in self.pieces():
            fields = self._fields(records, ["CHROM", "ALT"])
            codes, names = pd.factorize(fields["CHROM"])
            spans = pd.Series(records).groupby(codes).agg(["first", "last"]).to_numpy().tolist()
            for name, (first, last) in zip(names, spans, strict=True):
                self.chromosomes[name] = self.chromosomes.get(name, [first])[0], last
            codes, alleles = pd.factorize(fields["ALT"])
            extra = np.array([text.count(",") for text in alleles])[codes]
            several = np.flatnonzero(extra)
            self.extra_alleles |= zip(
                records[several].tolist(), extra[several].tolist(), strict=True
            )

    def pieces(self) -> Iterator[np.ndarray]:
        for start in range(0, self.records, _PIECE):
            yield np.arange(start, min(start + _PIECE, self.records))

    def variants(self, records: np.ndarray) -> pd.DataFrame:
        """The variants of some increasing records, as in `Block`."""
        wanted = [name for name in self._columns if name in (*_NEEDED, "FILTER", "INFO")]
        fields = self._fields(records, wanted)
        try:
            positions = fields["POS"].to_numpy().astype(float).astype(np.int64)  # R writes 1e+05
        except ValueError as error:
            raise InputError(
                f"{self.path} has a position that is no number ({error}). Export it again."
            ) from error
        frame = pd.DataFrame({
            "variant": fields["ID"], "chrom": fields["CHROM"], "pos": positions,
            "effect_allele": fields["ALT"], "other_allele": fields["REF"], "quality": np.nan,
            "failed": False, "record": records, "allele": 1,
        })  # fmt: skip
        if "FILTER" in fields:
            verdicts = fields["FILTER"].unique()
            failing = [own for own in verdicts if not set(own.upper().split(";")) <= _PASSING]
            frame["failed"] = fields["FILTER"].isin(failing)
        if "INFO" in fields:
            stated = fields["INFO"].str.extract(_QUALITY, expand=False)
            frame["quality"] = pd.to_numeric(stated, errors="coerce")
        if self.extra_alleles:
            frame["effect_allele"] = frame["effect_allele"].str.split(",")
            frame = frame.explode("effect_allele", ignore_index=True)
            frame["allele"] += frame.groupby("record").cumcount()
        if (unnamed := frame["variant"].to_numpy() == ".").any():
            parts = frame.loc[unnamed, ["pos", "other_allele", "effect_allele"]].astype(str)
            frame.loc[unnamed, "variant"] = frame.loc[unnamed, "chrom"].str.cat(parts, sep=":")
        return frame

    def _read_header(self) -> int:
        """Learn the columns, and give the place of the first record."""
        with self.path.open("rb") as file:
            start, self.autosomes = 0, None
            while (line := file.readline()).startswith(b"##"):
                start += len(line)
                self.autosomes = self.autosomes or declared_autosomes(line.decode("latin-1"))
        fields = line.decode("utf-8", "replace").split()
        headed = line.startswith(b"#")
        width = len(fields) if line else 6  # an empty file is a list without variants
        names = [name.lstrip("#") for name in fields] if headed else _BIM_COLUMNS.get(width)
        if not set(_NEEDED) <= set(names or ()):
            raise InputError(
                f"{self.path} does not begin like a list of variants, with a chromosome, an id, a "
                "position and two alleles. Export it again."
            )
        self._columns: list[str] = names or []
        # Only a table with a header can have an INFO column, whose text may hold spaces.
        self._separator = "\t" if headed and b"\t" in line else r"\s+"
        return start + len(line) if headed else start

    def _fields(self, records: np.ndarray, wanted: list[str]) -> pd.DataFrame:
        try:
            fields = pd.read_csv(
                io.BytesIO(self._text(records)), sep=self._separator, names=self._columns,
                usecols=wanted, dtype=object, keep_default_na=False, na_values=[""],
                quoting=csv.QUOTE_NONE, skip_blank_lines=False, encoding_errors="replace",
            )  # fmt: skip
        except ValueError as error:
            raise InputError(f"{self.path} is damaged ({error}). Export it again.") from error
        if len(short := np.flatnonzero(fields.isna().any(axis=1))):
            raise InputError(
                f"{self.path}: the line of variant {records[short[0]] + 1:,} is incomplete. "
                "Copy or export the file again."
            )
        return fields

    def _text(self, records: np.ndarray) -> bytes:
        strides, starts = np.unique(records // _STRIDE, return_index=True)
        pieces = []
        with self.path.open("rb") as file:
            for stride, own in zip(strides, np.split(records % _STRIDE, starts[1:]), strict=False):
                file.seek(self._offsets[stride])
                text = file.read(self._offsets[stride + 1] - self._offsets[stride])
                if len(own) < _STRIDE:
                    lines = text.split(b"\n")
                    text = b"".join(lines[line] + b"\n" for line in own.tolist())
                pieces.append(text)
        return b"".join(pieces)


def _line_offsets(path: Path, start: int) -> tuple[list[int], int]:
    """Where each stride of lines begins, then the end; and how many lines there are."""
    offsets, lines = [start], 0
    with path.open("rb") as file:
        file.seek(max(start, path.stat().st_size - 4096))
        end = file.tell() + len(file.read().rstrip())  # blank lines at the end are no records
        file.seek(start)
        while (place := file.tell()) < end:
            text = np.frombuffer(file.read(min(1 << 24, end - place)), np.uint8)
            following = place + 1 + np.flatnonzero(text == ord("\n"))
            offsets += following[(-lines - 1) % _STRIDE :: _STRIDE].tolist()
            lines += len(following)
    return [*offsets, end], lines + (end > start)
