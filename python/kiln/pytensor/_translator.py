"""Writes the nodes of a PyTensor graph as Kiln source, for the shapes that one call has."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from pytensor.graph import basic
from pytensor.graph.op import HasInnerGraph
from pytensor.printing import Print
from pytensor.scalar import ScalarOp, ScalarType
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import Shape, Shape_i
from pytensor.tensor.type import DenseTensorType
from pytensor.xtensor.type import XTensorType

from ..graph.ragged import Ragged
from ..graph.tensor import Constant, Tensor, Unsupported, cast, holder_of
from ..graph.writer import Writer
from ._guards import Formula, Guard
from ._perform import Performer
from ._table import operator_for

UNKNOWN_LENGTH = "the steps of a scan that `until` ends"  # Why a ragged tensor is refused.
_MOST_RANK = 8
_LONGEST_INLINE = 64  # Characters of an expression that needs no name.
_LONGEST_MESSAGE = 200
_MOST_SIZES = 64  # In an argument of integers that may hold a shape.


class Dynamic(Unsupported):
    """A shape depends on a value that the compiled code computes."""


class Mispredicted(Exception):
    """A call does not have a shape that its code expects."""


class Foreign(Tensor):
    """An argument that the language has no dtype for. Only its shape can be used."""

    def __init__(self, value: Any) -> None:
        self.dtype, self.shape = "", getattr(value, "shape", ())


def is_dense(variable: Any) -> bool:
    return isinstance(variable.type, DenseTensorType | ScalarType | XTensorType)


def holder_for(variable: Any) -> str | None:
    return holder_of(variable.type.dtype) if is_dense(variable) else None


def name_cause(node: Any, reason: Unsupported) -> str:
    return str(reason) if str(node.op) in str(reason) else f"{node.op} ({reason})"


class Frame:
    """One graph, with the tensors that its variables have so far."""

    def __init__(self, nodes: Sequence[Any], outputs: Iterable[Any]) -> None:
        self.tensors: dict[Any, Tensor] = {}
        self.readers: dict[Any, list[Any]] = defaultdict(list)  # Nodes, and None for an output.
        for node in nodes:
            for variable in node.inputs:
                self.readers[variable].append(node)
        for variable in outputs:
            self.readers[variable].append(None)

    def shows(self, variable: Any) -> bool:
        """Whether its elements reach an output with no sum on the way."""
        seen, pending = {variable}, [variable]
        while pending:
            for node in self.readers[pending.pop()]:
                if node is None:
                    return True
                if not isinstance(node.op, Blockwise | CAReduce | Dot | Shape | Shape_i):
                    pending += set(node.outputs) - seen
                    seen.update(node.outputs)
        return False


class Translator:
    """`is_careful` forbids code that only expects a shape, and fails the call if it was wrong."""

    def __init__(self, writer: Writer, frame: Frame, is_careful: bool = False) -> None:
        self.writer, self.frame, self.is_careful = writer, frame, is_careful
        self.can_perform = False  # Whether a node that is refused will run in Python.
        self.guards: list[Guard] = []
        self.failures: dict[str, Exception] = {}  # What each `assert` stands for, by its message.
        self.is_differentiated = False  # Whether Kiln will take the derivative of what is being written.
        self.loops: dict[Any, Any] = {}  # Those that a gradient may pass through, by their scan's node.
        self._arguments: dict[Any, Any] = {}
        self._formulas: dict[Tensor, Formula] = {}
        self._evaluated: dict[Formula, Any] = {}

    def declare(self, variable: Any, shape: tuple[int, ...]) -> Tensor:
        """An argument of the entry."""
        dtype = holder_for(variable)
        if dtype is None or len(shape) > _MOST_RANK:
            raise Unsupported(f"no type holds a {variable.type}")
        self.frame.tensors[variable] = self.writer.variable(variable.name or "x", dtype, shape)
        return self.frame.tensors[variable]

    def note_value(self, variable: Any, value: Any) -> None:
        """Lets shapes depend on an argument, if it is small."""
        x = self.frame.tensors[variable]
        if x.size <= (1 if x.is_float else _MOST_SIZES):
            self._arguments[variable], self._formulas[x] = value, Formula(None, [variable])

    def tensor(self, variable: Any) -> Tensor:
        if variable not in self.frame.tensors and isinstance(variable, basic.Constant):
            self.frame.tensors[variable] = self.writer.constant(variable.data)
        return self.frame.tensors[variable]

    def node(self, node: Any) -> None:
        """Writes it whole, or raises `Unsupported` and writes nothing."""
        inputs = [self.tensor(variable) for variable in node.inputs]
        with self.writer.attempt():
            outputs = self.apply(node, inputs)
            for place, (variable, x) in enumerate(zip(node.outputs, outputs, strict=True)):
                is_shared = len(self.frame.readers[variable]) > 1
                if not isinstance(x, Constant | Ragged) and (
                    is_shared or variable.name or len(x.text) > _LONGEST_INLINE
                ):
                    outputs[place] = self.writer.named(x, variable.name)
        self._note_formulas(node, inputs, outputs)
        self.frame.tensors.update(zip(node.outputs, outputs))

    def apply(self, node: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
        operator = operator_for(node.op)
        try:
            if _is_foldable(node, inputs) and (operator is None or operator.folds):
                return self._fold(node, inputs)
            if operator is None or not (all(map(holder_for, node.outputs)) or _is_unsigned_sum(node)):
                raise Unsupported(_obstacle(node))
            if any(isinstance(x, Foreign) for x in inputs) and not isinstance(node.op, Shape | Shape_i):
                raise Unsupported(_obstacle(node))
            if any(isinstance(x, Ragged) for x in inputs) and not operator.takes_ragged:
                raise Dynamic(UNKNOWN_LENGTH)
            result = operator.write(self, node, *inputs)
        except (
            ValueError,
            IndexError,
            ZeroDivisionError,
        ) as fault:  # Performing the node will report it in PyTensor's words.
            raise Unsupported(f"{node.op}: {fault}") from fault
        outputs = [result] if isinstance(result, Tensor) else list(result)
        if any(x.ndim > _MOST_RANK for x in outputs):
            raise Unsupported(f"{node.op} with more than {_MOST_RANK} axes")
        return outputs

    def graph(self, fgraph: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Writes an inner graph in place."""
        nodes = fgraph.toposort()
        outer, self.frame = self.frame, Frame(nodes, fgraph.outputs)
        try:
            for variable, x in zip(fgraph.inputs, inputs, strict=True):
                self.frame.tensors[variable] = self.share(x)
            for node in nodes:
                self.node(node)
            outputs = [self.tensor(variable) for variable in fgraph.outputs]
            if any(isinstance(x, Ragged) for x in outputs):
                raise Unsupported(UNKNOWN_LENGTH)
            return outputs
        finally:
            self.frame = outer

    def share(self, x: Tensor, hint: str | None = None) -> Tensor:
        """`x` under a name, to be mentioned more than once."""
        named = self.writer.named(x, hint)
        if x in self._formulas:
            self._formulas[named] = self._formulas[x]
        return named

    @contextmanager
    def differentiated(self, is_so: bool) -> Iterator[None]:
        was_so, self.is_differentiated = self.is_differentiated, self.is_differentiated or is_so
        try:
            yield
        finally:
            self.is_differentiated = was_so

    def fact(self, compute: Callable[..., Any], *tensors: Tensor, spelled: Tensor | None = None) -> Any:
        """A function of some tensors' values, for which the code will be specialised.

        If the function is `spelled` in the language too, the code tests it, which is quicker than a guard.
        """
        operands = [self._formula_of(x) for x in tensors]
        if not all(operands):
            raise Dynamic("a shape that depends on computed values")
        formula = Formula(compute, operands)
        value = formula.evaluate(self._arguments, self._evaluated)
        if not all(isinstance(x, Constant) for x in tensors):
            is_tested = spelled is not None and not spelled.is_float and not self.is_careful
            self.guards.append(Guard(formula, value, is_tested))
            if spelled is not None and is_tested:
                self.expect(spelled.equals(cast(self.writer.constant(np.asarray(value)), spelled.dtype)))
        return value

    def known(self, x: Tensor) -> Any:
        """Its value, as Python's numbers and lists."""
        return self.fact(lambda value: np.asarray(value).tolist(), x, spelled=x)

    def expect(self, condition: Tensor) -> None:
        self.check(condition, Mispredicted("this code is for another shape"))

    def check(self, condition: Tensor, failure: Exception) -> None:
        message = str(failure).strip().partition("\n")[0][:_LONGEST_MESSAGE] or type(failure).__name__
        while repr(self.failures.setdefault(message, failure)) != repr(failure):
            message += "."
        self.writer.check(condition, message)

    def _fold(self, node: Any, inputs: Sequence[Any]) -> list[Tensor]:
        values = [
            x.value[()] if isinstance(variable.type, ScalarType) else x.value
            for variable, x in zip(node.inputs, inputs)
        ]
        try:
            with np.errstate(all="ignore"):
                results = Performer(node)(values)
        except Exception as fault:
            raise Unsupported(f"{node.op}: {fault}") from fault
        return [
            self.writer.constant(np.asarray(value, variable.type.dtype) if is_dense(variable) else value)
            for variable, value in zip(node.outputs, results)
        ]

    def _formula_of(self, x: Tensor) -> Formula | None:
        return Formula(lambda value=x.value: value, []) if isinstance(x, Constant) else self._formulas.get(x)

    def _note_formulas(self, node: Any, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        operands = [self._formula_of(x) for x in inputs]
        if all(operands) and not isinstance(node.op, Scan) and not _has_arrays_for_scalars(node, inputs):
            performer = Performer(node)
            results = Formula(lambda *values: performer(values), operands)
            for place, x in enumerate(outputs):
                if x.size <= _MOST_SIZES:
                    self._formulas.setdefault(x, Formula(lambda found, at=place: found[at], [results]))


def _is_unsigned_sum(node: Any) -> bool:
    """It is a uint64, but an i64 holds it."""
    return isinstance(node.op, Sum) and node.outputs[0].type.dtype == "uint64"


def _has_arrays_for_scalars(node: Any, inputs: Sequence[Tensor]) -> bool:
    """The scalar graph inside an Elemwise is written once, for whole tensors."""
    return isinstance(node.op, ScalarOp) and any(x.shape for x in inputs)


def _is_foldable(node: Any, inputs: Sequence[Tensor]) -> bool:
    if isinstance(node.op, Print) or not inputs or _has_arrays_for_scalars(node, inputs):
        return False
    return all(isinstance(x, Constant) for x in inputs)


def _obstacle(node: Any) -> str:
    """Names what has no operator or no dtype: the node, or one inside it."""
    op = node.op
    if operator_for(op) is None:
        return str(op)
    for inner in op.fgraph.toposort() if isinstance(op, HasInnerGraph) else ():
        if operator_for(inner.op) is None:
            return str(inner.op)
    odd = (x for x in [*node.inputs, *node.outputs] if not holder_for(x))
    return f"{op} on {next((x.type.dtype if is_dense(x) else x.type for x in odd), 'so many axes')}"
