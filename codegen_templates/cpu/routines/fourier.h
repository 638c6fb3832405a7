#pragma once

#include "codegen_templates/common/fourier_plan.h"
#include "codegen_templates/cpu/thread_pool.h"

// Unscaled Fourier transforms along the middle axis of [outer, n, inner], for n >= 1. Each reads a table that
// `twiddles` has made for its n, and takes the scratch that `fourier::workspaceFor` says. One translation
// unit includes fourier_impl.h and says `KN_INSTANTIATE_FOURIER(T);`.

namespace kn {
inline namespace KN_TARGET {

/// Writes `fourier::tableElements`, with the scratch for one line.
template <class T>
KN_SHARED void twiddles(Team team, i64 n, bool isReal, T* table, void* scratch);

template <class T>
KN_SHARED void fft(Team team, i64 outer, i64 n, i64 inner, const T* re, const T* im, const T* table, T* toRe,
                   T* toIm, void* scratch);

/// The first n / 2 + 1 bins.
template <class T>
KN_SHARED void rfft(Team team, i64 outer, i64 n, i64 inner, const T* x, const T* table, T* re, T* im,
                    void* scratch);

/// The transpose of `rfft`.
template <class T>
KN_SHARED void rfftAdjoint(Team team, i64 outer, i64 n, i64 inner, const T* re, const T* im, const T* table,
                           T* x, void* scratch);

}  // namespace KN_TARGET
}  // namespace kn
