"""Reading and writing parts of tensors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.graph import basic as graph
from pytensor.scalar import Add, Mul
from pytensor.tensor import basic, extra_ops, subtensor

from ...graph.ragged import Ragged
from ...graph.rows import Joined, is_zero, join, one_row, row_of, rows_of
from ...graph.shapes import broadcast, pick, pick_along, range_length, reshape, subscript, unpadded
from ...graph.tensor import Constant, Tensor, Unsupported, call, cast, convert, where
from .._table import operator
from .._translator import UNKNOWN_LENGTH, Dynamic, Translator
from .operands import promoted, refuse_unmarked_broadcasts

Index = list[Any]  # Of integers, slices, windows and tensors.


@dataclass
class Window:
    """A slice that starts at a computed place."""

    start: Tensor
    length: int
    step: int

    @property
    def places(self) -> Tensor:
        return self.start + self.step * call("arange", self.length, dtype="i64", shape=(self.length,))


def _read_index(translator: Translator, node: Any, shape: Sequence[int], inputs: Sequence[Tensor]) -> Index:
    variables = node.inputs[len(node.inputs) - len(inputs) :]
    index: Index = []
    for item in node.op.idx_list:
        if isinstance(item, slice):
            places = item.start, item.stop, item.step
            bounds = [translator.writer.constant(None) if at is None else inputs[at] for at in places]
            gap = _constant_gap(*(None if at is None else variables[at] for at in places[:2]))
            index.append(_read_slice(translator, shape[len(index)], bounds, gap))
        elif inputs[item].dtype == "bool":
            index += _read_mask(shape[len(index) :], inputs[item])
        else:
            x = inputs[item]
            index.append(int(x.value) if isinstance(x, Constant) and not x.ndim else cast(x, "i64"))
    return index


def _read_mask(shape: Sequence[int], mask: Tensor) -> Index:
    if not isinstance(mask, Constant) or not mask.ndim or mask.shape != shape[: mask.ndim]:
        raise Unsupported("a mask that depends on data")
    return [mask.like(places) for places in mask.value.nonzero()]


def _read_slice(
    translator: Translator, size: int, bounds: Sequence[Tensor], gap: int | None
) -> slice | Window:
    """Where the start moves, only the length is compiled in, so that all minibatches share their code."""
    start, stop, step = bounds
    if isinstance(start, Constant):
        return slice(*map(translator.known, bounds))
    stride = translator.known(step)
    stride = 1 if stride is None else stride
    start = translator.share(cast(start, "i64"), "start")
    first = translator.share(_clamped(start, size, stride), "first")
    end = _clamped(cast(stop, "i64"), size, stride) if stop.dtype else size if stride > 0 else -1
    spelled = range_length(first, end, stride)
    try:
        length = translator.fact(lambda a, b: len(range(size)[a:b:stride]), *bounds[:2], spelled=spelled)
    except Dynamic:
        if translator.is_careful or gap is None or stride != 1 or not 0 <= gap <= size:
            raise
        length = gap
        translator.expect(spelled.equals(gap))
    return Window(first, length, stride) if length else slice(0)


def _clamped(bound: Tensor, size: int, stride: int) -> Tensor:
    """A slice's bound, as Python reads it."""
    low, high = (0, size) if stride > 0 else (-1, size - 1)
    return call("clip", where(bound < 0, bound + size, bound), low, high)


def _constant_gap(start: Any, stop: Any) -> int | None:
    """`k`, if the graph says that the bounds are `i` and `i + k`."""
    if start is None or stop is None:
        return None
    gap = _linear_form(stop)
    gap.subtract(_linear_form(start))
    return None if any(gap[term] for term in gap if term is not None) else gap[None]


def _linear_form(variable: Any) -> Counter[Any]:
    """The factor of each variable that it is a sum of. The constant is under None."""
    if isinstance(variable, graph.Constant):
        return Counter({None: int(variable.data)})
    op = variable.owner and variable.owner.op
    op = getattr(op, "scalar_op", op)
    if not isinstance(op, Add | Mul | basic.ScalarFromTensor):
        return Counter({variable: 1})
    total, *others = sorted(map(_linear_form, variable.owner.inputs), key=lambda form: list(form) == [None])
    for other in others:
        if isinstance(op, Add):
            total.update(other)
        elif list(other) == [None]:
            total = Counter({term: factor * other[None] for term, factor in total.items()})
        else:
            return Counter({variable: 1})
    return total


