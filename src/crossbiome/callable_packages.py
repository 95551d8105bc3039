"""For a name such as ``crossbiome.simulate``, which is both a package and a command."""

import sys
from importlib import import_module
from inspect import Signature, signature
from types import ModuleType
from typing import Any


def make_callable(package: str, home: str, name: str) -> None:
    """Calling ``package`` then calls the function ``name`` of the module ``home``."""

    class CallablePackage(ModuleType):
        def __call__(self, *inputs: Any, **options: Any) -> Any:
            return getattr(import_module(home), name)(*inputs, **options)

        def __reduce__(self) -> tuple[Any, ...]:
            return import_module, (package,)

        @property
        def __signature__(self) -> Signature:
            return signature(getattr(import_module(home), name))

    sys.modules[package].__class__ = CallablePackage
