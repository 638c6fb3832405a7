#pragma once

#include "codegen_templates/common/ranking.h"
#include "codegen_templates/common/scratch_sizes.h"
#include "codegen_templates/cpu/thread_pool.h"

// One translation unit includes sort_impl.h and says `KN_INSTANTIATE_SORT(T);`. Each routine works on the
// rows of x[rows, n], and takes the scratch that scratch_sizes.h names after it.

namespace kn {
inline namespace KN_TARGET {

/// The stable ascending order, with NaN last.
template <class T>
KN_SHARED void argsort(Team team, i64 rows, i64 n, const T* x, i64* order, void* scratch);

/// The elements in that order, bit for bit.
template <class T>
KN_SHARED void sort(Team team, i64 rows, i64 n, const T* x, T* sorted, void* scratch);

/// The places of the first k elements in a ranking.
template <class T>
KN_SHARED void argTopK(Team team, i64 rows, i64 n, i64 k, Ranking ranking, const T* x, i64* places,
                       void* scratch);

}  // namespace KN_TARGET
}  // namespace kn