def _run_of_rows(shape: Sequence[int], index: Index) -> range | None:
    """The rows, if the index only picks consecutive ones."""
    if len(index) != 1 or not isinstance(index[0], int | slice):
        return None
    places = range(shape[0])[index[0]]
    if isinstance(places, int):
        return range(places, places + 1)
    return places if places.step == 1 and places else None


@operator(subtensor.Subtensor, subtensor.AdvancedSubtensor, takes_ragged=True)
def read(translator: Translator, node: Any, x: Tensor, *inputs: Tensor) -> Tensor:
    if any(isinstance(item, Ragged) for item in inputs):
        raise Dynamic(UNKNOWN_LENGTH)
    index = _read_index(translator, node, x.shape, inputs)
    if isinstance(x, Ragged):
        return _read_ragged(x, index)
    if index and isinstance(index[0], int) and all(isinstance(item, int | slice) for item in index):
        return pick(row_of(x, range(x.shape[0])[index[0]]), *index[1:])
    if index and (rows := _run_of_rows(x.shape, index[:1])) and isinstance(index[0], slice):
        x, index[0] = rows_of(x, rows.start, rows.stop), slice(None)
    elif index and isinstance(x, Joined):
        x, index[0] = _without_first_run(x, index[0])
    for axis, item in enumerate(index):
        if isinstance(item, Window):
            index[axis], shape = slice(None), (*x.shape[:axis], item.length, *x.shape[axis + 1 :])
            if item.step == 1:
                x = call("dynamic_slice", x, item.start, item.length, axis=axis, shape=shape)
            else:
                x = pick_along(x, axis, item.places)
    return pick(x, *index)


def _without_first_run(x: Joined, item: Any) -> tuple[Tensor, Any]:
    """If the index does not need it. So it is with the initial rows of a scan, and Kiln then sees the loop's own."""
    skipped, size = x.runs[0].shape[0], x.shape[0]
    if (
        isinstance(item, slice)
        and (places := range(size)[item])
        and places.start >= skipped
        and places.step > 0
    ):
        return rows_of(x, skipped, size), slice(places.start - skipped, places.stop - skipped, places.step)
    if isinstance(item, Constant) and item.size and (rows := np.arange(size)[item.value]).min() >= skipped:
        return rows_of(x, skipped, size), item.like(rows - skipped)
    return x, item


def _read_ragged(x: Ragged, index: Index) -> Tensor:
    first, *others = index
    if isinstance(first, int) and first == -1 and all(isinstance(item, int | slice) for item in others):
        return pick(x.last, *others)
    is_tail = isinstance(first, slice) and first.stop is None and first.step in (None, 1)
    if is_tail and not others and 0 <= (start := first.start or 0) < x.least:
        return Ragged(rows_of(x.rows, start, x.shape[0]), x.length - start, x.last, x.least - start)
    raise Dynamic(UNKNOWN_LENGTH)


@operator(subtensor.IncSubtensor, subtensor.AdvancedIncSubtensor)
def _write(translator: Translator, node: Any, x: Tensor, y: Tensor, *inputs: Tensor) -> Tensor:
    op, writer = node.op, translator.writer
    y = convert(y, node.outputs[0].type.dtype) if op.set_instead_of_inc else _increment(node, x, y)
    if op.idx_list == (0,) and inputs[0].dtype == "bool" and y.size == 1:
        return _write_masked(node, x, reshape(y, ()), inputs[0])
    index = _read_index(translator, node, x.shape, inputs)
    if any(isinstance(item, Window) for item in index):
        if sum(not isinstance(item, slice) for item in index) > 1:
            return _write(translator, node, x, y, *(_specialised(translator, item) for item in inputs))
        index = [item.places if isinstance(item, Window) else item for item in index]
    text, shape = subscript(x.shape, index)
    whole = broadcast(y, shape)
    if op.idx_list == (0,) and inputs[0].ndim == 1:
        refuse_unmarked_broadcasts(node.inputs[1:], [y.shape], shape)

    rows = _run_of_rows(x.shape, index)
    if rows and is_zero(rows_of(x, rows.start, rows.stop)) and _is_mostly_zero(x):
        part = one_row(whole) if isinstance(index[0], int) else whole
        return join([rows_of(x, 0, rows.start), part, rows_of(x, rows.stop, x.shape[0])])

    result, value = writer.assign(x, node.outputs[0].name), unpadded(y).text
    place = f"{result.text}[{text}]"
    if op.set_instead_of_inc:
        writer.say(f"{place} = {value}", result)
        return result
    is_once = getattr(op, "ignore_duplicates", False)
    writer.say(f"{place} = {place} + ({value})" if is_once else f"{place} += {value}", result)
    return convert(result, node.outputs[0].type.dtype)


