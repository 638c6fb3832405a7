"""The linker and the mode, and their place in PyTensor's registries."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pytensor.compile import mode as modes
from pytensor.compile import rewriting
from pytensor.graph.rewriting.basic import NodeRewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.link.basic import Container, LocalLinker
from pytensor.link.utils import map_storage
from pytensor.scan.rewriting import inner_graph
from pytensor.tensor import optimize
from pytensor.tensor.rewriting import linalg
from pytensor.tensor.rewriting.optimize import jit_rewrite_optimize_inner_graph

from .._settings import open_options
from . import operators  # noqa: F401 - It fills the table.
from ._pieces import Piece
from ._runner import Runner

Call = Callable[[], list[Any]]
Cells = Sequence[list[Any]]


class KilnLinker(LocalLinker):  # type: ignore[misc]
    required_rewrites = ("minimum_compile", "kiln", "lazy_ifelse")
    # Kiln fuses, works in place and moves work out of loops by itself, and does better on the plain graph.
    incompatible_rewrites = (
        "BlasOpt",
        "cxx_only",
        "fusion",
        "inplace",
        "late_inline_OpFromGraph",
        "local_careduce_fusion",
        "local_uint_constant_indices",
        "reuse_decomposition_multiple_solves",
        "scan",
    )

    def __init__(self, **options: Any) -> None:
        """`options` are those of `kiln.compile`."""
        super().__init__(allow_gc=True)
        self.options = options
        self.fgraph: Any = None

    def __repr__(self) -> str:
        return f"KilnLinker({', '.join(f'{name}={value!r}' for name, value in self.options.items())})"

    def accept(self, fgraph: Any, no_recycling: Any = None, profile: Any = None) -> "KilnLinker":
        linker: KilnLinker = self.clone()
        linker.fgraph = fgraph
        return linker

    def make_all(self, input_storage: Any = None, output_storage: Any = None, storage_map: Any = None) -> Any:
        fgraph = self.fgraph
        nodes = fgraph.toposort()
        inputs, outputs, storage_map = map_storage(fgraph, nodes, input_storage, output_storage, storage_map)
        thunk: Any = _make_thunk(Runner(fgraph, self.options), inputs, outputs)
        thunk.allow_gc, thunk.storage_map = self.allow_gc, storage_map
        return (
            thunk,
            [Container(variable, cell) for variable, cell in zip(fgraph.inputs, inputs)],
            [Container(variable, cell, readonly=True) for variable, cell in zip(fgraph.outputs, outputs)],
            [thunk],
            nodes[-1:],
        )


def _make_thunk(runner: Runner, cells: Cells, output_cells: Cells) -> Call:
    """While the shapes stay the same, a graph of one piece is called with no work in Python."""
    current: Call
    cell_of = dict(zip(runner.inputs, cells))

    def dispatch() -> list[Any]:
        nonlocal current
        outputs, piece = runner.run([cell[0] for cell in cells])
        current = _bind(piece, cell_of, dispatch) if piece else dispatch
        return outputs

    def thunk() -> list[Any]:
        outputs = current()
        for at, cell in places:  # An Op that runs an inner function looks here.
            cell[0] = outputs[at]
        return outputs

    current = dispatch
    places = list(enumerate(output_cells))
    return thunk


def _bind(piece: Piece, cell_of: Mapping[Any, list[Any]], otherwise: Call) -> Call:
    assert piece.model
    cells = [[None] if x in piece.transposed else cell_of[x] for x in piece.arguments]
    bound: Call = piece.model.call.bind(cells, otherwise)
    flipped = [(cell, cell_of[x]) for x, cell in zip(piece.arguments, cells) if x in piece.transposed]

    def call() -> list[Any]:
        for cell, source in flipped:
            cell[0] = np.transpose(source[0])
        return bound()

    return call if flipped else bound


def mode(*, memory_budget: float | str | None = None, threads: int | None = None, **options: Any) -> Any:
    """A mode for `pytensor.function`, with the options of `kiln.compile`. "KILN" is the one without any."""
    open_options(memory_budget, threads, None, None, False)  # Refuses a bad one now, not at the first call.
    linker = KilnLinker(memory_budget=memory_budget, threads=threads, **options)
    return modes.Mode(linker, RewriteDatabaseQuery(include=["fast_run"]))


# Kiln may differentiate a scan's body. These rewrites keep values, but not always derivatives: they may read one
# triangle of a matrix that they take to be symmetric, or only the diagonal.
_STRUCTURAL_REWRITES = ["dot_diag_to_elemwise"] + [
    name
    for path, module in sys.modules.items()
    if path.startswith(linalg.__name__)
    for name, x in vars(module).items()
    if isinstance(x, NodeRewriter)
]


def _rewrite_body(linker: KilnLinker, op: Any, node: Any, inner: Any, *, mode: Any) -> None:
    plain = mode.excluding(*_STRUCTURAL_REWRITES)
    inner_graph.functional_rewrite_scan_inner_graph(linker, op, node, inner, mode=plain)


inner_graph.rewrite_scan_inner_graph.register(KilnLinker, _rewrite_body)
rewriting.rewrite_ofg_inner_graph.register(KilnLinker, rewriting.functional_rewrite_ofg_inner_graph)
optimize.rewrite_optimize_inner_graph.register(KilnLinker, jit_rewrite_optimize_inner_graph)
modes.register_linker("kiln", KilnLinker())
modes.register_mode("KILN", mode())
