#pragma once

#include "codegen_templates/common/scratch_sizes.h"
#include "codegen_templates/cpu/thread_pool.h"

// One translation unit includes sort_impl.h and says `KN_INSTANTIATE_SORT(T);`.

namespace kn {
inline namespace KN_TARGET {

/// The stable ascending order of each row of x[rows, n], with NaN last. Takes `argsortScratchBytes` of
/// scratch.
template <class T>
KN_SHARED void argsort(Team team, i64 rows, i64 n, const T* x, i64* order, void* scratch);

/// The first k of each row's stable descending order, with NaN first, in O(n log k). Takes
/// `argTopKScratchBytes` of scratch.
template <class T>
KN_SHARED void argTopK(Team team, i64 rows, i64 n, i64 k, const T* x, i64* places, void* scratch);

}  // namespace KN_TARGET
}  // namespace kn
