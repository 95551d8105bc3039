"""DeepLINK-T: the features that drive a time series. Its networks need the extra of this name.

``crossbiome.longitudinal`` names both this package and the command, so the package can be called.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from crossbiome.longitudinal.estimator import DeepLinkT

__all__ = ["DeepLinkT"]


class _CallablePackage(ModuleType):
    def __call__(self, *inputs: Any, **options: Any) -> Any:
        """Select the drivers of a response; see `crossbiome.commands.longitudinal`."""
        return import_module("crossbiome.commands.longitudinal").longitudinal(*inputs, **options)


sys.modules[__name__].__class__ = _CallablePackage
