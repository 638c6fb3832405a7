"""Checks, branches, inner graphs, and loops over a batch."""

import math
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.conditional.op import IfElse, LazyIfElse
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.math import Dot

from ...graph.shapes import broadcast, reshape
from ...graph.tensor import Constant, Tensor, Unsupported, cast, have_same_bits
from .._table import operator
from .._translator import Dynamic, Translator
from .linalg import product
from .operands import refuse_unmarked_broadcasts


@operator(CheckAndRaise, folds=False)
def _check(translator: Translator, node: Any, x: Tensor, *conditions: Tensor) -> Tensor:
    for condition in conditions:
        if not isinstance(condition, Constant):
            translator.check(cast(condition, "bool"), node.op.exc_type(node.op.msg))
        elif not condition.value.all():
            raise Unsupported(f"a check that always fails: {node.op.msg}")
    return x


@operator(OpFromGraph, folds=False)
def _inline(translator: Translator, node: Any, *inputs: Tensor) -> list[Tensor]:
    return translator.graph(node.op.fgraph, inputs)


@operator(IfElse, LazyIfElse, folds=False)
def _branch(translator: Translator, node: Any, condition: Tensor, *inputs: Tensor) -> list[Tensor]:
    op, writer = node.op, translator.writer
    inputs = tuple(map(translator.share, inputs))

    def arm(is_true: bool) -> list[Tensor]:
        if isinstance(op, LazyIfElse):
            return translator.graph((op.true_branch if is_true else op.false_branch).fgraph, inputs)
        return list(inputs[: op.n_outs] if is_true else inputs[op.n_outs :])

    if not isinstance(condition, Constant):
        try:
            with writer.attempt():
                with writer.block(f"if {cast(condition, 'bool').text}"):
                    chosen = arm(True)
                    results = [writer.assign(x) for x in chosen]
                with writer.block("else"):
                    others = arm(False)
                    if [x.type for x in others] != [x.type for x in results]:
                        raise Dynamic("branches of different shapes")
                    writer.reassign(results, others)
                return [x if _are_equal(x, y) else result for x, y, result in zip(chosen, others, results)]
        except Unsupported:
            pass  # The arm at fault may be one that this call does not take.
    return arm(translator.fact(bool, condition, spelled=cast(condition, "bool")))


def _are_equal(x: Tensor, y: Tensor) -> bool:
    """As the sizes that PyTensor infers for both arms are."""
    return isinstance(x, Constant) and isinstance(y, Constant) and have_same_bits(x.value, y.value)


@operator(Blockwise)
def _batch(translator: Translator, node: Any, *inputs: Tensor) -> list[Tensor]:
    rank = node.op.batch_ndim(node)
    batches = [x.shape[:rank] for x in inputs]
    batch = np.broadcast_shapes(*batches)
    refuse_unmarked_broadcasts(node.inputs, batches, batch)
    if isinstance(node.op.core_op, Dot):
        return [product(translator, node, *inputs)]

    core, count = node.op._create_dummy_core_node(node.inputs), math.prod(batch)
    is_batched = [math.prod(own) != 1 for own in batches]
    operands = [
        reshape(broadcast(x, batch + x.shape[rank:]), (count, *x.shape[rank:]))
        if varies
        else translator.share(reshape(x, x.shape[rank:]))
        for x, varies in zip(inputs, is_batched)
    ]
    if count == 1:
        found = translator.apply(core, operands)
        return [reshape(x, batch + x.shape) for x in found]
    with translator.writer.loop(count, [x for x, varies in zip(operands, is_batched) if varies]) as rows:
        remaining = iter(rows)
        found = translator.apply(
            core, [next(remaining) if varies else x for x, varies in zip(operands, is_batched)]
        )
        stacks = [translator.writer.collect(x, count) for x in found]
    return [reshape(x, batch + x.shape[1:]) for x in stacks]
