"""Lets Kiln take the gradient of a scan itself, so that it can keep the tape within a budget.

PyTensor's gradient is a second scan, which reads every step of the first. Here `Scan.pullback` is wrapped to
put that in an `OpFromGraph`. Other modes inline it, and get the graph that they always had. This one writes
a `grad` through the first scan's loop instead.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import get_mode, optdb
from pytensor.gradient import DisconnectedType, NullType
from pytensor.graph import basic
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.scalar import Add
from pytensor.scan.op import Scan
from pytensor.tensor.basic import get_underlying_scalar_constant_value
from pytensor.tensor.subtensor import AdvancedIncSubtensor, IncSubtensor

from ...graph.ragged import Ragged
from ...graph.rows import is_zero, join, nonzero_spans, one_row, row_of, rows_of
from ...graph.tensor import Constant, Tensor, call, cast
from .._table import operator
from .._translator import UNKNOWN_LENGTH, Dynamic, Frame, Translator, holder_for
from .derivatives import has_same_derivative
from .indexing import read


@dataclass(frozen=True)
class Differentiable:
    """A loop that has been written, by the places of the scan's inputs."""

    variables: Mapping[int, Sequence[Tensor]]  # The input itself; or, for a buffer, its first rows.
    inputs: Sequence[Tensor]


class ScanGradient(OpFromGraph):  # type: ignore[misc]
    """It takes the scan's outputs, the gradients of those at `seeded`, and its inputs.

    It gives the gradients of the inputs at `places`. With `until`, it takes only the last row of each gradient.
    """

    output_count: int
    seeded: Sequence[int]
    places: Sequence[int]

    def pushforward(self, inputs: Any, outputs: Any, tangents: Any) -> Any:
        """The inherited rule needs a tangent for every input."""
        filled = [
            x.zeros_like() if isinstance(dx.type, DisconnectedType) else dx for x, dx in zip(inputs, tangents)
        ]
        return super().pushforward(inputs, outputs, filled)


class KeptScanGradient(Op):  # type: ignore[misc]
    """The same, in a form that rewrites neither inline nor spend time in."""

    __props__ = ("gradient",)

    def __init__(self, gradient: ScanGradient) -> None:
        self.gradient = gradient

    def __str__(self) -> str:
        return "the gradient of a Scan"

    def make_node(self, *inputs: Any) -> Any:
        return basic.Apply(self, list(inputs), [kind() for kind in self.gradient.output_types])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        self.gradient.perform(node, inputs, outputs)

    @cached_property
    def rewritten(self) -> Any:
        fgraph = self.gradient.fgraph.unfreeze()
        get_mode("KILN").optimizer.rewrite(fgraph)
        return fgraph


def _last_row(seed: Any) -> Any:
    """That of a gradient, if the graph shows that its other rows are zero."""
    op = seed.owner and seed.owner.op
    if not isinstance(op, IncSubtensor) or len(op.idx_list) != 1 or len(seed.owner.inputs) != 3:
        return None
    (index,), (base, part, bound) = op.idx_list, seed.owner.inputs
    base, bound = (get_underlying_scalar_constant_value(x, raise_not_constant=False) for x in (base, bound))
    if isinstance(base, basic.Variable) or isinstance(bound, basic.Variable) or base != 0:
        return None
    if isinstance(index, slice):  # `scan` itself cuts off the initial rows.
        return _last_row(part) if index.start is not None and bound >= 0 else None
    return part if bound == -1 and part.type.ndim == seed.type.ndim - 1 else None


def _wrap(pullback: Any) -> Any:
    @wraps(pullback)
    def wrapped(op: Any, inputs: Sequence[Any], outputs: Sequence[Any], seeds: Sequence[Any]) -> Any:
        if not has_same_derivative(op):
            return pullback(op, inputs, outputs, seeds)
        seeded = [at for at, x in enumerate(seeds) if not isinstance(x.type, DisconnectedType)]
        # No shape may depend on where `until` ends, so of such a scan only the last step can take a gradient.
        given = {at: _last_row(seeds[at]) if op.info.as_while else seeds[at] for at in seeded}
        if any(x is None for x in given.values()):
            return pullback(op, inputs, outputs, seeds)

        own_inputs = [x if isinstance(x, basic.Constant) else x.type() for x in inputs]
        own_outputs = op.make_node(*own_inputs).outputs
        own_given = {at: x.type() for at, x in given.items()}
        own_seeds = list(seeds)
        for at, x in own_given.items():
            own_seeds[at] = own_outputs[at].zeros_like(x.dtype)[-1].set(x) if op.info.as_while else x
        gradients = list(pullback(op, own_inputs, own_outputs, own_seeds))
        places = [at for at, x in enumerate(gradients) if not isinstance(x.type, DisconnectedType | NullType)]
        if not places:
            return gradients

        pairs = [*zip(own_outputs, outputs), *zip(own_given.values(), given.values())]
        pairs += [pair for pair in zip(own_inputs, inputs) if pair[0] is not pair[1]]
        gradient = ScanGradient([own for own, _ in pairs], [gradients[at] for at in places], inline=True)
        gradient.output_count, gradient.seeded, gradient.places = len(outputs), seeded, places
        for at, x in zip(places, gradient.make_node(*(outer for _, outer in pairs)).outputs):
            gradients[at] = x
        return gradients

    return wrapped


