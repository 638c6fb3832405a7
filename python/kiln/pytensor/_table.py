"""The table of operators: for each class of Op, the function that writes it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Write = TypeVar("Write", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operator:
    write: Callable[..., Any]  # (translator, node, *inputs), to a tensor or a list of them.
    folds: bool  # Whether PyTensor may compute it at once if its inputs are constants.
    takes_ragged: bool


# By dotted name, for classes of packages that may not be imported.
_OPERATORS: dict[type | str, Operator] = {}

_MEANINGS = ("perform", "impl", "make_thunk")


def operator(
    *classes: type | str, folds: bool = True, takes_ragged: bool = False
) -> Callable[[Write], Write]:
    def register(write: Write) -> Write:
        _OPERATORS.update(dict.fromkeys(classes, Operator(write, folds, takes_ragged)))
        return write

    return register


def operator_for(op: Any) -> Operator | None:
    """That of the nearest class. A subclass with a meaning of its own does not take its parent's."""
    for kind in type(op).__mro__:
        if found := _OPERATORS.get(kind) or _OPERATORS.get(f"{kind.__module__}.{kind.__name__}"):
            return found
        if any(method in vars(kind) for method in _MEANINGS):
            return None
    return None
