"""Code is compiled for constant shapes. Where a shape follows from an argument's value, a guard watches it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Arguments = Mapping[Any, Any]  # By PyTensor's variable.


@dataclass(frozen=True, eq=False)
class Formula:
    """How to get a value from small arguments, without the compiled code."""

    compute: Callable[..., Any] | None
    operands: Sequence[Any]  # Formulas; or, with nothing to compute, the argument's variable.

    def evaluate(self, arguments: Arguments, known: dict["Formula", Any]) -> Any:
        if self.compute is None:
            return arguments[self.operands[0]]
        if self not in known:
            known[self] = self.compute(*(operand.evaluate(arguments, known) for operand in self.operands))
        return known[self]


@dataclass(frozen=True)
class Guard:
    formula: Formula
    expected: Any
    is_tested: bool  # By the compiled code too.


def all_hold(guards: Sequence[Guard], arguments: Arguments) -> bool:
    """In order, since a formula may rely on the guards before it."""
    known: dict[Formula, Any] = {}
    return all(np.array_equal(guard.formula.evaluate(arguments, known), guard.expected) for guard in guards)
