"""Ops that make tensors, or give them another shape."""

import math
from typing import Any

import numpy as np
from pytensor.assumptions.specify import SpecifyAssumptions
from pytensor.compile.ops import DeepCopyOp, ViewOp
from pytensor.tensor import basic, extra_ops
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.xtensor.basic import TensorFromXTensor, XTensorFromTensor

from ...graph.ragged import Ragged
from ...graph.rows import join
from ...graph.shapes import (
    broadcast,
    concatenate,
    move_to_end,
    outline,
    pick_along,
    range_length,
    reshape,
    transpose,
)
from ...graph.tensor import Constant, Tensor, Unsupported, call, cast, convert, where
from .._table import operator
from .._translator import UNKNOWN_LENGTH, Dynamic, Translator
from .operands import in_dtype_of, refuse_unmarked_broadcasts

_MOST_FOLDED = 1 << 20  # Elements of a filled tensor that is built while writing.


@operator(DeepCopyOp, ViewOp, takes_ragged=True)
@operator(SpecifyAssumptions, basic.ScalarFromTensor, basic.TensorFromScalar, extra_ops.CpuContiguous)
@operator(TensorFromXTensor, XTensorFromTensor)
def _same(translator: Translator, node: Any, x: Tensor) -> Tensor:
    return x


@operator(Shape)
def _shape(translator: Translator, node: Any, x: Tensor) -> Tensor:
    return translator.writer.constant(np.array(x.shape, "int64"))


@operator(Shape_i, takes_ragged=True)
def _size(translator: Translator, node: Any, x: Tensor) -> Tensor:
    if isinstance(x, Ragged) and node.op.i == 0:
        return x.length
    return translator.writer.constant(x.shape[node.op.i])


@operator(SpecifyShape, takes_ragged=True)
def _specify_shape(translator: Translator, node: Any, x: Tensor, *sizes: Tensor) -> Tensor:
    expected = [translator.known(size) for size in sizes]
    if isinstance(x, Ragged) and expected[0] is not None:
        raise Dynamic(UNKNOWN_LENGTH)
    if any(size not in (None, actual) for size, actual in zip(expected, x.shape)):
        raise Unsupported("another shape than was specified")
    return x


@operator(DimShuffle)
def _shuffle(translator: Translator, node: Any, x: Tensor) -> Tensor:
    order = node.op.new_order
    kept = [axis for axis in order if axis != "x"]
    shape = [1 if axis == "x" else x.shape[axis] for axis in order]
    return reshape(transpose(x, [*kept, *(axis for axis in range(x.ndim) if axis not in kept)]), shape)


@operator(Reshape)
def _reshape(translator: Translator, node: Any, x: Tensor, shape: Tensor) -> Tensor:
    if shape.shape != (node.op.ndim,):
        raise Unsupported("a shape of the wrong length")
    return reshape(x, translator.known(shape))


@operator(JoinDims)
def _join_dims(translator: Translator, node: Any, x: Tensor) -> Tensor:
    start, stop = node.op.start_axis, node.op.start_axis + node.op.n_axes
    return reshape(x, [*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]])


@operator(SplitDims)
def _split_dims(translator: Translator, node: Any, x: Tensor, sizes: Tensor) -> Tensor:
    return reshape(x, [*x.shape[: node.op.axis], *translator.known(sizes), *x.shape[node.op.axis + 1 :]])


