"""Runs one function: its pieces, and the nodes between and after them."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pytensor.graph import basic
from pytensor.tensor.subtensor import AdvancedIncSubtensor, IncSubtensor, unflatten_index_variables

from ._perform import Performer
from ._pieces import Piece, Stages, Values


class FallbackWarning(UserWarning):
    """A node runs in Python, since Kiln cannot compile it."""


class Runner:
    """`options` are those of `kiln.compile`."""

    def __init__(self, fgraph: Any, options: Mapping[str, Any]) -> None:
        self.inputs, self._outputs = fgraph.inputs, fgraph.outputs
        self._has_budget = options.get("memory_budget") is not None
        self._writes = {node: Performer(_in_place(node)) for node in _writes_in_place(fgraph)}
        self._read_by_others = [*fgraph.outputs, *(x for node in self._writes for x in node.inputs[1:])]
        nodes = fgraph.toposort()
        wanted = [*fgraph.outputs, *(x for node in self._writes for x in node.inputs)]
        self._first = Stages(wanted, options).stage_for([node for node in nodes if node not in self._writes])
        variables = [*fgraph.outputs, *(x for node in nodes for x in node.inputs)]
        self._constants = {x: x.data for x in variables if isinstance(x, basic.Constant)}
        self._performers: dict[Any, Performer] = {}
        self._warned: set[str | None] = {None}

    def run(self, arguments: Sequence[Any]) -> tuple[list[Any], Piece | None]:
        """The outputs; and the piece, if one entry gave them all just as they are."""
        values = self._constants | dict(zip(self.inputs, arguments))
        stage, pieces = self._first, []
        while stage:
            piece = stage.run(values)
            pieces.append(piece)
            for node, cause in piece.refused.items():
                self._perform(node, values)
                self._warn(cause)
            stage = piece.next
            if self._has_budget and (stage or len(pieces) > 1):
                piece.release_workspace()
        if self._writes:
            self._write_in_place(values)
        is_whole = len(pieces) == 1 and pieces[0].gives_plainly(self._outputs)
        return [values[x] for x in self._outputs], pieces[0] if is_whole else None

    def _perform(self, node: Any, values: Values) -> None:
        if node not in self._performers:
            self._performers[node] = Performer(node)
        values.update(zip(node.outputs, self._performers[node]([values[x] for x in node.inputs])))

    def _warn(self, cause: str | None) -> None:
        if cause not in self._warned:
            self._warned.add(cause)
            warnings.warn(f"Kiln cannot compile {cause}, so it runs in Python", FallbackWarning, stacklevel=6)

    def _write_in_place(self, values: Values) -> None:
        """A failed call must change nothing, so all the writes are checked before any is made."""
        # Another update may be the old value itself, or a view of it.
        others = [values[x] for x in self._read_by_others if isinstance(values.get(x), np.ndarray)]
        operands = {}
        for node in self._writes:
            whole, part, *indices = (values[x] for x in node.inputs)
            np.broadcast_to(part, whole[unflatten_index_variables(indices, node.op.idx_list)].shape)
            if not whole.flags.writeable or any(np.may_share_memory(whole, other) for other in others):
                whole = whole.copy()
            operands[node] = [whole, part, *indices]
        for node, write in self._writes.items():
            (values[node.outputs[0]],) = write(operands[node])


def _writes_in_place(fgraph: Any) -> list[Any]:
    """The updates that write rows of their own variable, as of an embedding. A piece would copy all of it."""
    updates = {fgraph.inputs[at]: fgraph.outputs[to] for to, at in (fgraph.update_mapping or {}).items()}
    return [
        new.owner
        for old, new in updates.items()
        if new.owner
        and type(new.owner.op) in (IncSubtensor, AdvancedIncSubtensor)
        and new.owner.inputs[0] is old
        and old.type.dtype.startswith("float")
        and old not in fgraph._supervisor.protected
        and len(fgraph.clients[new]) == 1
    ]


def _in_place(node: Any) -> Any:
    op = copy.copy(node.op)
    op.inplace = True
    return basic.Apply(op, node.inputs, [node.outputs[0].type()])
