#include "compiler/numpy/linear_algebra.h"

#include "compiler/ir/signature.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/reductions.h"
#include "compiler/numpy/shaping.h"

namespace kiln::numpy {
namespace {

Shape batchOf(const Array& x) { return {x.shape().begin(), x.shape().end() - 2}; }
const Size& rowsOf(const Array& x) { return x.shape()[x.rank() - 2]; }
const Size& columnsOf(const Array& x) { return x.shape().back(); }

Shape matrices(Shape batch, const Size& rows, const Size& columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

/// Applies a primitive to matrices whose inner sizes agree, once their batches are equal.
Array applyBatched(Builder& b, Op op, const Array& x, const Array& y, const Size& inner,
                   ir::Attribute attribute = {}) {
  const Shape batch = broadcastShapes(b, batchOf(x), batchOf(y));
  ir::Value* left = broadcastTo(b, x, matrices(batch, rowsOf(x), inner)).value();
  ir::Value* right = broadcastTo(b, y, matrices(batch, inner, columnsOf(y))).value();
  // A product of bytes is an i32 in the IR.
  return Array(b.cast(b.add(op, {left, right}, std::move(attribute)), left->dtype()), x.weak());
}

Array multiplyMatrices(Builder& b, const Array& x, const Array& y, const Size& inner) {
  if (x.rank() == 2 || y.rank() > 2) return applyBatched(b, Op::Matmul, x, y, inner);
  // One tall product is faster than a batch of them, and so is its derivative by the shared matrix.
  const Shape rows(x.shape().begin(), x.shape().end() - 1);
  const Array tall = reshape(b, x, {elementCount(rows), columnsOf(x)});
  return reshape(b, applyBatched(b, Op::Matmul, tall, y, inner),
                 matrices(batchOf(x), rowsOf(x), columnsOf(y)));
}

Array squareMatrices(Builder& b, const Array& a) {
  requireMatrix(b, a);
  const std::optional<Size> n = commonSize(b, rowsOf(a), columnsOf(a));
  if (!n) throw b.error("{} is not square: {}", a.str(), describeMismatch(rowsOf(a), columnsOf(a)));
  return fit(b, a, matrices(batchOf(a), *n, *n));
}

Array applyToSquare(Builder& b, Op op, const Array& a) {
  const Array real = asFloat(b, squareMatrices(b, a));
  return Array(b.add(op, {real.value()}), real.weak());
}

/// Gives `solver` both sides of a system as float matrices, and the number of equations.
template <class Solver>
Array solveSystem(Builder& b, const Array& a, const Size& equations, const Array& right, Solver solver) {
  if (right.rank() == 0)
    throw b.error("the right side of a system is a vector or a matrix, not {}", right.str());
  const Array columns = right.rank() == 1 ? keepDims(b, right, {1}) : right;
  const std::optional<Size> n = commonSize(b, equations, rowsOf(columns));
  if (!n)
    throw b
        .error("{} cannot be solved for {}: {}", a.str(), right.str(),
               describeMismatch(equations, rowsOf(columns)))
        .note({},
              "the right side is a vector only when it has rank 1; for a batch of vectors, write `b[..., "
              "None]`");
  const Kind kind = floatKind(promote(b, a.kind(), right.kind()));
  const Array matrix = cast(b, a, kind);
  const Array solved = solver(matrix, cast(b, columns, kind), *n);
  return right.rank() == 1 ? squeeze(b, solved, {solved.rank() - 1}) : solved;
}

Array solveWith(Builder& b, Op op, const Array& a, const Array& right, const ir::Attribute& attribute) {
  const Array square = squareMatrices(b, a);
  return solveSystem(b, square, rowsOf(square), right, [&](const Array& x, const Array& y, const Size& n) {
    return applyBatched(b, op, fit(b, x, matrices(batchOf(x), n, n)), y, n, attribute);
  });
}

}  // namespace

Array matmul(Builder& b, const Array& x, const Array& y) {
  if (x.rank() == 0 || y.rank() == 0)
    throw b.error("`@` takes vectors or matrices, not {} and {}; to scale, write `*`", x.str(), y.str());
  const Size &left = columnsOf(x), &right = y.rank() == 1 ? columnsOf(y) : rowsOf(y);
  const std::optional<Size> inner = commonSize(b, left, right);
  if (!inner)
    throw b.error("the inner sizes of {} @ {} differ: {}", x.str(), y.str(), describeMismatch(left, right));

  const Kind kind = promote(b, x.kind(), y.kind()), working = kind == kBool ? kIndex : workingKind(kind);
  const Array first = cast(b, x, working), second = cast(b, y, working);
  const Array product = multiplyMatrices(b, x.rank() == 1 ? keepDims(b, first, {0}) : first,
                                         y.rank() == 1 ? keepDims(b, second, {1}) : second, *inner);
  Axes added;
  if (x.rank() == 1) added.push_back(product.rank() - 2);
  if (y.rank() == 1) added.push_back(product.rank() - 1);
  return cast(b, squeeze(b, product, added), kind);
}

Array outer(Builder& b, const Array& x, const Array& y) {
  return multiply(b, reshape(b, x, {elementCount(x.shape()), 1}), reshape(b, y, {elementCount(y.shape())}));
}

Array kron(Builder& b, const Array& x, const Array& y) {
  // Each axis of the result is one of x followed by one of y, and the lower rank gains leading axes.
  Shape ofX, ofY, merged;
  for (int back = std::max(x.rank(), y.rank()); back > 0; --back) {
    const Size blocks = back <= x.rank() ? x.shape().end()[-back] : 1;
    const Size block = back <= y.rank() ? y.shape().end()[-back] : 1;
    ofX.insert(ofX.end(), {blocks, 1});
    ofY.insert(ofY.end(), {1, block});
    merged.push_back(blocks * block);
  }
  if (merged.empty()) return multiply(b, x, y);
  const Array first = reshape(b, x, ofX);
  return reshape(b, multiply(b, first, reshape(b, y, ofY)), merged);
}

Arrays factorize(Builder& b, Op op, const Array& a) {
  requireMatrix(b, a);
  const std::string_view axes = ir::Signature::of(op).operands.front();
  const Array real = asFloat(b, axes[0] == axes[1] ? squareMatrices(b, a) : a);
  Arrays factors;
  for (ir::Value* factor : b.addNode(op, {b.emit(real)})->results) factors.emplace_back(factor, real.weak());
  return factors;
}

Array determinant(Builder& b, const Array& a) { return applyToSquare(b, Op::Det, a); }
Array logDeterminant(Builder& b, const Array& a) { return applyToSquare(b, Op::LogDet, a); }
Array determinantSign(Builder& b, const Array& a) { return applyToSquare(b, Op::DetSign, a); }
Array matrixExponential(Builder& b, const Array& a) { return applyToSquare(b, Op::Expm, a); }
Array solve(Builder& b, const Array& a, const Array& right) { return solveWith(b, Op::Solve, a, right, {}); }

Array solveTriangular(Builder& b, const Array& a, const Array& right, ir::Triangle triangle) {
  return solveWith(b, Op::SolveTriangular, a, right, triangle);
}

Array inverse(Builder& b, const Array& a) {
  requireMatrix(b, a);
  return solve(b, a, eye(b, rowsOf(a), floatKind(a.kind())));
}

Array choleskySolve(Builder& b, const Array& factor, const Array& right) {
  const Array square = squareMatrices(b, factor);
  return solveSystem(b, square, rowsOf(square), right, [&](const Array& lower, const Array& y, const Size&) {
    const Array half = solveTriangular(b, lower, y, ir::Triangle::Lower);
    return solveTriangular(b, transposeMatrices(b, lower), half, ir::Triangle::Upper);
  });
}

Array leastSquares(Builder& b, const Array& a, const Array& right) {
  requireMatrix(b, a);
  const Size m = rowsOf(a), n = columnsOf(a);
  b.require(m - n, "`lstsq` needs at least as many rows as columns, but its matrix has {} and {}", {m, n});
  return solveSystem(b, a, m, right, [&](const Array& x, const Array& y, const Size&) {
    const Arrays factors = factorize(b, Op::Qr, x);
    const Array q = fit(b, factors[0], matrices(batchOf(x), m, n));
    const Array r = fit(b, factors[1], matrices(batchOf(x), n, n));
    return solveTriangular(b, r, matmul(b, transposeMatrices(b, q), y), ir::Triangle::Upper);
  });
}

Array choleskyBanded(Builder& b, const Array& band) { return factorize(b, Op::CholeskyBanded, band).front(); }

Array choleskySolveBanded(Builder& b, const Array& factor, const Array& right) {
  requireMatrix(b, factor);
  return solveSystem(b, factor, columnsOf(factor), right,
                     [&](const Array& band, const Array& y, const Size& n) {
                       const Array half = applyBatched(b, Op::SolveBanded, band, y, n, ir::Triangle::Lower);
                       return applyBatched(b, Op::SolveBanded, band, half, n, ir::Triangle::Upper);
                     });
}

}  // namespace kiln::numpy
