#pragma once

#include "codegen_templates/cpu/thread_pool.h"

// The factorizations of batches of dense matrices into orthogonal factors. Each is thin, with k = min(m, n),
// and takes `orthogonalScratchBytes` of scratch. A matrix that is not finite gives NaN throughout. One
// translation unit includes orthogonal_impl.h and says `KN_INSTANTIATE_ORTHOGONAL(T);`. It needs the matrix
// products of T too.

namespace kn {
inline namespace KN_TARGET {

/// a[m, n] = q[m, k] r[k, n]. No element of r's diagonal is negative.
template <class T>
KN_SHARED void qr(Team team, i64 batch, i64 m, i64 n, const T* a, T* q, T* r, void* scratch);

/// a[n, n] = v diag(w) v^T, from the lower triangle. w ascends, and the columns of v are oriented.
template <class T>
KN_SHARED void eigh(Team team, i64 batch, i64 n, const T* a, T* w, T* v, void* scratch);

/// a[m, n] = u[m, k] diag(s) vt[k, n]. s descends, and the rows of vt are oriented.
template <class T>
KN_SHARED void svd(Team team, i64 batch, i64 m, i64 n, const T* a, T* u, T* s, T* vt, void* scratch);

}  // namespace KN_TARGET
}  // namespace kn
