"""Runs one node by PyTensor's own Python code."""

import copy
from collections.abc import Sequence
from typing import Any

from pytensor import config
from pytensor.compile.inner_function import HasInnerFunction
from pytensor.graph.basic import Apply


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
