"""R's serialization format, as `saveRDS` and `save` write it. No code in a file is ever run.

The layout is that of "R Internals", section 1.8, and of ``src/main/serialize.c``.
"""

import struct
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossbiome.io.files import check_cells

NA_INTEGER = -(2**31)
REAL = 14

_SYMBOL, _ENVIRONMENT, _CHARACTERS, _LOGICAL, _INTEGER, _STRINGS = 1, 4, 9, 10, 13, 16
_BYTECODE, _POINTER, _WEAK_REFERENCE, _RAW, _S4, _ALTREP = 21, 22, 23, 24, 25, 238
_NULL, _REFERENCE = 254, 255
_NUMBERS = {_LOGICAL: "i4", _INTEGER: "i4", REAL: "f8", 15: "c16"}
_LISTS = (19, 20)
_PAIRS = (2, 3, 5, 6, 17)  # pairlists, closures, promises, calls and dots
_PRIMITIVES = (7, 8)
_NAMED_ENVIRONMENTS = (247, 248, 249)
_CONSTANTS = (241, 242, 250, 251, 252, 253)  # such as the global environment
_CALLS, _CALLS_WITH_ATTRIBUTES, _SHARED_CALL, _NEW_SHARED_CALL = (2, 6), (239, 240), 243, 244
_HAS_ATTRIBUTES, _HAS_TAG, _IS_LATIN1, _IS_UTF8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15


@dataclass(slots=True, eq=False)
class RObject:
    """An R value. The slots of an S4 object are its attributes.

    Attributes
    ----------
    value
        An array for numbers and logicals, a list for strings (None is NA) and for lists, a
        dictionary for pairlists and environments, a string for a symbol, and otherwise None.
    """

    value: Any
    attributes: dict[str, "RObject"]
    kind: int = _NULL

    def __getitem__(self, attribute: str) -> "RObject":
        return self.attributes.get(attribute, NULL)

    @property
    def is_logical(self) -> bool:
        return self.kind == _LOGICAL

    @property
    def is_numeric(self) -> bool:
        return self.kind in (_INTEGER, REAL)

    @property
    def is_text(self) -> bool:
        return self.kind == _STRINGS

    @property
    def classes(self) -> list[str]:
        return self["class"].value or []

    def items(self) -> list[tuple[str, "RObject"]]:
        """The members of a list or of Bioconductor's lists, numbered where they have no name."""
        if "listData" in self.attributes:
            return self["listData"].items()
        if isinstance(self.value, dict):
            return list(self.value.items())
        if self.kind not in _LISTS:
            return []
        names = self["names"].value or [""] * len(self.value)
        members = enumerate(zip(names, self.value, strict=True), 1)
        return [(name or str(number), member) for number, (name, member) in members]

    def member(self, name: str) -> "RObject":
        return dict(self.items()).get(name, NULL)


NULL = RObject(None, {})


class _Binary:
    def __init__(self, content: bytes, position: int, order: str) -> None:
        self.content, self.position = content, position
        self._unpack = struct.Struct(f"{order}i").unpack_from
        self._types = {code: np.dtype(order + code) for code in ("i4", "f8", "c16", "u1")}

    def integer(self) -> int:
        self.position += 4
        return self._unpack(self.content, self.position - 4)[0]

    def characters(self, length: int) -> bytes:
        self.position += length
        return self.content[self.position - length : self.position]

    def array(self, code: str, length: int) -> np.ndarray:
        """A view of the file, so that what is never used costs nothing."""
        values = np.frombuffer(self.content, self._types[code], length, self.position)
        self.position += values.nbytes
        return values


