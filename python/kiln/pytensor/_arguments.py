"""How each value gets into a piece. A large one must not be copied at every call."""

from typing import Any

import numpy as np
from pytensor.tensor.shape import Shape, Shape_i
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from ..graph.shapes import transpose
from ..graph.tensor import NUMPY_DTYPES, Tensor, Unsupported
from ._guards import Arguments
from ._translator import Foreign, Translator, holder_for, is_dense

_LEAST_LARGE = 4096  # Elements.


class LeftOutside(Foreign):
    """A data set that would have to be converted, and of which only parts are read. NumPy picks those."""


def declare_arguments(translator: Translator, arguments: Arguments) -> tuple[dict[Any, Tensor], set[Any]]:
    """Gives the entry's arguments, and the variables that are to be passed as their transposes."""
    declared, transposed, frame = {}, set(), translator.frame
    for variable, value in arguments.items():
        is_large = isinstance(value, np.ndarray) and value.size >= _LEAST_LARGE
        try:
            if (
                is_large
                and _needs_converting(variable, value)
                and _is_only_indexed(variable, frame.readers[variable])
            ):
                frame.tensors[variable] = LeftOutside(value)
            elif is_large and value.flags.f_contiguous and not value.flags.c_contiguous:
                declared[variable] = x = translator.declare(variable, value.T.shape)
                frame.tensors[variable] = transpose(x, range(x.ndim)[::-1])
                transposed.add(variable)
            else:
                declared[variable] = translator.declare(
                    variable, np.shape(value) if is_dense(variable) else ()
                )
                translator.note_value(variable, value)
        except Unsupported:
            frame.tensors[variable] = Foreign(value)
    return declared, transposed


def _needs_converting(variable: Any, value: Any) -> bool:
    holder = holder_for(variable)
    return holder is not None and (value.dtype != NUMPY_DTYPES[holder] or not value.flags.forc)


def _is_only_indexed(variable: Any, readers: list[Any]) -> bool:
    kinds = Shape | Shape_i | Subtensor | AdvancedSubtensor
    return all(
        node is None or (isinstance(node.op, kinds) and node.inputs[0] is variable) for node in readers
    )
