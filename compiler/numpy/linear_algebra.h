#pragma once

#include "compiler/numpy/builder.h"

/// All but `outer` are batched over leading axes, which broadcast.
namespace kiln::numpy {

Array matmul(Builder& b, const Array& x, const Array& y);
Array outer(Builder& b, const Array& x, const Array& y);

/// For a `KN_FACTORIZATION` of ops.def.
Arrays factorize(Builder& b, ir::Op op, const Array& a);
Array solve(Builder& b, const Array& a, const Array& right);
Array solveTriangular(Builder& b, const Array& a, const Array& right, ir::Triangle triangle);
Array inverse(Builder& b, const Array& a);
Array determinant(Builder& b, const Array& a);
Array logDeterminant(Builder& b, const Array& a);

}  // namespace kiln::numpy