class _Ascii:
    """One value a line, as ``ascii = TRUE`` writes."""

    def __init__(self, content: bytes, position: int) -> None:
        self.lines = iter(content[position:].splitlines())

    def integer(self) -> int:
        line = next(self.lines)
        return NA_INTEGER if line == b"NA" else int(line)

    def characters(self, length: int) -> bytes:
        escaped = next(self.lines).replace(b"\\\\", b"\\134").replace(b"\\?", b"?")
        return escaped.decode("unicode_escape").encode("latin-1")[:length]

    def _real(self) -> float:
        line = next(self.lines).decode()
        return float.fromhex(line) if "x" in line else float(line.replace("NA", "nan"))

    def array(self, code: str, length: int) -> np.ndarray:
        if code == "i4":
            return np.array([self.integer() for _ in range(length)], code)
        if code == "u1":
            return np.array([int(next(self.lines), 16) for _ in range(length)], code)
        reals = 2 * length if code == "c16" else length
        return np.array([self._real() for _ in range(reals)]).view(code)


class _Parser:
    def __init__(self, name: str, stream: _Binary | _Ascii) -> None:
        self.name, self.stream, self.integer = name, stream, stream.integer
        self.references: list[RObject] = []
        self.names: dict[int, deque[tuple[memoryview, list[str | None]]]] = {}
        self.encoding = "utf-8"
        version, _, _ = self.integer(), self.integer(), self.integer()
        if version not in (2, 3):
            raise ValueError(f"version {version} of R's format is not known")
        if version == 3:
            self.encoding = stream.characters(self.integer()).decode()

    def item(self, flags: int | None = None) -> RObject:
        flags = self.integer() if flags is None else flags
        kind = flags & 255
        value: Any
        if kind == _NULL or kind in _CONSTANTS:
            return NULL
        if kind in _NUMBERS:
            value = self.stream.array(_NUMBERS[kind], self._length())
        elif kind == _STRINGS:
            value = self._strings(self._length())
        elif kind in _LISTS:
            value = [self.item() for _ in range(self._length())]
        elif kind == _REFERENCE:
            return self.references[(flags >> 8 or self.integer()) - 1]
        elif kind in _PAIRS:
            return self._pairs(flags)
        elif kind == _ALTREP:
            return self._expanded()
        elif kind in (_SYMBOL, _ENVIRONMENT, _POINTER, _WEAK_REFERENCE, *_NAMED_ENVIRONMENTS):
            return self._referable(flags)
        else:
            self._skip(flags)
            value = None
        return RObject(value, self.item().value if flags & _HAS_ATTRIBUTES else {}, kind)

    def _length(self) -> int:
        length = self.integer()
        if length == -1:
            length = (self.integer() << 32) + self.integer() % 2**32
        if length < 0:
            raise ValueError("a vector has a negative length")
        return length

    def _strings(self, length: int) -> list[str | None]:
        """R writes out names that many objects share again for each. They are decoded once."""
        stream = self.stream
        if isinstance(stream, _Ascii) or length < 50:
            return [self._string(self.integer()) for _ in range(length)]
        start = stream.position
        known = self.names.setdefault(length, deque(maxlen=8))
        for stored, strings in known:
            if stream.content.startswith(stored, start):
                stream.position += len(stored)
                return strings
        strings = [self._string(self.integer()) for _ in range(length)]
        known.append((memoryview(stream.content)[start : stream.position], strings))
        return strings

    def _string(self, flags: int) -> str | None:
        length = self.integer()
        if length < 0:
            return None
        stored = self.stream.characters(length)
        if stored.isascii():
            return stored.decode()
        encoding = "utf-8" if flags & _IS_UTF8 else self.encoding
        if not flags & _IS_LATIN1:
            for codec in (encoding, "utf-8"):  # a file may have been read under the wrong locale
                try:
                    return stored.decode(codec)
                except (UnicodeError, LookupError):
                    continue
        return stored.decode("cp1252", errors="replace")  # which is what R means by latin1

    def _pairs(self, flags: int) -> RObject:
        members: dict[str, RObject] = {}
        kind = flags & 255
        while flags & 255 in _PAIRS:
            if flags & _HAS_ATTRIBUTES:
                self.item()
            tag = self.item().value if flags & _HAS_TAG else None
            members[tag if isinstance(tag, str) else str(len(members))] = self.item()
            flags = self.integer()
        if flags != _NULL:
            members[str(len(members))] = self.item(flags)
        return RObject(members if kind == _PAIRS[0] else None, {}, kind)

    def _referable(self, flags: int) -> RObject:
        """What the file holds once, and refers to by number afterwards."""
        kind = flags & 255
        found = RObject(None, {}, kind)
        self.references.append(found)
        if kind == _SYMBOL:
            name = self._string(self.integer())
            found.value = None if name == "\x01NULL\x01" else name  # an S4 slot that is NULL
        elif kind == _ENVIRONMENT:
            self.integer()
            _, frame, buckets, _ = self.item(), self.item(), self.item(), self.item()
            frames = [frame, *(buckets.value or ())]
            found.value = {name: member for f in frames for name, member in f.items()}
        elif kind in _NAMED_ENVIRONMENTS:
            self.integer()
            for _ in range(self.integer()):
                self._string(self.integer())
        else:
            for _ in range(2 * (kind == _POINTER) + bool(flags & _HAS_ATTRIBUTES)):
                self.item()
        return found

    def _expanded(self) -> RObject:
        """A vector that R stores in short (ALTREP), such as ``1:10``."""
        about, state, attributes = self.item(), self.item(), self.item().value or {}
        form = about.value["0"].value
        if form in ("compact_intseq", "compact_realseq"):
            length, start, step = state.value
            check_cells(self.name, int(length))
            kind = _INTEGER if form == "compact_intseq" else REAL
            values = start + step * np.arange(int(length))
            return RObject(values.astype(_NUMBERS[kind]), attributes, kind)
        if form != "deferred_string" and not form.startswith("wrap_"):
            raise ValueError(f"a vector is stored by the package {about.value['1'].value}")
        inner = state.items()[0][1]
        if form == "deferred_string":
            penalty = int(state.items()[1][1].value[0])
            strings = [_as_character(number, penalty) for number in inner.value.tolist()]
            return RObject(strings, attributes, _STRINGS)
        return RObject(inner.value, attributes, inner.kind)

    def _skip(self, flags: int) -> None:
        """Pass over what can be no part of a table."""
        kind = flags & 255
        if kind == _RAW:
            self.stream.array("u1", self._length())
        elif kind in (_CHARACTERS, *_PRIMITIVES):
            self._string(flags)
        elif kind == _BYTECODE:
            self.integer()
            self._skip_bytecode()
        elif kind != _S4:
            raise ValueError(f"type {kind} is not known")

    def _skip_bytecode(self) -> None:
        self.item()
        for _ in range(self.integer()):
            kind = self.integer()
            if kind == _BYTECODE:
                self._skip_bytecode()
            else:
                self._skip_call(kind)

    def _skip_call(self, kind: int) -> None:
        while kind in (*_CALLS, *_CALLS_WITH_ATTRIBUTES, _NEW_SHARED_CALL):
            if kind == _NEW_SHARED_CALL:
                _, kind = self.integer(), self.integer()
            if kind in _CALLS_WITH_ATTRIBUTES:
                self.item()
            self.item()
            self._skip_call(self.integer())
            kind = self.integer()
        if kind == _SHARED_CALL:
            self.integer()
        else:
            self.item()


def _as_character(number: float, penalty: int) -> str | None:
    """R writes a double with 15 digits, and as ``1e+05`` where that is shorter."""
    if isinstance(number, int):
        return None if number == NA_INTEGER else str(number)
    if np.isnan(number):
        return None
    rounded = float(f"{number:.15g}")
    fixed = np.format_float_positional(rounded, trim="-")
    scientific = np.format_float_scientific(rounded, trim="-")
    return fixed if len(fixed) <= len(scientific) + penalty else scientific


def parse(name: str, content: bytes) -> RObject:
    """The object of an .rds file, or those of an .RData file as one pairlist."""
    start = content.index(b"\n") + 1 if content.startswith(b"RD") else 0
    form, position = content[start : start + 1], content.index(b"\n", start) + 1
    if form == b"A":
        return _Parser(name, _Ascii(content, position)).item()
    return _Parser(name, _Binary(content, position, ">" if form == b"X" else "<")).item()
