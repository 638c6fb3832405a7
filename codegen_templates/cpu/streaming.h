#pragma once

#include "codegen_templates/cpu/vector.h"

// Writing large results past the caches.

namespace kn {

/// A plain store first reads its cache line, and the processor cannot foresee those of a block's many rows.
template <class T, int N>
KN_INLINE void storeOrStream(T* p, Vec<T, N> v, bool streams) {
  if (sizeof v >= 32 && streams && reinterpret_cast<u64>(p) % sizeof v == 0) {
    __builtin_nontemporal_store(v, reinterpret_cast<Vec<T, N>*>(p));
  } else {
    store(p, v);
  }
}

/// Orders streamed stores before those that follow.
KN_INLINE void finishStreams(bool streams) {
  if (streams) __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

}  // namespace kn
