"""Products and linear algebra, for one matrix each. `Blockwise` is a loop around them, which Kiln batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.tensor.blas import BatchedDot
from pytensor.tensor.linalg import constructors, inverse, products, summary
from pytensor.tensor.linalg.decomposition import cholesky, eigen, lu, svd
from pytensor.tensor.linalg.solvers import general, linear_control, psd, triangular
from pytensor.tensor.math import Dot

from ...graph.shapes import concatenate, pick, reshape, transpose
from ...graph.tensor import Tensor, Unsupported, call, convert, where
from .._table import operator
from .._translator import Translator
from .operands import as_numbers, in_dtype_of


@operator(Dot, BatchedDot)
def product(translator: Translator, node: Any, a: Tensor, b: Tensor) -> Tensor:
    """PyTensor makes a vector a matrix of one row or column. The plain spelling is easier to read."""
    a, b = as_numbers(node.outputs[0], a, b)
    shape = (a @ b).shape
    if a.ndim == b.ndim == 2:
        a = reshape(a, (-1,)) if a.shape[0] == 1 else a
        b = reshape(b, (-1,)) if b.shape[1] == 1 else b
    return convert(reshape(a @ b, shape), node.outputs[0].type.dtype)


def _square(translator: Translator, node: Any, a: Tensor, *others: Tensor) -> list[Tensor]:
    """A matrix and any right-hand sides, named and in the result's dtype."""
    if a.shape[0] != a.shape[1] or not a.size or any(b.shape[0] != a.shape[0] for b in others):
        raise Unsupported("a matrix that is empty or does not fit")
    return [translator.share(x) for x in in_dtype_of(node.outputs[0], a, *others)]


def _flipped(a: Tensor, is_flipped: bool = True) -> Tensor:
    return transpose(a, [1, 0]) if is_flipped else a


def _symmetric(a: Tensor) -> Tensor:
    """The matrix whose lower triangle `a` has."""
    return call("tril", a) + _flipped(call("tril", a, -1))


def _diagonal(a: Tensor) -> Tensor:
    return call("diagonal", a, shape=a.shape[:1])


def _nan_unless(is_sound: Tensor, x: Tensor) -> Tensor:
    """PyTensor gives NaN throughout where LAPACK fails. A product keeps the derivative free of selections."""
    return x * call("where", call("all", is_sound, shape=()), 1.0, float("nan"), dtype=x.dtype)


def _lower_factor(translator: Translator, a: Tensor, is_lower: bool) -> Tensor:
    factor = translator.share(call("cholesky", _flipped(a, not is_lower)), "factor")
    return _nan_unless(_diagonal(factor) > 0, factor)


@operator(cholesky.Cholesky)
def _cholesky(translator: Translator, node: Any, a: Tensor) -> Tensor:
    (a,) = _square(translator, node, a)
    return _flipped(_lower_factor(translator, a, node.op.lower), not node.op.lower)


@operator(psd.CholeskySolve)
def _solve_by_factor(translator: Translator, node: Any, factor: Tensor, b: Tensor) -> Tensor:
    factor, b = _square(translator, node, factor, b)
    return call("cho_solve", _flipped(factor, not node.op.lower), b, shape=b.shape)


@operator(triangular.SolveTriangular)
def _solve_triangular(translator: Translator, node: Any, a: Tensor, b: Tensor) -> Tensor:
    a, b = _square(translator, node, a, b)
    if node.op.unit_diagonal:
        is_diagonal = call("eye", a.shape[0], dtype=a.dtype, shape=a.shape) > 0
        return call(
            "solve_triangular", where(is_diagonal, 1.0, a), b, lower=bool(node.op.lower), shape=b.shape
        )
    x = call("solve_triangular", a, b, lower=bool(node.op.lower), shape=b.shape)
    return _nan_unless(_diagonal(a).differs(0), x)


@operator(general.Solve)
def _solve(translator: Translator, node: Any, a: Tensor, b: Tensor) -> Tensor:
    a, b = _square(translator, node, a, b)
    kind = node.op.assume_a
    if kind == "pos":
        return call("cho_solve", _lower_factor(translator, a, node.op.lower), b, shape=b.shape)
    if kind in ("sym", "her"):
        a = _flipped(a, not node.op.lower)
        a = _symmetric(a)
    if kind == "tridiagonal":
        bands = [call("diagonal", a, offset, shape=()) for offset in (-1, 0, 1)]
        x = call(translator.writer.library("linalg", "solve_tridiagonal"), *bands, b, shape=b.shape)
    else:
        x = call("solve", a, b, shape=b.shape)
    x = translator.share(x)
    return _nan_unless(_stays_finite(b, x), x)


def _stays_finite(given: Tensor, found: Tensor) -> Tensor:
    """Which it does not if a matrix is singular."""
    was_so, is_so = (call("all", call("isfinite", x), dtype="bool", shape=()) for x in (given, found))
    return is_so | ~was_so


@operator(inverse.MatrixInverse)
def _inverse(translator: Translator, node: Any, a: Tensor) -> Tensor:
    (a,) = _square(translator, node, a)
    x = translator.share(call("inv", a))
    translator.check(_stays_finite(a, x), np.linalg.LinAlgError("Singular matrix"))
    return x


