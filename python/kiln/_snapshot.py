"""The array that reading a param or state gives."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    def apply(self: Any, other: Any) -> Any:
        return getattr(np.ndarray, name)(self if self.flags.writeable else np.array(self), other)

    return apply


class Snapshot(np.ndarray[Any, Any]):  # type: ignore[misc]  # NumPy is Any to the linter.
    """A copy that is read-only, since a write to it would never reach the model.

    An operator such as `*=` gives a new array, as it does for a number, so `model.state["w"] *= 0.5` works.
    """

    __iadd__ = _in_place("__iadd__")
    __isub__ = _in_place("__isub__")
    __imul__ = _in_place("__imul__")
    __imatmul__ = _in_place("__imatmul__")
    __itruediv__ = _in_place("__itruediv__")
    __ifloordiv__ = _in_place("__ifloordiv__")
    __imod__ = _in_place("__imod__")
    __ipow__ = _in_place("__ipow__")
    __ilshift__ = _in_place("__ilshift__")
    __irshift__ = _in_place("__irshift__")
    __iand__ = _in_place("__iand__")
    __ior__ = _in_place("__ior__")
    __ixor__ = _in_place("__ixor__")

    def __setitem__(self, index: Any, value: Any) -> None:
        if not self.flags.writeable:
            raise ValueError(
                "this is a read-only copy of the model's state; "
                "change a copy of it, as in `w = model.state[name].copy()`, and assign `model.state[name] = w`"
            )
        super().__setitem__(index, value)

    # Whatever is computed from it, shown or pickled is a plain array.

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if array.ndim == 0 else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.array(self).__reduce_ex__(protocol)


def snapshot(value: Any) -> Any:
    """A NumPy scalar cannot be written to anyway."""
    if not isinstance(value, np.ndarray):
        return value
    value.flags.writeable = False
    return value.view(Snapshot)