@node_rewriter([ScanGradient])  # type: ignore[untyped-decorator]
def keep_scan_gradient(fgraph: Any, node: Any) -> Any:
    return KeptScanGradient(node.op).make_node(*node.inputs).outputs


def _scan_behind(node: Any) -> Any:
    """The scan whose outputs a gradient takes, unless a rewrite has come between them."""
    outputs = node.inputs[: node.op.gradient.output_count]
    scan = outputs[0].owner
    return scan if scan and isinstance(scan.op, Scan) and list(scan.outputs) == list(outputs) else None


def wanted_gradients(frame: Frame, scan: Any) -> set[int]:
    """The places of the inputs by which the graph differentiates a scan."""
    readers = [
        node for node in frame.readers[scan.outputs[0]] if node and isinstance(node.op, KeptScanGradient)
    ]
    return {
        place
        for node in readers
        if _scan_behind(node) is scan
        for place, output in zip(node.op.gradient.places, node.outputs)
        if frame.readers[output] and scan.inputs[place].type.dtype.startswith("float")
    }


@operator(KeptScanGradient, folds=False, takes_ragged=True)
def _gradient(translator: Translator, node: Any, *inputs: Tensor) -> list[Tensor]:
    gradient, writer, scan = node.op.gradient, translator.writer, _scan_behind(node)
    loop = translator.loops.get(scan)
    if loop is None:  # It was written in another piece, or has no steps.
        if any(isinstance(x, Ragged) for x in inputs):
            raise Dynamic(UNKNOWN_LENGTH)
        return translator.graph(node.op.rewritten, inputs)

    terms = []
    for output, seed in zip((inputs[at] for at in gradient.seeded), node.inputs[gradient.output_count :]):
        for y, v in _seeded_parts(translator, output, seed) if output.is_float else ():
            product = y * call("stop_gradient", cast(v, y.dtype))
            terms.append(cast(call("sum", product, shape=()) if product.ndim else product, "f64"))

    variables = [x for own in loop.variables.values() for x in own]
    found: Sequence[Tensor] = [writer.zeros(x.dtype, x.shape) for x in variables]
    if terms and variables:
        slopes = call("grad", sum(terms[1:], terms[0]), variables, disconnected="zero")
        found = writer.unpack(slopes, [(x.dtype, x.shape) for x in variables])
    by_variable = dict(zip(variables, found))

    def gradient_of(place: int, dtype: str) -> Tensor:
        shape, rows = (
            loop.inputs[place].shape,
            [cast(by_variable[x], dtype) for x in loop.variables.get(place, ())],
        )
        if not rows:
            return writer.zeros(dtype, shape)
        if rows[0].shape == shape:
            return rows[0]
        known = join([one_row(x) if x.ndim < len(shape) else x for x in rows])
        return join([known, writer.zeros(dtype, (shape[0] - known.shape[0], *shape[1:]))])

    return [gradient_of(place, holder_for(x) or "") for place, x in zip(gradient.places, node.outputs)]


def _seeded_parts(translator: Translator, y: Tensor, variable: Any) -> Iterator[Sequence[Tensor]]:
    """Parts of `y` with their gradients. That of the whole is mostly zeros with parts added, and is not built."""
    seed, node = translator.tensor(variable), variable.owner
    if isinstance(y, Ragged):
        yield y.last, seed
    elif seed.shape != y.shape or not y.ndim:
        yield y, seed
    elif (
        isinstance(seed, Constant) or not node or not all(x in translator.frame.tensors for x in node.inputs)
    ):
        yield from _nonzero_rows(y, seed)
    elif isinstance(getattr(node.op, "scalar_op", None), Add):
        for term in node.inputs:
            yield from _seeded_parts(translator, y, term)
    elif _adds_part(node.op, translator.tensor(node.inputs[0])) and not any(
        x.type.dtype == "bool" for x in node.inputs
    ):
        base, part, *indices = node.inputs
        yield from _seeded_parts(translator, y, base)
        yield from _seeded_parts(
            translator, read(translator, node, y, *map(translator.tensor, indices)), part
        )
    else:
        yield from _nonzero_rows(y, seed)


def _adds_part(op: Any, base: Tensor) -> bool:
    if isinstance(op, AdvancedIncSubtensor):
        return not op.set_instead_of_inc and not op.ignore_duplicates
    return isinstance(op, IncSubtensor) and (not op.set_instead_of_inc or is_zero(base))


def _nonzero_rows(y: Tensor, seed: Tensor) -> Iterator[Sequence[Tensor]]:
    for start, stop in nonzero_spans(seed):
        yield [row_of(x, start) if stop == start + 1 else rows_of(x, start, stop) for x in (y, seed)]


Scan.pullback = _wrap(Scan.pullback)
# Before the rewrite that inlines.
optdb.register("keep_scan_gradient", dfs_rewriter(keep_scan_gradient), "kiln", position=-0.02)
