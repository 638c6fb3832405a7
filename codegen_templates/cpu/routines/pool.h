#pragma once

#include "codegen_templates/common/window_geometry.h"
#include "codegen_templates/cpu/thread_pool.h"

// One translation unit includes pool_impl.h and says `KN_INSTANTIATE_POOL(T);`.

namespace kn {
inline namespace KN_TARGET {

/// For each window of each input channel, the flat place in that channel of its first maximum. NaN wins, and
/// padding never does: a window that holds nothing else gives -1.
template <class T>
KN_SHARED void windowArgmax(Team team, const WindowGeometry& geometry, const T* x, i64* places);

/// The elements at those places, of floats. Along the width the stride is 1 or 2.
template <class T>
KN_SHARED void windowMax(Team team, const WindowGeometry& geometry, const T* x, T* y);

}  // namespace KN_TARGET
}  // namespace kn
