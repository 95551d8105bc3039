"""The tables of an .rds or .RData file, wherever in its lists and objects they lie."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from crossbiome.errors import InputError, listing, suggestion
from crossbiome.io.containers import r_values as r
from crossbiome.io.containers.parts import KnownIds, Part, read_part
from crossbiome.io.containers.r_experiments import Experiment, Place, experiments
from crossbiome.io.containers.r_serialization import RObject, parse
from crossbiome.io.containers.r_tables import as_part, as_sheet, is_large_table, lazy_sheet
from crossbiome.io.files import InputFile, library_errors
from crossbiome.io.tables.dialects import Reading
from crossbiome.io.tables.table import Table, distinct_headings

Study = dict[Place, Experiment]
"""The experiments of one object, the main one first."""


def _walk(value: RObject, place: Place, seen: set[int]) -> Iterator[tuple[Place, RObject | Study]]:
    """Studies, data frames and matrices with names."""
    if id(value) in seen:  # an environment may hold itself
        return
    seen.add(id(value))
    if study := dict(experiments(value)):
        yield place, study
    elif r.is_frame(value) or (r.shape(value) and all(r.dimension_names(value))):
        yield place, value
    else:
        slots = value.attributes.items() if value.value is None else ()
        for name, member in value.items() or slots:
            yield from _walk(member, (*place, name), seen)


def _labels(places: list[Place]) -> list[str]:
    """The shortest endings that tell places apart, without R's ``$``, which a shell swallows."""
    endings = Counter(place[start:] for place in places for start in range(len(place)))
    labels = []
    for place in places:
        shortest = (place[-length:] for length in range(1, len(place) + 1))
        ending = next((e for e in shortest if endings[e] == 1 and not e[0].isdigit()), place)
        labels.append("/".join(ending) or "table")
    return distinct_headings(labels)


def _steps(path: str) -> list[str]:
    return re.split(r"[/$@]", path.strip().casefold())


def _assays(study: Study) -> list[Place]:
    """The place of every matrix. Counts come first, and otherwise R's order holds."""
    return [
        (*place, assay)
        for place, experiment in study.items()
        for assay in sorted(experiment.assays, key=lambda name: name.casefold() != "counts")
    ]


class RFile:
    """An R file's objects, each under the label that --sheet knows it by."""

    def __init__(self, file: InputFile) -> None:
        self.name = file.name
        with library_errors(file.name, "R data"):
            found = list(_walk(parse(file.name, file.content()), (), set()))
        if not found:
            raise InputError(
                f"{file.name} holds no phyloseq object, SummarizedExperiment or data frame, and no "
                "matrix with row and column names. Save the table itself with saveRDS()."
            )
        places, objects = zip(*found, strict=True)
        self.places: dict[str, Place] = dict(zip(_labels(list(places)), places, strict=True))
        labelled = list(zip(self.places, objects, strict=True))
        self.plain = {label: value for label, value in labelled if isinstance(value, RObject)}
        self.studies: dict[str, Study] = {k: v for k, v in labelled if isinstance(v, dict)}

    def _path(self, label: str, *inner: str) -> str:
        """A lone object needs no name."""
        return "/".join((label, *inner) if len(self.places) > 1 else inner)

    def _name(self, label: str, *inner: str) -> str:
        path = self._path(label, *inner)
        return f"{self.name} [{path}]" if path else self.name

    def sheets(self) -> dict[str, InputFile]:
        """What may be metadata or a taxonomy, as text. A study's own come first, and win ties."""
        sheets = {}
        for label, study in self.studies.items():
            for place, experiment in study.items():
                for slot, columns in experiment.sheets().items():
                    name = self._name(label, *place, slot)
                    sheets[self._path(label, *place, slot)] = lazy_sheet(name, columns.copy)
        for label, value in self.plain.items():
            if len(self.places) == 1 or not is_large_table(value):
                sheets[label] = as_sheet(self._name(label), value)
        return sheets

    def table(self, reading: Reading, known_ids: KnownIds | None) -> Table:
        chosen, assay = (None, ()) if reading.sheet is None else self._find(reading.sheet)
        if chosen is None and len(self.studies) == 1:  # the matrices beside it are its ingredients
            (chosen,) = self.studies
        with library_errors(self.name, "R data"):
            parts = {label: self._part(label, assay) for label in self.places}
            table = read_part(self.name, parts, replace(reading, sheet=chosen), known_ids)
        # A study that has its own sample data takes none from the objects around it.
        whole = any(
            experiment.sample_data and self._name(label, *place) == table.name
            for label, study in self.studies.items()
            for place, experiment in study.items()
        )
        others = [sheet for sheet in self.sheets().values() if sheet.name != table.name]
        if whole and (unused := [label for label in self.plain if not parts[label].is_table]):
            table = table.noting(
                f"{table.name} has its own sample data. Not used, unless the file is given as the "
                f"metadata too and --metadata-sheet names one: {listing(unused)}."
            )
        return replace(
            table,
            format="rds" if table.format == "table" else table.format,
            companions=() if whole or not self.plain else tuple(others),
        )

    def _part(self, label: str, assay: Place) -> Part:
        if label in self.plain:
            return as_part(self._name(label), self.plain[label])
        every = self.studies[label].values()
        main = next(iter(every))
        return Part(
            name=self._name(label),
            numbers=len(main.samples) * len(main.features),
            share=1,
            ids=[experiment.samples for experiment in every],
            read=partial(self._read_assay, label, assay),
        )

    def _read_assay(self, label: str, place: Place, reading: Reading) -> Table:
        assays = _assays(self.studies[label])
        place = place or assays[0]
        experiment = self.studies[label][place[:-1]]
        table = experiment.table(self._name(label, *place[:-1]), place[-1], reading)
        if others := [self._path(label, *other) for other in assays if other != place]:
            table = table.noting(
                f"The feature table is {self._path(label, *place)!r} of {self.name}. Not used, "
                f"unless --sheet names one: {listing(others)}."
            )
        return table

    def _find(self, wanted: str) -> tuple[str, Place]:
        """The object and assay that --sheet names, in full or by some of the names on the way."""
        if wanted in self.places:
            return wanted, ()
        options = {
            self._path(label, *assay) or label: (label, assay)
            for label in self.places
            for assay in _assays(self.studies.get(label, {})) or [()]
        }
        if wanted in options:
            return options[wanted]
        fitting: dict[str, str] = {}
        for path, (label, assay) in options.items():
            steps = iter(_steps("/".join((*self.places[label], *assay))))
            if all(step in steps for step in _steps(wanted)):  # in this order
                fitting.setdefault(label, path)
        if len(fitting) == 1:
            return options[fitting.popitem()[1]]
        raise InputError(
            f"--sheet {wanted!r} names no single table of {self.name}."
            f"{suggestion(wanted, options)} Choose from {listing(fitting.values() or options, 40)}."
        )
