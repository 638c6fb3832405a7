"""Tensors that are known as runs of rows, so that a program can use a few rows and never build the rest.

Frameworks pass a loop its first carry in a buffer with room for every step, and pass the gradient of its
last carry as zeros with one row set.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from .shapes import Reshaped, concatenate, pick, reshape
from .tensor import Constant, Filled, Tensor


class Joined(Tensor):
    """Several runs, one after another."""

    def __init__(self, runs: Sequence[Tensor]) -> None:
        whole = concatenate(runs)
        super().__init__(whole.text, whole.dtype, whole.shape, whole.binding)
        self.runs = runs


class Run(Tensor):
    """Rows of which the last can be had without the others."""

    def __init__(self, rows: Tensor, last: Tensor) -> None:
        super().__init__(rows.text, rows.dtype, rows.shape, rows.binding)
        self.last = last


def one_row(row: Tensor) -> Tensor:
    rows = reshape(row, (1, *row.shape))
    return rows if isinstance(rows, Constant) else Run(rows, row)


def join(parts: Sequence[Tensor]) -> Tensor:
    runs = [run for part in parts for run in _runs_of(part) if run.shape[0]]
    return Joined(runs) if len(runs) > 1 else (runs or parts)[0]


def rows_of(x: Tensor, start: int, stop: int) -> Tensor:
    """`x[start:stop]`, for bounds within the axis."""
    if (start, stop) == (0, x.shape[0]):
        return x
    if isinstance(x, Filled):
        return Filled(x.element, (stop - start, *x.shape[1:]))
    if isinstance(x, Joined):
        return join(
            [
                rows_of(run, *np.clip([start - at, stop - at], 0, run.shape[0]).tolist())
                for at, run in _placed(x)
            ]
        )
    if isinstance(x, Run) and start < stop == x.shape[0]:
        return one_row(x.last) if start == stop - 1 else Run(pick(x, slice(start, stop)), x.last)
    return pick(x, slice(start, stop))


def row_of(x: Tensor, place: int) -> Tensor:
    """`x[place]`, for a place that is not negative."""
    at, run = next((at, run) for at, run in _placed(x) if place < at + run.shape[0])
    if isinstance(run, Filled):
        return Filled(run.element, run.shape[1:]) if run.ndim > 1 else run.element
    if isinstance(run, Run) and place - at == run.shape[0] - 1:
        return run.last
    return (
        reshape(run, run.shape[1:])
        if run.shape[0] == 1 and isinstance(run, Reshaped)
        else pick(run, place - at)
    )


def is_zero(x: Tensor) -> bool:
    if isinstance(x, Joined):
        return all(map(is_zero, x.runs))
    x = x.element if isinstance(x, Filled) else x
    return isinstance(x, Constant) and not x.value.any()


def nonzero_spans(x: Tensor) -> Iterator[tuple[int, int]]:
    """Bounds of rows, outside which `x` is zero."""
    for at, run in _placed(x):
        if is_zero(run):
            continue
        if isinstance(run, Constant):
            places = np.flatnonzero(run.value.reshape(run.shape[0], -1).any(axis=1)).tolist()
            yield at + places[0], at + places[-1] + 1
        else:
            yield at, at + run.shape[0]


def _runs_of(x: Tensor) -> Sequence[Tensor]:
    return x.runs if isinstance(x, Joined) else [x]


def _placed(x: Tensor) -> Iterator[tuple[int, Tensor]]:
    at = 0
    for run in _runs_of(x):
        yield at, run
        at += run.shape[0]
