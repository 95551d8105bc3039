"""Will this microbiome model, biomarker or association hold in a cohort you have not seen?"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `crossbiome --help` imports no scientific library.
_HOMES = {
    "ancestry": "commands.ancestry",
    "associate": "commands.associate",
    "correct": "commands.correct",
    "correlate": "commands.correlate",
    "demo": "commands.demo",
    "differential": "commands.differential",
    "diversity": "commands.diversity",
    "evaluate": "commands.evaluate",
    "gwas": "commands.gwas",
    "index": "commands.index",
    "inspect": "commands.inspect",
    "predict": "commands.predict",
    "profile": "commands.profile",
    "search": "commands.search",
    "train": "commands.train",
    "load_dataset": "io.load",
    "load_model": "models.model_file",
    "load_result": "io.result",
    "Dataset": "data.dataset",
    "InputError": "data.errors",
    "Result": "io.result",
}
_CALLABLE_PACKAGES = ("longitudinal", "report", "simulate")
__all__ = [*_HOMES, *_CALLABLE_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _CALLABLE_PACKAGES:
        return import_module(f"crossbiome.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'crossbiome' has no attribute {name!r}")
    return getattr(import_module(f"crossbiome.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
