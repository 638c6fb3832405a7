"""`Scan` as a `for` loop. Taps are carries that rotate, and the buffers of its outputs are never built."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from pytensor.scan.op import Scan

from ...graph.ragged import Ragged
from ...graph.rows import Run, join, one_row, row_of, rows_of
from ...graph.shapes import broadcast, pick
from ...graph.tensor import Filled, Tensor, Unsupported, Word, cast
from ...graph.writer import Writer
from .._table import operator
from .._translator import Translator
from .scan_gradient import Differentiable, wanted_gradients


class Output:
    """One output of a scan: what the body reads of it, what it does with the body's results, and its value."""

    result_count = 1

    def __init__(self, writer: Writer, steps: int, name: str | None) -> None:
        self.writer, self.steps, self.name = writer, steps, name
        self.carries: list[Tensor] = []
        self.sequences: list[Tensor] = []

    def taps(self, rows: Sequence[Tensor]) -> list[Tensor]:
        """`rows` are the current ones of its own sequences."""
        return []

    def step(self, results: Sequence[Tensor], fill: Word | None) -> list[Tensor]:
        """Collects what it needs, and gives its next carries."""
        raise NotImplementedError

    def value(self, taken: Tensor | None) -> Tensor:
        """`taken` counts the steps, if `until` may end them."""
        raise NotImplementedError

    def _carry(self, first: Sequence[Tensor]) -> None:
        self.carries = [self.writer.assign(x, self.name or "carry") for x in first]


class Untraced(Output):
    def __init__(self, writer: Writer, steps: int, name: str | None, first: Tensor) -> None:
        super().__init__(writer, steps, name)
        self._carry([first])

    def taps(self, rows: Sequence[Tensor]) -> list[Tensor]:
        return self.carries

    def step(self, results: Sequence[Tensor], fill: Word | None) -> list[Tensor]:
        if results[0].type != self.carries[0].type:
            raise Unsupported("a state whose shape changes")
        return list(results)

    def value(self, taken: Tensor | None) -> Tensor:
        return self.carries[0]


class Trace(Output):
    """A new row at each step, after the first ones that it was given. The body reads it at `offsets` back."""

    def __init__(
        self, writer: Writer, steps: int, name: str | None, length: int, first: Sequence[Tensor], offsets: Any
    ) -> None:
        super().__init__(writer, steps, name)
        self.length, self.first, self.offsets = length, first, offsets
        self._carry(first)

    def taps(self, rows: Sequence[Tensor]) -> list[Tensor]:
        return [self.carries[offset] for offset in self.offsets]

    def step(self, results: Sequence[Tensor], fill: Word | None) -> list[Tensor]:
        row = self.writer.named(_fitted(results[0], self.carries[0]) if self.carries else results[0])
        self.rows = self.writer.collect(row, self.steps, f"{self.name or 'row'}s", fill)
        return [*self.carries[1:], row][: len(self.carries)]

    def value(self, taken: Tensor | None) -> Tensor:
        rows = Run(self.rows, self.carries[-1]) if self.carries else self.rows
        rows = join([*map(one_row, self.first), rows])
        spare = self.length - rows.shape[0]
        if taken is not None:
            if spare:
                raise Unsupported("`until` with a buffer that is not one row for each step")
            last = self.carries[-1] if self.carries else pick(self.rows, taken - 1)
            return Ragged(rows, taken + len(self.first), last, len(self.first) + 1)
        if spare <= 0:
            return rows_of(rows, -spare, rows.shape[0])
        return join([rows, Filled(cast(self.writer.constant(0), rows.dtype), (spare, *rows.shape[1:]))])


class SlidingWindow(Output):
    """A buffer that each step reads and writes at several taps, as the gradient of a recurrence does.

    The window's first rows are carries, and its last comes from a sequence. The row that leaves it is collected.
    """

    def __init__(self, writer: Writer, steps: int, buffer: Tensor, reads: Any, writes: Any) -> None:
        super().__init__(writer, steps, None)
        self.reads, self.writes = ([tap - min(reads) for tap in taps] for taps in (reads, writes))
        self.buffer, self.result_count = buffer, len(writes)
        kept = max(self.reads + self.writes)
        if min(self.writes) < 0 or buffer.shape[0] < kept + steps:
            raise Unsupported("taps that wrap around their buffer")
        self._carry([row_of(buffer, at) for at in range(kept)])
        self.sequences = [rows_of(buffer, kept, kept + steps)]

    def taps(self, rows: Sequence[Tensor]) -> list[Tensor]:
        self.window = [*self.carries, *rows]
        return [self.window[at] for at in self.reads]

    def step(self, results: Sequence[Tensor], fill: Word | None) -> list[Tensor]:
        for at, x in zip(self.writes, results):
            self.window[at] = _fitted(x, self.window[at])
        self.rows = self.writer.collect(self.window[0], self.steps, "rows", fill)
        return self.window[1:]

    def value(self, taken: Tensor | None) -> Tensor:
        if taken is not None:
            raise Unsupported("`until` with several taps that are written")
        untouched = rows_of(self.buffer, self.steps + len(self.carries), self.buffer.shape[0])
        return join([self.rows, *map(one_row, self.carries), untouched])


