"""Operations that only move elements. Each does nothing where it can, to keep the source plain."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .tensor import Binding, Constant, Filled, Shape, Tensor, Unsupported, call, spell


class Reshaped(Tensor):
    def __init__(self, core: Tensor, shape: Shape) -> None:
        super().__init__(call("reshape", core, shape).text, core.dtype, shape)
        self.core = core


def outline(shape: Shape) -> Any:
    """An array that takes no memory, on which NumPy works out a shape or finds the fault."""
    return np.empty(shape, dtype=[])


def unpadded(x: Tensor) -> Tensor:
    """Without leading axes of size 1 that a reshape added, since broadcasting adds them by itself."""
    if isinstance(x, Constant) and x.size == 1:
        return reshape(x, ())
    if isinstance(x, Reshaped) and x.shape == (1,) * (x.ndim - x.core.ndim) + x.core.shape:
        return x.core
    return x


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    shape = outline(x.shape).reshape(shape).shape
    if isinstance(x, Constant):
        return x.like(x.value.reshape(shape))
    if shape == x.shape:
        return x
    x = x.core if isinstance(x, Reshaped) else x
    return x if shape == x.shape else Reshaped(x, shape)


def broadcast(x: Tensor, shape: Shape) -> Tensor:
    np.broadcast_to(outline(x.shape), shape)
    if x.size == np.prod(shape):
        return reshape(x, shape)
    if x.size == 1:
        return Filled(reshape(x, ()), shape)
    return call("broadcast_to", unpadded(x), shape, shape=shape)


def transpose(x: Tensor, axes: Sequence[int]) -> Tensor:
    shape = tuple(x.shape[axis] for axis in axes)
    long_axes = [axis for axis in axes if x.shape[axis] != 1]
    if long_axes == sorted(long_axes):
        return reshape(x, shape)
    if isinstance(x, Constant):
        return x.like(x.value.transpose(axes))
    if x.ndim == 2:
        return Tensor(f"{spell(x, Binding.ATOM)}.T", x.dtype, shape)
    return call("transpose", x, list(axes), shape=shape)


def move_to_end(x: Tensor, axes: Sequence[int]) -> Tensor:
    return transpose(x, [*(axis for axis in range(x.ndim) if axis not in axes), *axes])


def concatenate(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    if len({part.shape[:axis] + part.shape[axis + 1 :] for part in parts}) != 1:
        raise Unsupported("the shapes of joined tensors differ")
    parts = [part for part in parts if part.shape[axis]] or parts[:1]
    first = parts[0]
    if len(parts) == 1:
        return first
    shape = (*first.shape[:axis], sum(part.shape[axis] for part in parts), *first.shape[axis + 1 :])
    return call(
        "concatenate", list(parts), dtype=first.dtype, shape=shape, **({"axis": axis} if axis else {})
    )


def range_length(first: Tensor, end: Tensor | int, step: Tensor | int) -> Tensor:
    return call("maximum", -((first - end) // step), 0)


def subscript(shape: Shape, index: Sequence[int | slice | Tensor]) -> tuple[str, Shape]:
    """The text between the brackets of a NumPy index, and the shape of what it picks."""
    words, places = [], []
    for size, item in zip(shape, index):
        words.append(_spell_slice(range(size)[item], size) if isinstance(item, slice) else spell(item))
        if isinstance(item, Constant):
            places.append(item.value)
        else:
            places.append(np.broadcast_to(0, item.shape) if isinstance(item, Tensor) else item)
    return ", ".join(words) or "...", np.shape(outline(shape)[tuple(places)])


def pick(x: Tensor, *index: int | slice | Tensor) -> Tensor:
    text, shape = subscript(x.shape, index)
    if set(text) <= set(":, ."):
        return x
    if isinstance(x, Constant) and not any(isinstance(item, Tensor) for item in index):
        return x.like(x.value[index])
    return Tensor(f"{spell(x, Binding.ATOM)}[{text}]", x.dtype, shape)


def pick_along(x: Tensor, axis: int, item: int | slice | Tensor) -> Tensor:
    return pick(x, *[slice(None)] * axis, item)


def _spell_slice(places: range, size: int) -> str:
    if not places:
        return ":0"
    first, end = (0, size) if places.step > 0 else (size - 1, -1)
    stop = places[-1] + (1 if places.step > 0 else -1)
    text = f"{'' if places.start == first else places.start}:{'' if stop == end else stop}"
    return text if places.step == 1 else f"{text}:{places.step}"
