"""Products with a sparse matrix that is a constant, as the neighbours of a spatial model are."""

from typing import Any

import numpy as np

from ...graph.shapes import pick, reshape, transpose
from ...graph.tensor import Constant, Tensor, Unsupported, cast
from .._table import operator
from .._translator import Translator, holder_for, is_dense


@operator("pytensor.sparse.math.Dot", "pytensor.sparse.math.StructuredDot")
def _sparse_product(translator: Translator, node: Any, a: Tensor, b: Tensor) -> Tensor:
    is_left = not is_dense(node.inputs[0])
    matrix, x = (a, b) if is_left else (b, transpose(a, range(a.ndim)[::-1]))
    writer, dtype = translator.writer, holder_for(node.outputs[0]) or ""
    if not isinstance(matrix, Constant) or not x.dtype or not dtype.startswith("f"):
        raise Unsupported(str(node.op))
    entries = (matrix.value if is_left else matrix.value.T).tocoo()
    if entries.shape[1] != x.shape[0]:
        raise Unsupported("the shapes of a product differ")
    rows, columns = (writer.constant(places.astype(np.int64)) for places in (entries.row, entries.col))
    weights = reshape(cast(writer.constant(entries.data), dtype), (-1, 1)[: x.ndim])
    y = writer.assign(writer.zeros(dtype, (entries.shape[0], *x.shape[1:])))
    writer.say(f"{y.text}[{rows.text}] += {(weights * pick(cast(x, dtype), columns)).text}", y)
    return y if is_left else transpose(y, range(y.ndim)[::-1])
