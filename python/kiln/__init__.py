"""Compiles tensor programs and their gradients in this process, and calls them on NumPy arrays."""

import importlib
from types import ModuleType

from . import _native
from ._device_array import DeviceArray
from ._errors import DeviceError, Error, InputError, OutOfMemoryError, OutOfRangeError, UsageError
from ._model import Model, State
from ._native import Entry
from ._opening import compile, load

__version__ = _native.version

__all__ = [
    "DeviceArray",
    "DeviceError",
    "Entry",
    "Error",
    "InputError",
    "Model",
    "OutOfMemoryError",
    "OutOfRangeError",
    "State",
    "UsageError",
    "compile",
    "load",
]


def __getattr__(name: str) -> ModuleType:
    """These import large libraries that may not be installed, so they wait until they are asked for."""
    if name in ("pymc", "pytensor"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
