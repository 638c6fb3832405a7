"""A graph runs as compiled pieces, with the nodes that Kiln cannot compile performed between them.

Most graphs are one piece. Each is compiled at the first call that reaches it, for that call's shapes.
"""

import copy
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pytensor.graph import basic
from pytensor.scalar import ScalarType

from .._errors import InputError
from .._model import Model
from ..graph.program import Program
from ..graph.ragged import Ragged
from ..graph.tensor import NUMPY_DTYPES, Constant, Tensor
from ..graph.writer import Writer
from ._compiling import Compiler
from ._guards import Guard, all_hold
from ._partition import write_piece
from ._perform import Performer
from ._translator import Frame, Mispredicted, Translator, is_dense

Values = dict[Any, Any]  # By PyTensor's variable.

# What a stage keeps. A piece that it has forgotten is written again, and found in Kiln's cache.
_MOST_PIECES = 256
_MOST_MODELS = 32

_FAILED_ASSERT = re.compile(r"<string>:\d+: (.*?)(?: \(at step \d+ of the loop .*\))?\Z")


class FallbackWarning(UserWarning):
    """A node runs in Python, since Kiln cannot compile it."""


@dataclass
class Piece:
    signature: tuple[Any, ...]
    guards: Sequence[Guard] = ()
    model: Model | None = None
    arguments: Sequence[Any] = ()
    extras: Sequence[Any] | None = None  # Further ones, for a model with dims.
    results: dict[Any, Tensor] = field(default_factory=dict)  # A ragged one is followed by its length.
    constants: Values = field(default_factory=dict)
    failures: Mapping[str, Exception] = field(default_factory=dict)
    refused: Mapping[Any, str] = field(default_factory=dict)  # Nodes to perform afterwards, and why.
    next: "Stage | None" = None

    def release_workspace(self) -> None:
        """A function's budget is for all its pieces, so only one of them keeps its memory."""
        if self.model:
            self.model.release_workspace()

    def run(self, values: Values) -> None:
        values.update({variable: copy.copy(value) for variable, value in self.constants.items()})
        if self.model is None:
            return
        try:
            found = self.model.call(*(values[variable] for variable in self.arguments), *self.extras or ())
        except InputError as error:
            said = _FAILED_ASSERT.match(str(error))
            if failure := self.failures.get(said[1]) if said else None:
                raise type(failure)(*failure.args) from None
            raise
        arrays = iter(found if isinstance(found, tuple) else [found])
        for variable, x in self.results.items():
            array = next(arrays)
            values[variable] = _as_stored(variable, array[: next(arrays)] if isinstance(x, Ragged) else array)


class Stage:
    """The nodes that are left, from some point of a call on."""

    def __init__(self, runner: "Runner", nodes: Sequence[Any]) -> None:
        self._runner, self._nodes = runner, nodes
        made = {output for node in nodes for output in node.outputs}
        read = dict.fromkeys(variable for node in nodes for variable in node.inputs)
        self.inputs = [x for x in read if x not in made and not isinstance(x, basic.Constant)]
        self._pieces: list[Piece] = []  # The latest first.
        self._compiler = Compiler(runner.options)
        self._is_careful = False

    def run(self, values: Values) -> Piece:
        piece = self._piece_for(values)
        try:
            piece.run(values)
        except Mispredicted:
            self._is_careful, self._pieces = True, []
            return self.run(values)
        return piece

    def _piece_for(self, values: Values) -> Piece:
        signature = tuple(getattr(values[x], "shape", ()) for x in self.inputs)
        pieces = self._pieces
        piece = next((p for p in pieces if p.signature == signature and all_hold(p.guards, values)), None)
        if pieces and piece is pieces[0]:
            return piece
        piece = piece or self._compile(signature, values)
        if pieces and pieces[0].model is not piece.model:
            pieces[0].release_workspace()
        self._pieces = pieces = [piece, *(other for other in pieces if other is not piece)][:_MOST_PIECES]
        while len({id(other.model) for other in pieces}) > _MOST_MODELS:
            pieces.pop()
        return piece

    def _compile(self, signature: tuple[Any, ...], values: Values) -> Piece:
        program = Program()
        writer, frame = Writer(program), Frame(self._nodes, self._runner.outputs)
        translator = Translator(writer, frame, self._is_careful)
        arguments = translator.declare_all({x: values[x] for x in self.inputs})
        partition = write_piece(translator, self._nodes, values, self._runner.outputs)

        piece = Piece(signature, translator.guards, None, list(arguments), failures=translator.failures)
        piece.refused, piece.next = partition.refused, self._runner.stage_for(partition.later)
        has_work = translator.failures or not all(isinstance(x, Constant) for x in partition.results.values())
        for variable, x in partition.results.items():
            if isinstance(x, Constant) and not (has_work and x.dtype):
                piece.constants[variable] = _as_stored(variable, x.value)
            else:
                piece.results[variable] = x
        if has_work:
            parts = [p for x in piece.results.values() for p in (x.parts if isinstance(x, Ragged) else [x])]
            writer.export("call", list(arguments.values()), {f"y{at}": x for at, x in enumerate(parts)})
            piece.model, piece.extras = self._compiler.open(program, has_tape=bool(translator.loops))
        return piece


