"""Importing gymnax without its plotting libraries, which take nine tenths of that time."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

_PLOTTING = ("matplotlib", "matplotlib.colors", "matplotlib.pyplot", "seaborn")


class _StandIn(ModuleType):
    """Imports the real module when something is first asked of it."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if isinstance(part := sys.modules.get(f"{self.__name__}.{name}"), _StandIn):
            return part
        _withdraw_stand_ins()
        return getattr(importlib.import_module(self.__name__), name)


@functools.cache
def import_gymnax() -> Any:
    """The package. Importing it starts the JAX backend, so this waits until it is needed."""
    for name in _PLOTTING:
        sys.modules.setdefault(name, _StandIn(name))
    try:
        return importlib.import_module("gymnax")
    finally:
        _withdraw_stand_ins()


def _withdraw_stand_ins() -> None:
    for name in _PLOTTING:
        if isinstance(sys.modules.get(name), _StandIn):
            del sys.modules[name]
