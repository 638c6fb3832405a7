"""A whole graph as a program that needs no Python."""

from collections.abc import Mapping, Sequence
from typing import Any

from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.type import RandomType

from .._errors import InputError, UsageError
from ..graph.program import Program
from ..graph.ragged import Ragged
from ..graph.tensor import Unsupported
from ..graph.writer import Writer
from ._mode import mode
from ._translator import Foreign, Frame, Translator, name_cause


def translate(
    inputs: Sequence[Any],
    outputs: Sequence[Any] | Mapping[str, Any],
    name: str = "call",
    *,
    into: Program | None = None,
) -> Program:
    """Writes a graph as the entry `name` of a new program, or of `into`.

    The inputs need static shapes. Shared variables are frozen at the values that they have now.
    """
    if not isinstance(outputs, Mapping):
        names = [x.name if x.name and [y.name for y in outputs].count(x.name) == 1 else None for x in outputs]
        outputs = {names[at] or f"y{at}": x for at, x in enumerate(outputs)}
    for variable in inputs:
        if None in variable.type.shape:
            raise UsageError(f'{variable} needs a static shape, as in `pt.tensor("x", shape=(3, 4))`')
    shared = [x for x in graph_inputs(list(outputs.values())) if isinstance(x, SharedVariable)]
    fgraph = FunctionGraph([*inputs, *shared], list(outputs.values()))
    mode().optimizer.rewrite(fgraph)

    program, nodes = into or Program(), fgraph.toposort()
    writer = Writer(program)
    translator = Translator(writer, Frame(nodes, fgraph.outputs))
    for variable, original in zip(fgraph.inputs[len(inputs) :], shared):
        # A frozen generator would give the same draw at every call.
        freeze = Foreign if isinstance(variable.type, RandomType) else writer.constant
        translator.frame.tensors[variable] = freeze(original.get_value())
    node = None
    try:
        arguments = [translator.declare(x, x.type.shape) for x in fgraph.inputs[: len(inputs)]]
        for node in nodes:
            translator.node(node)
        node, results = None, [translator.tensor(variable) for variable in fgraph.outputs]
        if any(isinstance(x, Ragged) for x in results):
            raise Unsupported("a result whose length `until` decides")
        writer.export(name, arguments, dict(zip(outputs, results)))
    except Unsupported as reason:
        raise InputError(f"Kiln cannot compile {name_cause(node, reason) if node else reason}") from None
    return program