class Runner:
    """Runs one function. `options` are those of `kiln.compile`."""

    def __init__(self, fgraph: Any, options: Mapping[str, Any]) -> None:
        self.inputs, self.outputs, self.options = fgraph.inputs, fgraph.outputs, options
        self._stages: dict[tuple[Any, ...], Stage] = {}
        self._performers: dict[Any, Performer] = {}
        self._warned: set[str] = set()
        self._nodes = fgraph.toposort()
        self._first = self.stage_for(self._nodes)
        variables = [*fgraph.outputs, *(x for node in self._nodes for x in node.inputs)]
        self._constants = {x: x.data for x in variables if isinstance(x, basic.Constant)}

    def stage_for(self, nodes: Sequence[Any]) -> Stage | None:
        key = tuple(nodes)
        if key and key not in self._stages:
            self._stages[key] = Stage(self, key)
        return self._stages.get(key)

    def run(self, arguments: Sequence[Any]) -> tuple[list[Any], Piece | None]:
        """The outputs; and the piece, if one entry gave them all just as they are."""
        values = self._constants | dict(zip(self.inputs, arguments))
        stage, pieces = self._first, []
        while stage:
            pieces.append(stage.run(values))
            for node, reason in pieces[-1].refused.items():
                self._perform(node, reason, values)
            stage = pieces[-1].next
            if self.options.get("memory_budget") is not None and (stage or len(pieces) > 1):
                pieces[-1].release_workspace()
        return [values[x] for x in self.outputs], pieces[0] if len(pieces) == 1 and self._is_whole(
            pieces[0]
        ) else None

    def _perform(self, node: Any, reason: str, values: Values) -> None:
        if node not in self._performers:
            self._performers[node] = Performer(node)
        inputs = [values[x] for x in node.inputs]
        values.update(zip(node.outputs, self._performers[node](inputs)))
        if reason not in self._warned:
            self._warned.add(reason)
            warnings.warn(
                f"Kiln cannot compile {reason}, so it runs in Python", FallbackWarning, stacklevel=6
            )

    def _is_whole(self, piece: Piece) -> bool:
        return (
            piece.model is not None
            and all(guard.is_tested for guard in piece.guards)
            and piece.extras is None
            and not piece.refused
            and len(piece.arguments) == len(piece.signature)
            and list(piece.results) == list(self.outputs)
            and all(_is_plain(variable, x) for variable, x in piece.results.items())
        )


def _as_stored(variable: Any, value: Any) -> Any:
    if not is_dense(variable):
        return value
    array = np.asarray(value, variable.type.dtype)
    return array[()] if isinstance(variable.type, ScalarType) else array


def _is_plain(variable: Any, x: Tensor) -> bool:
    """Whether the entry's result needs no conversion."""
    is_array = not isinstance(variable.type, ScalarType) and not isinstance(x, Ragged)
    return is_array and variable.type.dtype == NUMPY_DTYPES[x.dtype]
