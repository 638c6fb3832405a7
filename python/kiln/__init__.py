"""Compiles tensor programs and their gradients in this process, and calls them on NumPy arrays."""

from . import _native
from ._errors import DeviceError, Error, InputError, OutOfMemoryError, OutOfRangeError, UsageError
from ._model import Model, State
from ._native import Entry
from ._opening import compile, load

__version__ = _native.version

__all__ = [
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