def _fitted(x: Tensor, row: Tensor) -> Tensor:
    return broadcast(cast(x, row.dtype), row.shape)


def _take(items: Iterator[Any], count: int) -> list[Any]:
    return list(islice(items, count))


@operator(Scan, folds=False)
def _scan(translator: Translator, node: Any, count: Tensor, *inputs: Tensor) -> list[Tensor]:
    op, info, writer = node.op, node.op.info, translator.writer
    steps = translator.known(count)
    if steps < 0 or any(x.shape[0] < steps for x in inputs[: info.n_seqs]):
        raise Unsupported("more steps than a sequence has")
    if steps == 0:
        return _no_steps(writer, node, inputs)

    # Kiln differentiates by variables, so each input that needs a gradient gets its own.
    wanted = wanted_gradients(translator.frame, node)
    variables: dict[int, list[Tensor]] = {place: [] for place in wanted}

    def read(place: int, x: Tensor) -> Tensor:
        if place not in wanted:
            return translator.share(x, node.inputs[place].name)
        variables[place].append(writer.assign(x, node.inputs[place].name))
        return variables[place][-1]

    given = enumerate(inputs, 1)
    sequences = [read(place, rows_of(x, 0, steps)) for place, x in _take(given, info.n_seqs)]
    outputs: list[Output] = [
        SlidingWindow(writer, steps, x, reads, writes)
        for reads, writes, (_, x) in zip(info.mit_mot_in_slices, info.mit_mot_out_slices, given)
    ]
    names = iter([x.name for x in op.fgraph.outputs[info.n_mit_mot_outs :]])
    for offsets, (place, x) in zip(info.mit_sot_in_slices + info.sit_sot_in_slices, given):
        first = [read(place, row_of(x, at)) for at in range(x.shape[0])[: -min(offsets)]]
        outputs.append(Trace(writer, steps, next(names), x.shape[0], first, offsets))
    untraced = [Untraced(writer, steps, None, x) for _, x in _take(given, info.n_untraced_sit_sot)]
    outputs += [Trace(writer, steps, next(names), translator.known(x), [], ()) for _, x in _take(given, info.n_nit_sot)]
    outputs += untraced
    invariants = [read(place, x) for place, x in given]

    with translator.differentiated(bool(wanted)):
        taken = _write_loop(translator, op, steps, sequences, outputs, invariants)
    values = [output.value(taken) for output in outputs]
    if wanted:
        translator.loops[node] = Differentiable(variables, [count, *inputs])
    return values


def _write_loop(
    translator: Translator,
    op: Any,
    steps: int,
    sequences: Sequence[Tensor],
    outputs: Sequence[Output],
    invariants: Sequence[Tensor],
) -> Tensor | None:
    writer = translator.writer
    taken = writer.assign(writer.constant(0), "taken") if op.info.as_while else None
    with writer.loop(steps, [*sequences, *(x for output in outputs for x in output.sequences)]) as rows:
        current = iter(rows)
        operands = _take(current, len(sequences))
        operands += [x for output in outputs for x in output.taps(_take(current, len(output.sequences)))]
        results = iter([writer.named(x) for x in translator.graph(op.fgraph, [*operands, *invariants])])
        fill = Word("0") if taken else None
        updates = [x for output in outputs for x in output.step(_take(results, output.result_count), fill)]
        # The condition may be a carry itself, which is about to change.
        ends = [writer.assign(cast(x, "bool"), "has_ended") for x in results]
        writer.reassign([x for output in outputs for x in output.carries], updates)
        if taken:
            writer.reassign([taken], [taken + 1])
            writer.say(f"break if {ends[0].text}")
    return taken


def _no_steps(writer: Writer, node: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
    op = node.op
    buffers = inputs[op.info.n_seqs : op.info.n_seqs + op.n_tap_outs]
    empty = [writer.constant(np.empty((0,) * x.type.ndim, x.type.dtype)) for x in op.outer_nitsot_outs(node.outputs)]
    return [*buffers, *empty, *op.outer_untraced_sit_sot([None, *inputs])]
