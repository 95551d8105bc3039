"""Plots and HTML, drawn from a saved result folder and from nothing else.

``crossbiome.report`` names both this package and the command, so the package can be called.
"""

import sys
from pathlib import Path
from types import ModuleType


class _CallablePackage(ModuleType):
    def __call__(self, folder: Path | str) -> Path:
        """Draw a saved result again, and give the path of its ``report.html``."""
        from crossbiome.report.redraw import redraw

        return redraw(folder)


sys.modules[__name__].__class__ = _CallablePackage
