"""A graph runs as compiled pieces, with the nodes that Kiln cannot compile performed between them.

Most graphs are one piece. Each is compiled at the first call that reaches it, for that call's shapes.
"""

import copy
import re
from collections.abc import Collection, Mapping, Sequence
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
from ._arguments import declare_arguments
from ._compiling import Compiler
from ._guards import Guard, all_hold
from ._partition import write_piece
from ._translator import Frame, Mispredicted, Translator, is_dense

Values = dict[Any, Any]  # By PyTensor's variable.

# What a stage keeps. A piece that it has forgotten is written again, and found in Kiln's cache.
_MOST_PIECES = 256
_MOST_MODELS = 32

_FAILED_ASSERT = re.compile(r"<string>:\d+: (.*?)(?: \(at step \d+ of the loop .*\))?\Z")


@dataclass
class Piece:
    signature: tuple[Any, ...]
    guards: Sequence[Guard] = ()
    model: Model | None = None
    arguments: Sequence[Any] = ()
    transposed: Collection[Any] = ()  # Those that lie by columns, and so are passed as their transposes.
    extras: Sequence[Any] | None = None  # Further ones, for a model with dims.
    results: dict[Any, Tensor] = field(default_factory=dict)  # A ragged one is followed by its length.
    constants: Values = field(default_factory=dict)
    failures: Mapping[str, Exception] = field(default_factory=dict)
    refused: Mapping[Any, str | None] = field(default_factory=dict)  # Nodes to perform afterwards, and why.
    next: "Stage | None" = None

    def release_workspace(self) -> None:
        """A function's budget is for all its pieces, so only one of them keeps its memory."""
        if self.model:
            self.model.release_workspace()

    def gives_plainly(self, outputs: Sequence[Any]) -> bool:
        """Whether its entry tests all that it was specialised for, and gives the outputs just as they are."""
        return (
            self.model is not None
            and self.extras is None
            and not self.refused
            and all(guard.is_tested for guard in self.guards)
            and len(self.arguments) == len(self.signature)
            and list(self.results) == list(outputs)
            and all(_is_plain(variable, x) for variable, x in self.results.items())
        )

    def run(self, values: Values) -> None:
        values.update({variable: copy.copy(value) for variable, value in self.constants.items()})
        if self.model is None:
            return
        try:
            given = (values[x].T if x in self.transposed else values[x] for x in self.arguments)
            found = self.model.call(*given, *self.extras or ())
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

    def __init__(self, stages: "Stages", nodes: Sequence[Any]) -> None:
        self._stages, self._nodes = stages, nodes
        made = {output for node in nodes for output in node.outputs}
        read = dict.fromkeys(variable for node in nodes for variable in node.inputs)
        self.inputs = [x for x in read if x not in made and not isinstance(x, basic.Constant)]
        self._pieces: list[Piece] = []  # The latest first.
        self._compiler = Compiler(stages.options)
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
        writer, frame = Writer(program), Frame(self._nodes, self._stages.wanted)
        translator = Translator(writer, frame, self._is_careful)
        arguments, transposed = declare_arguments(translator, {x: values[x] for x in self.inputs})
        partition = write_piece(translator, self._nodes, values, self._stages.wanted)

        piece = Piece(signature, translator.guards, None, list(arguments), transposed)
        piece.failures = translator.failures
        piece.refused, piece.next = partition.refused, self._stages.stage_for(partition.later)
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


class Stages:
    """Those of one function. `wanted` are the variables that must have values at its end."""

    def __init__(self, wanted: Sequence[Any], options: Mapping[str, Any]) -> None:
        self.wanted, self.options = wanted, options
        self._stages: dict[tuple[Any, ...], Stage] = {}

    def stage_for(self, nodes: Sequence[Any]) -> Stage | None:
        key = tuple(nodes)
        if key and key not in self._stages:
            self._stages[key] = Stage(self, key)
        return self._stages.get(key)


def _as_stored(variable: Any, value: Any) -> Any:
    if not is_dense(variable):
        return value
    array = np.asarray(value, variable.type.dtype)
    return array[()] if isinstance(variable.type, ScalarType) else array


def _is_plain(variable: Any, x: Tensor) -> bool:
    """Whether the entry's result needs no conversion."""
    is_array = not isinstance(variable.type, ScalarType) and not isinstance(x, Ragged)
    return is_array and variable.type.dtype == NUMPY_DTYPES[x.dtype]