@operator(products.Expm)
def _exponential(translator: Translator, node: Any, a: Tensor) -> Tensor:
    return call("expm", *_square(translator, node, a))


@operator(products.Sqrtm)
def _square_root(translator: Translator, node: Any, a: Tensor) -> Tensor:
    return call(translator.writer.library("linalg", "sqrtm"), *_square(translator, node, a))


@operator(inverse.MatrixPinv)
def _pseudoinverse(translator: Translator, node: Any, a: Tensor) -> Tensor:
    (a,) = in_dtype_of(node.outputs[0], a)
    if node.op.hermitian:
        a = _symmetric(a)
    return call(translator.writer.library("linalg", "pinv"), a, shape=a.shape[::-1])


@operator(summary.Det)
def _determinant(translator: Translator, node: Any, a: Tensor) -> Tensor:
    return call("det", *_square(translator, node, a), shape=())


@operator(summary.SLogDet)
def _log_determinant(translator: Translator, node: Any, a: Tensor) -> list[Tensor]:
    (a,) = _square(translator, node, a)
    return translator.writer.unpack(call("slogdet", a), [(a.dtype, ())] * 2)


def _refuse_shown_signs(translator: Translator, vectors: Sequence[Any]) -> None:
    """Kiln signs eigenvectors by its own rule. A function that returns them as they are gives LAPACK's."""
    if translator.can_perform and any(map(translator.frame.shows, vectors)):
        raise Unsupported("its vectors, with the signs that LAPACK gives them")


@operator(eigen.Eigh, eigen.Eigvalsh)
def _eigen(translator: Translator, node: Any, *inputs: Tensor) -> list[Tensor]:
    _refuse_shown_signs(translator, node.outputs[1:])
    a, *metric = (_flipped(x, not node.op.lower) for x in _square(translator, node, *inputs))
    if metric:  # a v = w b v becomes a plain problem in the coordinates of b's factor.
        factor = translator.share(call("cholesky", metric[0]), "factor")
        translator.check(_diagonal(factor) > 0, np.linalg.LinAlgError("b is not positive definite"))
        whole = _symmetric(a)
        a = call("solve_triangular", factor, _flipped(call("solve_triangular", factor, whole)))
    values, vectors = translator.writer.unpack(call("eigh", a), [(a.dtype, a.shape[:1]), (a.dtype, a.shape)])
    if metric:
        vectors = call("solve_triangular", _flipped(factor), vectors, lower=False)
    return [values, vectors][: len(node.outputs)]


@operator(svd.SVD)
def _svd(translator: Translator, node: Any, a: Tensor) -> list[Tensor]:
    (a,), (rows, columns), rank = in_dtype_of(node.outputs[0], a), a.shape, min(a.shape)
    if not rank or (node.op.compute_uv and node.op.full_matrices and rows != columns):
        raise Unsupported("the full matrices of an oblong one")
    _refuse_shown_signs(translator, node.outputs[::2] if node.op.compute_uv else [])
    shapes = [(rows, rank), (rank,), (rank, columns)]
    factors = translator.writer.unpack(call("svd", a), [(a.dtype, shape) for shape in shapes])
    return factors if node.op.compute_uv else factors[1:2]


@operator(lu.LUFactor)
def _lu_factor(translator: Translator, node: Any, a: Tensor) -> list[Tensor]:
    (a,) = _square(translator, node, a)
    found = call(translator.writer.library("linalg", "lu_factor"), a)
    factors, pivots = translator.writer.unpack(found, [(a.dtype, a.shape), ("i32", a.shape[:1])])
    return [_nan_unless(_diagonal(factors).differs(0), factors), pivots]


@operator(lu.PivotToPermutations)
def _permutation(translator: Translator, node: Any, pivots: Tensor) -> Tensor:
    writer, places = translator.writer, call("arange", pivots.size, dtype="i64", shape=pivots.shape)
    order = writer.assign(places, "order")
    with writer.loop(pivots.size, [places, pivots]) as (place, pivot):
        here, there = pick(order, place), pick(order, pivot)
        held = writer.assign(here)
        writer.reassign([here], [there])
        writer.reassign([there], [held])
    return order if node.op.inverse else call("argsort", order)


@operator(linear_control.SolveSylvester)
def _sylvester(translator: Translator, node: Any, *inputs: Tensor) -> Tensor:
    a, b, q = in_dtype_of(node.outputs[0], *inputs)
    if (a.shape, b.shape) != ((q.shape[0],) * 2, (q.shape[1],) * 2):
        raise Unsupported("matrices that do not fit")
    return call(translator.writer.library("linalg", "solve_sylvester"), a, b, q, shape=q.shape)


@operator(constructors.BlockDiagonal)
def _block_diagonal(translator: Translator, node: Any, *inputs: Tensor) -> Tensor:
    width, before, rows = sum(x.shape[1] for x in inputs), 0, []
    for block in in_dtype_of(node.outputs[0], *inputs):
        margins = [[0, 0], [before, width - before - block.shape[1]]]
        rows.append(call("pad", block, margins, shape=(block.shape[0], width)))
        before += block.shape[1]
    return concatenate(rows)
