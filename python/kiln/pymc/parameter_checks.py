"""As in PyMC's own functions, a parameter out of its bounds gives a density of zero, and no error."""

from collections.abc import Sequence
from typing import Any

import pymc as pm
from pymc.logprob import utils
from pytensor.compile.rewriting import rewrite_inner_graph
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.rewriting.basic import dfs_rewriter


def replace_outer_checks(model: pm.Model, graphs: Sequence[Any]) -> list[Any]:
    """Gives copies. Do this after taking a gradient, which then has no branch for each check."""
    fgraph = FunctionGraph(outputs=graphs, copy_inputs=False)
    _replace_outer(model, fgraph)
    return list(fgraph.outputs)


def replace_inner_checks(model: pm.Model, graphs: Sequence[Any]) -> list[Any]:
    """The same inside scans and the like. Do this before taking a gradient, which copies their bodies."""
    fgraph = FunctionGraph(outputs=graphs, copy_inputs=False)
    _replace_inner(model, fgraph)
    return list(fgraph.outputs)


def _replace_outer(model: pm.Model, fgraph: Any) -> None:
    to_zero_density, removal = utils.local_check_parameter_to_ninf_switch, utils.local_remove_check_parameter
    dfs_rewriter(to_zero_density if model.check_bounds else removal).rewrite(fgraph)


def _replace_inner(model: pm.Model, fgraph: Any) -> None:
    def rewrite(linker: Any, op: Any, node: Any, body: Any, mode: Any) -> None:
        _replace_outer(model, body)
        _replace_inner(model, body)

    rewrite_inner_graph(fgraph, _has_inner_checks, rewrite)


def _has_inner_checks(op: Any) -> bool:
    return isinstance(op, HasInnerGraph) and any(
        isinstance(node.op, utils.CheckParameterValue)
        or _has_inner_checks(getattr(node.op, "core_op", node.op))
        for node in op.fgraph.apply_nodes
    )
