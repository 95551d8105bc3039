"""The options of ``inspect``."""

from dataclasses import dataclass

from crossbiome.options.studies import StudyOptions, TableInputs


@dataclass(frozen=True, kw_only=True)
class InspectOptions(TableInputs, StudyOptions):
    json: bool = False
    """On the command line, print JSON and nothing else. In Python, call to_dict()."""
