"""Data with known truth.

``crossbiome.simulate`` names both this package and the command, so the package can be called.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _CallablePackage(ModuleType):
    def __call__(self, kind: str, *inputs: Any, **options: Any) -> Any:
        """Simulate data of one ``kind``; see `crossbiome.commands.simulate`."""
        return import_module("crossbiome.commands.simulate").simulate(kind, *inputs, **options)


sys.modules[__name__].__class__ = _CallablePackage
