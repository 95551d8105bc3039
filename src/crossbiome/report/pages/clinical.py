"""The sections of an evaluation's page that a clinician or a reviewer asks for."""

from crossbiome.io.result import Result
from crossbiome.report.blocks import Section


def sections(result: Result) -> list[Section]:
    """Those whose tables the result holds."""
    return []
