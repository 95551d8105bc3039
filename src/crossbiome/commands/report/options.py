"""The options of ``report``."""

from dataclasses import dataclass, field

from crossbiome.options.declaring import Options, Source


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Options):
    folder: Source = field(kw_only=False)
    """A result folder, which holds run.json. In Python, a saved result will do."""