def _fill(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    outline(shape)
    if isinstance(x, Constant) and math.prod(shape) <= _MOST_FOLDED:
        return x.like(np.broadcast_to(x.value, shape))
    return broadcast(x, shape)


@operator(basic.Alloc, folds=False)
def _allocate(translator: Translator, node: Any, x: Tensor, *sizes: Tensor) -> Tensor:
    shape = tuple(map(translator.known, sizes))
    refuse_unmarked_broadcasts(node.inputs, [x.shape], shape)
    return _fill(x, shape)


@operator(basic.AllocEmpty, folds=False)
def _allocate_empty(translator: Translator, node: Any, *sizes: Tensor) -> Tensor:
    return _fill(translator.writer.constant(np.zeros((), node.op.dtype)), tuple(map(translator.known, sizes)))


@operator(basic.MakeVector)
def _vector(translator: Translator, node: Any, *elements: Tensor) -> Tensor:
    if not elements:
        return translator.writer.constant(np.empty(0, node.op.dtype))
    converted = in_dtype_of(node.outputs[0], *elements)
    return call("stack", converted, dtype=converted[0].dtype, shape=(len(elements),))


@operator(basic.Join)
def _join(translator: Translator, node: Any, *inputs: Tensor) -> Tensor:
    parts = in_dtype_of(node.outputs[0], *inputs)
    whole = concatenate(parts, node.op.axis % parts[0].ndim)
    return join(parts) if node.op.axis == 0 else whole


@operator(basic.Split)
def _split(translator: Translator, node: Any, x: Tensor, splits: Tensor) -> list[Tensor]:
    sizes, axis = translator.known(splits), node.op.axis % x.ndim
    if len(sizes) != len(node.outputs) or sum(sizes) != x.shape[axis] or min(sizes, default=0) < 0:
        raise Unsupported("sizes that do not make up the axis")
    x, stops = translator.share(x), np.cumsum(sizes).tolist()
    return [pick_along(x, axis, slice(stop - size, stop)) for size, stop in zip(sizes, stops)]


@operator(basic.ARange)
def _range(translator: Translator, node: Any, start: Tensor, stop: Tensor, step: Tensor) -> Tensor:
    """Only the length is compiled in, so that a moving window is one function."""
    bounds = start, stop, step
    first, end, stride = (cast(x, "i64") for x in bounds)
    spelled = None if any(x.is_float for x in bounds) else range_length(first, end, stride)
    length = translator.fact(
        lambda *given: len(np.arange(*(x.item() for x in given))), *bounds, spelled=spelled
    )
    start, step = in_dtype_of(node.outputs[0], start, step)
    places = call("arange", length, dtype=start.dtype, shape=(length,))
    return convert(start + step * call(start.dtype, places), node.op.dtype)


@operator(basic.Eye, folds=False)
def _eye(translator: Translator, node: Any, *inputs: Tensor) -> Tensor:
    rows, columns, offset = map(translator.known, inputs)
    if min(rows, columns) < 0:
        raise Unsupported("a negative size")
    return convert(_is_on_diagonal(rows, columns, offset), node.op.dtype)


def _is_on_diagonal(rows: int, columns: int, offset: int) -> Tensor:
    down, across = (call("arange", size, dtype="i64", shape=(size,)) for size in (rows, columns))
    return reshape(down + offset if offset else down, (rows, 1)).equals(across)


@operator(basic.ExtractDiag)
def _diagonal(translator: Translator, node: Any, x: Tensor) -> Tensor:
    op = node.op
    shape = outline(x.shape).diagonal(op.offset, op.axis1, op.axis2).shape
    if not math.prod(shape):
        return translator.writer.constant(np.empty(shape, node.outputs[0].type.dtype))
    return call("diagonal", move_to_end(x, [op.axis1, op.axis2]), op.offset, shape=shape)


@operator(extra_ops.FillDiagonal, extra_ops.FillDiagonalOffset)
def _fill_diagonal(translator: Translator, node: Any, x: Tensor, value: Tensor, *offset: Tensor) -> Tensor:
    if x.ndim != 2 or value.ndim:
        raise Unsupported("anything but one number in a matrix")
    is_filled = _is_on_diagonal(x.shape[0], x.shape[1], translator.known(offset[0]) if offset else 0)
    return where(is_filled, cast(value, x.dtype), x)


@operator(basic.AllocDiag, "pymc.math.BatchedDiag")
def _from_diagonal(translator: Translator, node: Any, x: Tensor) -> Tensor:
    op, order = node.op, x.shape[-1]
    if isinstance(op, basic.AllocDiag) and (op.offset, op.axis1, op.axis2) != (0, x.ndim - 1, x.ndim):
        return translator.graph(op.fgraph, [x])[0]
    zero = cast(translator.writer.constant(0), x.dtype)
    return where(_is_on_diagonal(order, order, 0), reshape(x, (*x.shape, 1)), zero)


@operator(extra_ops.Repeat)
def _repeat(translator: Translator, node: Any, x: Tensor, counts: Tensor) -> Tensor:
    places = np.repeat(np.arange(x.shape[node.op.axis]), translator.known(counts))
    return pick_along(x, node.op.axis, translator.writer.constant(places))
