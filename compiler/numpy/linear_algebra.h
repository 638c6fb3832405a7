#pragma once

#include "compiler/numpy/builder.h"

/// All but `outer` and `kron` are batched over leading axes, which broadcast.
namespace kiln::numpy {

Array matmul(Builder& b, const Array& x, const Array& y);
Array outer(Builder& b, const Array& x, const Array& y);
Array kron(Builder& b, const Array& x, const Array& y);

/// For a `KN_FACTORIZATION` of ops.def.
Arrays factorize(Builder& b, ir::Op op, const Array& a);
Array solve(Builder& b, const Array& a, const Array& right);
Array solveTriangular(Builder& b, const Array& a, const Array& right, ir::Triangle triangle);
Array inverse(Builder& b, const Array& a);
Array determinant(Builder& b, const Array& a);
Array logDeterminant(Builder& b, const Array& a);
Array determinantSign(Builder& b, const Array& a);
Array matrixExponential(Builder& b, const Array& a);
/// Solves a system, given its lower Cholesky factor.
Array choleskySolve(Builder& b, const Array& factor, const Array& right);
/// For `a` of full column rank.
Array leastSquares(Builder& b, const Array& a, const Array& right);

/// These take lower bands, in which `band[d, j]` is element (j + d, j).
Array choleskyBanded(Builder& b, const Array& band);
Array choleskySolveBanded(Builder& b, const Array& factor, const Array& right);

}  // namespace kiln::numpy
