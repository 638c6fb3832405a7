#pragma once

#include "codegen_templates/cpu/thread_pool.h"

// Batches of lower bands [width, n], whose element (d, j) is (j + d, j) of a matrix. The corner past the last
// row is never read, and is zero in results. Scratch is `bandedScratchBytes`. One translation unit includes
// banded_impl.h and says `KN_INSTANTIATE_BANDED(T);`.

namespace kn {
inline namespace KN_TARGET {

/// A matrix that is not positive definite gives NaN.
template <class T>
KN_SHARED void choleskyBanded(Team team, i64 batch, i64 width, i64 n, const T* a, T* factor, void* scratch);

/// The x for which factor x^T + x factor^T is b within the band.
template <class T>
KN_SHARED void bandedTangent(Team team, i64 batch, i64 width, i64 n, const T* factor, const T* b, T* x,
                             void* scratch);

/// The transpose of `bandedTangent`, as a linear function of b.
template <class T>
KN_SHARED void bandedAdjoint(Team team, i64 batch, i64 width, i64 n, const T* factor, const T* c, T* z,
                             void* scratch);

/// Solves factor x = b for b[n, k], or unless `lower` the transposed system.
template <class T>
KN_SHARED void solveBanded(Team team, i64 batch, i64 width, i64 n, i64 k, bool lower, const T* factor,
                           const T* b, T* x);

}  // namespace KN_TARGET
}  // namespace kn
