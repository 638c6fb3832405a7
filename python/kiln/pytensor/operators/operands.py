"""PyTensor's rules for the dtypes and shapes of operands."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph.tensor import NUMPY_DTYPES, Constant, Tensor, Unsupported, cast, holder_of


def in_dtype_of(variable: Any, *tensors: Tensor) -> list[Tensor]:
    """In the dtype that holds the variable's. The caller wraps what may leave a narrower one's range."""
    holder = holder_of(variable.type.dtype)
    if holder is None:
        raise Unsupported(f"no dtype holds a {variable.type.dtype}")
    return [cast(x, holder) for x in tensors]


def as_numbers(variable: Any, *tensors: Tensor) -> list[Tensor]:
    """The same for arithmetic, which the language does not do on bools."""
    return (
        [cast(x, "i64") for x in tensors]
        if variable.type.dtype == "bool"
        else in_dtype_of(variable, *tensors)
    )


def promoted(*tensors: Tensor) -> list[Tensor]:
    """In one dtype that can be ordered."""
    dtypes = [x.value.dtype if isinstance(x, Constant) else NUMPY_DTYPES[x.dtype] for x in tensors]
    return [cast(x, holder_of(str(np.result_type("uint8", *dtypes))) or "f64") for x in tensors]


def refuse_unmarked_broadcasts(variables: Sequence[Any], shapes: Sequence[Sequence[int]], shape: Any) -> None:
    """PyTensor stretches only the axes that a variable's type marks. Shapes are aligned at their ends."""
    for variable, own in zip(variables, shapes):
        marks = variable.type.broadcastable[: len(own)]
        if any(size != full and not mark for size, mark, full in zip(own[::-1], marks[::-1], shape[::-1])):
            raise Unsupported("an axis of size 1 that is not marked as broadcastable")
