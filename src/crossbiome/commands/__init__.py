"""One folder for each command, whose docstring is its help.

In it, ``options.py`` declares the options, ``run.py`` holds the function and what the command line
shows of its result, and ``page.py`` lays out its report. ``run.py`` may also adapt what
a shell gave: ``arrange`` its inputs, and ``in_shell`` its options.

A command of several kinds, such as ``simulate``, lists them as ``KINDS`` and has a folder for each.
"""

from importlib import import_module
from types import ModuleType

from crossbiome.options.declaring import Options


def command_package(name: str) -> ModuleType:
    """``name`` is as it is typed: ``differential``, or ``simulate cohorts``."""
    return import_module(f"{__name__}.{name.replace(' ', '.')}")


def kinds_of(name: str) -> list[str]:
    return [f"{name} {kind}" for kind in getattr(command_package(name), "KINDS", ())]


def declaration(name: str) -> type[Options]:
    """The class that declares a command's options, such as ``SimulateCohortsOptions``."""
    module = import_module(f"{command_package(name).__name__}.options")
    return getattr(module, f"{name.title().replace(' ', '')}Options")
