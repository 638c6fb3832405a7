"""Decides which nodes go into a piece, which are performed after it, and which wait for the next."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..graph.rows import Joined, Run
from ..graph.tensor import Constant, Filled, Tensor, Unsupported
from ._arguments import LeftOutside
from ._translator import Dynamic, Translator, name_cause

_MOST_PASSED = 4096  # Elements of a buffer that is built to be passed on, rather than written again.


@dataclass
class Partition:
    results: dict[Any, Tensor] = field(default_factory=dict)  # Of the piece, by PyTensor's variable.
    refused: dict[Any, str | None] = field(default_factory=dict)  # With any cause to warn of.
    later: list[Any] = field(default_factory=list)


def write_piece(
    translator: Translator, nodes: Sequence[Any], given: Container[Any], outputs: Sequence[Any]
) -> Partition:
    """Writes every node that it can. `given` holds the variables that have values."""
    partition, frame, translator.can_perform = Partition(), translator.frame, True
    waiting: set[Any] = set()
    missing: set[Any] = set()
    for node in nodes:
        if missing.isdisjoint(node.inputs):
            try:
                translator.node(node)
                continue
            except Unsupported as reason:
                # What this piece computes is an argument of the next, and can then decide a shape.
                is_known = (x in given or isinstance(translator.tensor(x), Constant) for x in node.inputs)
                if not isinstance(reason, Dynamic) or all(is_known):
                    is_chosen = any(isinstance(translator.tensor(x), LeftOutside) for x in node.inputs)
                    partition.refused[node] = None if is_chosen else name_cause(node, reason)
        if node not in partition.refused:
            waiting.add(node)
        missing.update(node.outputs)

    written = [node for node in nodes if missing.isdisjoint(node.outputs)]
    for node in reversed(written):
        passed = (frame.tensors[x] for x in node.outputs if not waiting.isdisjoint(frame.readers[x]))
        if any(x.size > _MOST_PASSED and (node in translator.loops or _is_never_built(x)) for x in passed):
            waiting.add(node)
    partition.later = [node for node in nodes if node in waiting]

    made = dict.fromkeys(x for node in written for x in node.outputs)
    left = {*partition.refused, *waiting, None}
    for variable in [*(x for x in outputs if x in made), *made]:
        readers = partition.refused.keys() if variable.owner in waiting else left
        if not readers.isdisjoint(frame.readers[variable]):
            partition.results[variable] = frame.tensors[variable]
    return partition


def _is_never_built(x: Tensor) -> bool:
    """Such as a scan's buffer. The next piece writes its node again, as it does a scan that it differentiates."""
    return isinstance(x, Filled | Joined | Run)
