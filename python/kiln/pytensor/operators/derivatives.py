"""Whether Kiln's derivative of what is written for an Op is the one that PyTensor gives the Op."""

from typing import Any

from pytensor.compile.builders import OpFromGraph
from pytensor.graph.op import HasInnerGraph
from pytensor.scalar.loop import ScalarLoop
from pytensor.scan.op import Scan
from pytensor.tensor import special
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.linalg.decomposition import eigen, lu
from pytensor.tensor.linalg.inverse import MatrixPinv
from pytensor.tensor.linalg.solvers.general import Solve
from pytensor.tensor.linalg.solvers.linear_control import SolveSylvester

from .._table import operator_for

# PyTensor's rules for these assume a symmetric matrix or one of full rank, or there are none.
_OTHER_RULES = (ScalarLoop, MatrixPinv, eigen.Eigh, eigen.Eigvalsh, lu.LUFactor)
# Graphs with a rule of their own that only restates their derivative.
_PLAIN_RULES = (special.LogAddExp, special.LogSoftmax, special.LogSumExp, special.Softmax, SolveSylvester)
_RULES = ("pullback", "L_op", "grad")
_TRUE_TO_THEIR_MEANING = tuple(
    f"pytensor.{package}"
    for package in ["assumptions", "compile", "conditional", "graph", "raise_op", "scalar", "tensor"]
)


def has_same_derivative(op: Any) -> bool:
    if isinstance(op, _PLAIN_RULES):
        return True
    if operator_for(op) is None or _has_other_rule(op):
        return False
    if isinstance(op, Elemwise | Blockwise):
        return has_same_derivative(op.scalar_op if isinstance(op, Elemwise) else op.core_op)
    return not isinstance(op, HasInnerGraph) or all(
        has_same_derivative(node.op) for node in op.fgraph.toposort()
    )


def _has_other_rule(op: Any) -> bool:
    if isinstance(op, Scan):
        return bool(op.truncate_gradient != -1 or op.info.n_mit_mot or op.info.n_untraced_sit_sot)
    if isinstance(op, Solve):
        return bool(op.assume_a != "gen")
    if isinstance(op, _OTHER_RULES) or getattr(op, "pullback_overrides", None) is not None:
        return True
    # `zero_grad` and its like are subclasses that change nothing but the rule.
    owners = (kind for kind in type(op).__mro__ if any(rule in vars(kind) for rule in _RULES))
    owner = next(owners)
    is_graph_with_rule = issubclass(owner, OpFromGraph) and owner is not OpFromGraph
    return is_graph_with_rule or not owner.__module__.startswith(_TRUE_TO_THEIR_MEANING)
