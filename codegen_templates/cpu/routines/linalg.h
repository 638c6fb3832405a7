#pragma once

#include "codegen_templates/cpu/routines/matmul.h"

// Batches of dense matrices of order n. A bad matrix gives NaN or infinity. Each routine takes
// `linalgScratchBytes` of scratch, and may write its result over its dense operand. One translation unit
// includes linalg_impl.h and says `KN_INSTANTIATE_LINALG(T);`. It needs the matrix products of T too.

namespace kn {
inline namespace KN_TARGET {

/// Reads the lower triangle, and writes zeros above the diagonal.
template <class T>
KN_SHARED void cholesky(Team team, i64 batch, i64 n, const T* a, T* factor, void* scratch);

/// The symmetric z for which z `factor` has the lower triangle of `c`. It reads only lower triangles, and may
/// write over `c`.
template <class T>
KN_SHARED void choleskyAdjoint(Team team, i64 batch, i64 n, const T* factor, const T* c, T* z, void* scratch);

/// Solves a x = b, for b[n, k]. It reads one triangle of `a`, whose matrices are `batchStride` elements
/// apart.
template <class T>
KN_SHARED void solveTriangular(Team team, i64 batch, i64 n, i64 k, Matrix<const T> a, i64 batchStride,
                               bool lower, const T* b, T* x, void* scratch);

/// a[rows] = L U, by partial pivoting. `factors` holds U, and L without its unit diagonal; `sign` is the
/// permutation's.
template <class T>
KN_SHARED void lu(Team team, i64 batch, i64 n, const T* a, T* factors, i64* rows, T* sign, void* scratch);

}  // namespace KN_TARGET
}  // namespace kn
