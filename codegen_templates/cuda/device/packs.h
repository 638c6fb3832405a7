#pragma once

#include "codegen_templates/cuda/kernel_frame.h"

// Moves the first `count` of a thread's neighbouring elements: in wide accesses if they are whole and
// aligned.

namespace kn {

template <class T>
struct alignas(kPackLanes * sizeof(T) < 16 ? kPackLanes * sizeof(T) : 16) Pack {
  T lanes[kPackLanes];
};

template <class T>
KN_INLINE bool isWholePack(const T* memory, i64 count) {
  return count >= kPackLanes && reinterpret_cast<u64>(memory) % alignof(Pack<T>) == 0;
}

template <class T>
KN_INLINE void loadPack(T* lanes, const T* memory, i64 count) {
  Pack<T> pack{};
  if (isWholePack(memory, count)) {
    pack = *reinterpret_cast<const Pack<T>*>(memory);
  } else {
    KN_UNROLLED
    for (int lane = 0; lane < kPackLanes; ++lane) {
      if (lane < count) pack.lanes[lane] = memory[lane];
    }
  }
  KN_UNROLLED
  for (int lane = 0; lane < kPackLanes; ++lane) lanes[lane] = pack.lanes[lane];
}

template <class T>
KN_INLINE void storePack(const T* lanes, T* memory, i64 count) {
  if (isWholePack(memory, count)) {
    *reinterpret_cast<Pack<T>*>(memory) = {{lanes[0], lanes[1], lanes[2], lanes[3]}};
    return;
  }
  KN_UNROLLED
  for (int lane = 0; lane < kPackLanes; ++lane) {
    if (lane < count) memory[lane] = lanes[lane];
  }
}

}  // namespace kn
