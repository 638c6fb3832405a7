"""A model's names as Python spells them. They may be Python's keywords or, from ONNX, any text."""

import functools
import keyword
import re
from collections import namedtuple
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def identifier(name: str) -> str:
    """`input_1` for `input.1`, and `lambda_` for `lambda`."""
    return name + "_" if keyword.iskeyword(name) else re.sub(r"\W", "_", name, flags=re.ASCII)


def packer(names: Sequence[str]) -> Callable[[Iterable[Any]], tuple[Any, ...]]:
    """Makes the named tuples for results of these names, without running any Python code for each."""
    return functools.partial(tuple.__new__, _results_type(tuple(names)))


@functools.cache
def _results_type(names: tuple[str, ...]) -> Any:
    fields = namedtuple("Results", map(identifier, names), rename=True)  # type: ignore[misc]
    members = {"__slots__": (), "__reduce__": lambda self: (_unpickle, (names, tuple(self)))}
    return type("Results", (fields,), members)


def _unpickle(names: tuple[str, ...], values: tuple[Any, ...]) -> tuple[Any, ...]:
    return packer(names)(values)
