"""The page of ``search``: the winner, its rivals, and what each option contributed."""

from crossbiome.io.result import Result
from crossbiome.report.blocks import Page, Section, Table


def page(result: Result) -> Page:
    names = [name for name in ("headline", "ranking", "options") if name in result.tables]
    sections = [Section(name.capitalize(), [Table(result.tables[name])]) for name in names]
    return Page("The best pipeline", sections)