def _is_mostly_zero(x: Tensor) -> bool:
    """Such as the buffer of a scan. Any other tensor is better written in place than cut up."""
    return is_zero(x) or not isinstance(x, Constant) and len(getattr(x, "runs", ())) <= 3


def _specialised(translator: Translator, x: Tensor) -> Tensor:
    return x if x.ndim else translator.writer.constant(translator.known(x))


def _increment(node: Any, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype == "bool" or (y.is_float and not x.is_float):
        raise Unsupported("an increment that its tensor's dtype cannot hold")
    return cast(y, x.dtype)


def _write_masked(node: Any, x: Tensor, y: Tensor, mask: Tensor) -> Tensor:
    if mask.shape != x.shape[: mask.ndim]:
        raise Unsupported("a mask of the wrong shape")
    mask = reshape(mask, mask.shape + (1,) * (x.ndim - mask.ndim))
    return convert(where(mask, y if node.op.set_instead_of_inc else x + y, x), node.outputs[0].type.dtype)


@operator(basic.PermuteRowElements)
def _permute(translator: Translator, node: Any, x: Tensor, order: Tensor) -> Tensor:
    shape = np.broadcast_shapes(x.shape, order.shape)
    order = call("argsort", order, dtype="i64") if node.op.inverse else cast(order, "i64")
    return call("take_along_axis", broadcast(x, shape), broadcast(order, shape))


@operator(basic.Choose)
def _choose(translator: Translator, node: Any, which: Tensor, choices: Tensor) -> Tensor:
    count, shape = choices.shape[0], np.broadcast_shapes(which.shape, choices.shape[1:])
    which = _within(translator, cast(which, "i64"), count, node.op.mode)
    choices = reshape(choices, (count, *[1] * (len(shape) + 1 - choices.ndim), *choices.shape[1:]))
    which = broadcast(which, (1, *shape))
    return reshape(
        call("take_along_axis", broadcast(choices, (count, *shape)), which, axis=0, shape=which.shape), shape
    )


def _within(translator: Translator, places: Tensor, size: int, mode: str) -> Tensor:
    """By one of NumPy's modes for an index that is out of range."""
    if mode == "raise":
        translator.check((places >= 0) & (places < size), ValueError("invalid entry in an array of indices"))
        return places
    return places % size if mode == "wrap" else call("clip", places, 0, size - 1)


def _strides(sizes: Sequence[int], order: str) -> list[int]:
    return [int(np.prod(sizes[axis + 1 :] if order == "C" else sizes[:axis])) for axis in range(len(sizes))]


@operator(extra_ops.RavelMultiIndex)
def _ravel(translator: Translator, node: Any, *inputs: Tensor) -> Tensor:
    sizes = translator.known(inputs[-1])
    terms = [
        _within(translator, cast(places, "i64"), size, node.op.mode) * stride
        for places, size, stride in zip(inputs[:-1], sizes, _strides(sizes, node.op.order), strict=True)
    ]
    return sum(terms[1:], terms[0])


@operator(extra_ops.UnravelIndex)
def _unravel(translator: Translator, node: Any, places: Tensor, shape: Tensor) -> list[Tensor]:
    sizes = translator.known(shape)
    places = _within(translator, translator.share(cast(places, "i64")), int(np.prod(sizes)), "raise")
    return [places // stride % size for size, stride in zip(sizes, _strides(sizes, node.op.order))]


@operator(extra_ops.SearchsortedOp)
def _search(translator: Translator, node: Any, table: Tensor, x: Tensor, *order: Tensor) -> Tensor:
    table, x = promoted(pick(table, cast(order[0], "i64")) if order else table, x)
    return call("searchsorted", table, x, side=node.op.side, dtype="i64", shape=x.shape)
