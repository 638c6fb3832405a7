"""`Scan` as a `for` loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
from pytensor.scan.op import Scan

from ...graph.rows import row_of, rows_of
from ...graph.tensor import Constant, Tensor, Unsupported, Word, cast
from ...graph.writer import Writer
from .._table import operator
from .._translator import Dynamic, Translator
from .scan_gradient import Differentiable, wanted_gradients
from .scan_outputs import Output, SlidingWindow, Trace, Untraced

_MOST_SPANS = 4  # Loops that one scan may be written as.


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
        outputs.append(Trace(writer, next(names), x.shape[0], first, offsets))
    untraced = [Untraced(writer, x) for _, x in _take(given, info.n_untraced_sit_sot)]
    outputs += [
        Trace(writer, next(names), translator.known(x), [], ()) for _, x in _take(given, info.n_nit_sot)
    ]
    outputs += untraced
    invariants = [read(place, x) for place, x in given]

    with translator.differentiated(bool(wanted)):
        taken = Loop(translator, op, sequences, outputs, invariants).write(steps)
    values = [output.value(taken) for output in outputs]
    if wanted:
        translator.loops[node] = Differentiable(variables, [count, *inputs])
    return values


@dataclass
class Loop:
    translator: Translator
    op: Any
    sequences: Sequence[Tensor]
    outputs: Sequence[Output]
    invariants: Sequence[Tensor]

    def write(self, steps: int) -> Tensor | None:
        """Gives the count of steps taken, if `until` may end them."""
        try:
            with self.translator.writer.attempt():
                return self._write_span(0, steps)
        except Dynamic:
            # A size in the body may come from a sequence that hardly changes, as in `scan_checkpoints`.
            cuts = sorted({0, steps, *(at for x in self.sequences for at in _changes(x))})
            if self.op.info.as_while or not 1 < len(cuts) - 1 <= _MOST_SPANS:
                raise
        for start, stop in pairwise(cuts):
            self._write_span(start, stop)
        return None

    def _write_span(self, start: int, stop: int) -> Tensor | None:
        writer, outputs, steps = self.translator.writer, self.outputs, stop - start
        own = [x for output in outputs for x in output.sequences]
        sequences = [rows_of(x, start, stop) for x in [*self.sequences, *own]]
        taken = writer.assign(writer.constant(0), "taken") if self.op.info.as_while else None
        with writer.loop(steps, sequences) as rows:
            current = iter(rows)
            operands = _take(current, len(self.sequences))
            operands += [x for output in outputs for x in output.taps(_take(current, len(output.sequences)))]
            found = self.translator.graph(self.op.fgraph, [*operands, *self.invariants])
            results, fill = iter([writer.named(x) for x in found]), Word("0") if taken else None
            updates = [
                x for each in outputs for x in each.step(_take(results, each.result_count), steps, fill)
            ]
            # The condition may be a carry itself, which is about to change.
            ends = [writer.assign(cast(x, "bool"), "has_ended") for x in results]
            writer.reassign([x for output in outputs for x in output.carries], updates)
            if taken:
                writer.reassign([taken], [taken + 1])
                writer.say(f"break if {ends[0].text}")
        return taken


def _changes(sequence: Tensor) -> list[int]:
    """The places at which a constant sequence of integers takes another value."""
    if not isinstance(sequence, Constant) or sequence.is_float or sequence.ndim != 1:
        return []
    return [int(at) + 1 for at in np.flatnonzero(sequence.value[1:] != sequence.value[:-1])]


def _no_steps(writer: Writer, node: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
    op = node.op
    buffers = inputs[op.info.n_seqs : op.info.n_seqs + op.n_tap_outs]
    empty = [
        writer.constant(np.empty([0, *(size or 0 for size in x.type.shape[1:])], x.type.dtype))
        for x in op.outer_nitsot_outs(node.outputs)
    ]
    return [*buffers, *empty, *op.outer_untraced_sit_sot([None, *inputs])]
