"""Runs one node by PyTensor's own Python code."""

import copy
from collections.abc import Sequence
from typing import Any

from pytensor import config
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.inner_function import HasInnerFunction
from pytensor.graph.basic import Apply
from pytensor.graph.op import HasInnerGraph
from pytensor.scalar import Cast
from pytensor.tensor.elemwise import Elemwise

_MOST_OPERANDS = 32  # Of NumPy's functions.


class Performer:
    def __init__(self, node: Any) -> None:
        # Making a thunk leaves its mark on the node and the Op, which other functions may share.
        op = copy.copy(node.op) if isinstance(node.op, HasInnerFunction) else node.op
        self._node = Apply(op, node.inputs, [output.type() for output in node.outputs])
        self._cells: dict[Any, list[Any]] = {x: [None] for x in [*node.inputs, *self._node.outputs]}
        self._thunk: Any = None

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        node, cells = self._node, self._cells
        for variable, value in zip(node.inputs, inputs, strict=True):
            cells[variable][0] = value
        try:
            if self._thunk:
                self._thunk()
            else:
                self._first_run()
            return [cells[output][0] for output in node.outputs]
        finally:
            for cell in cells.values():
                cell[0] = None

    def _first_run(self) -> None:
        """Ops with a graph inside link it now, and would call the C compiler for that."""
        node = self._node
        is_computed = {variable: [True] for variable in self._cells}
        with config.change_flags(cxx=""):
            thunk = node.op.make_thunk(node, self._cells, is_computed, no_recycling=[], impl="py")
            thunk()
        self._thunk = thunk


def is_quick(node: Any) -> bool:
    """Whether NumPy does its work, with no loop in Python."""
    op = node.op
    if isinstance(op, Elemwise):
        has_ufunc = isinstance(op.scalar_op, Cast) or getattr(op.scalar_op, "nfunc_spec", None) is not None
        return has_ufunc and len(node.inputs) < _MOST_OPERANDS
    if isinstance(op, OpFromGraph):
        return all(map(is_quick, op.fgraph.toposort()))
    return not isinstance(op, HasInnerGraph)
