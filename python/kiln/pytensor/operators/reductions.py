"""Ops along axes."""

import math
from functools import reduce
from typing import Any

import numpy as np
from pytensor import scalar
from pytensor.tensor import special
from pytensor.tensor.elemwise import CAReduce
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.math import Argmax, MulWithoutZeros, NonZeroDimsCAReduce
from pytensor.tensor.sort import ArgSortOp, SortOp

from ...graph.shapes import move_to_end, reshape
from ...graph.tensor import Tensor, Unsupported, call, cast, convert, holder_of, where
from .._table import operator
from .._translator import Translator
from .operands import as_numbers, in_dtype_of, promoted, refuse_unmarked_broadcasts

_REDUCTIONS = {
    scalar.Add: "sum",
    scalar.AND: "all",
    scalar.Maximum: "max",
    scalar.Minimum: "min",
    scalar.Mul: "prod",
    scalar.OR: "any",
    MulWithoutZeros: "prod",
}

_EXTREME_OF_TIES = """# Each tied element gets the whole gradient, as in PyTensor.
fn {0}_of_ties(x, axes) {{
  return {0}(x, axes, keepdims=true)
}} derivative(y, dx, _) {{
  return sum(where(x == y, dx, 0), axes, keepdims=true)
}}"""


def _axes_of(op: Any, x: Tensor) -> list[int]:
    return list(range(x.ndim)) if op.axis is None else sorted(axis % x.ndim for axis in op.axis)


def _reduce(function: str, x: Tensor, axes: list[int], dtype: str | None = None) -> Tensor:
    shape = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
    if math.prod(shape) == x.size != 0:
        return reshape(x, shape)
    if not shape:
        return call(function, x, shape=shape, dtype=dtype)
    return call(function, x, axis=axes if len(axes) > 1 else axes[0], shape=shape, dtype=dtype) if axes else x


@operator(CAReduce, NonZeroDimsCAReduce)
def _reduction(translator: Translator, node: Any, x: Tensor) -> Tensor:
    op, dtype = node.op, node.outputs[0].type.dtype
    function, axes = _REDUCTIONS.get(type(op.scalar_op)), _axes_of(op, x)
    if function is None or (function in ("all", "any") and dtype != "bool"):
        raise Unsupported(str(op))
    if function in ("all", "any"):
        return _reduce(function, cast(x, "bool"), axes)
    if function in ("max", "min"):
        return in_dtype_of(node.outputs[0], _extreme(translator, node, function, promoted(x)[0], axes))[0]

    total = holder_of(op.acc_dtype or dtype) or ""
    x = cast(x, total if total.startswith("f") else "i64")
    if isinstance(op.scalar_op, MulWithoutZeros):
        product = _reduce("prod", where(x.equals(0), 1, x), axes)
        return convert(where(_reduce("any", x.differs(0), axes), product, 0), dtype)
    return convert(_reduce(function, x, axes), "int64" if dtype == "uint64" else dtype)


def _extreme(translator: Translator, node: Any, function: str, x: Tensor, axes: list[int]) -> Tensor:
    plain = _reduce(function, x, axes)
    if any(x.shape[axis] == 0 for axis in axes):
        if not getattr(node.op, "initial", False):
            raise Unsupported("an empty axis")
        dtype = node.outputs[0].type.dtype
        return translator.writer.constant(np.full(plain.shape, node.op.initial_value(dtype), dtype))
    if not (translator.is_differentiated and x.is_float and axes):
        return plain
    helper = translator.writer.declare(_EXTREME_OF_TIES.format(function), f"{function}_of_ties")
    return call("reshape", call(helper, x, axes), plain.shape, shape=plain.shape)


@operator(Argmax)
def _argmax(translator: Translator, node: Any, x: Tensor) -> Tensor:
    axes = _axes_of(node.op, x)
    kept = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
    length = math.prod(x.shape[axis] for axis in axes)
    if not length:
        raise Unsupported("an empty axis")
    rows = reshape(move_to_end(promoted(x)[0], axes), (*kept, length))
    return call("argmax", rows, axis=-1, dtype="i64", shape=kept)


@operator(CumOp)
def _running(translator: Translator, node: Any, x: Tensor) -> Tensor:
    (x,) = as_numbers(node.outputs[0], x)
    function = "cumsum" if node.op.mode == "add" else "cumprod"
    return convert(
        call(function, x if x.is_float else cast(x, "i64"), node.op.axis), node.outputs[0].type.dtype
    )


@operator(SortOp, ArgSortOp)
def _sort(translator: Translator, node: Any, x: Tensor) -> Tensor:
    (x,) = promoted(x)
    found = (
        call("sort", x, node.op.axis)
        if isinstance(node.op, SortOp)
        else call("argsort", x, node.op.axis, dtype="i64")
    )
    return in_dtype_of(node.outputs[0], found)[0]


@operator(special.LogSumExp)
def _log_sum_exp(translator: Translator, node: Any, x: Tensor) -> Tensor:
    if not x.size:
        return translator.graph(node.op.fgraph, [x])[0]
    return _reduce("logsumexp", in_dtype_of(node.outputs[0], x)[0], _axes_of(node.op, x))


@operator(special.LogAddExp)
def _log_add_exp(translator: Translator, node: Any, *inputs: Tensor) -> Tensor:
    shapes = [x.shape for x in inputs]
    refuse_unmarked_broadcasts(node.inputs, shapes, np.broadcast_shapes(*shapes))
    return reduce(lambda x, y: call("logaddexp", x, y), in_dtype_of(node.outputs[0], *inputs))


@operator(special.Softmax, special.LogSoftmax)
def _softmax(translator: Translator, node: Any, x: Tensor) -> Tensor:
    axes = _axes_of(node.op, x)
    if len(axes) != 1 or not x.size:
        return translator.graph(node.op.fgraph, [x])[0]
    function = "softmax" if isinstance(node.op, special.Softmax) else "log_softmax"
    return call(function, *in_dtype_of(node.outputs[0], x), axes[0])
