#pragma once

#include "codegen_templates/cpu/vector.h"

// Reading a vector of columns from the rows of an image, where some of them may be padding.

namespace kn {

/// Prefetches a cache line for writing, which takes it from any other core that has it.
KN_INLINE void claim(const void* p) {
#if defined(__AVX2__)
  asm volatile("prefetchw (%0)"
               :
               : "r"(p));  // No level promises it, but it is harmless on all that have AVX2.
#else
  __builtin_prefetch(p, 1);
#endif
}

/// Neighbouring columns from `first` on, of rows that have `width`.
template <class T>
class ColumnSpan {
 public:
  using V = Vec<T, kLanes<T>>;

  [[gnu::always_inline]] ColumnSpan(i64 first, i64 width) : first_(first), width_(width) {
    if constexpr (masked::kLoads<T>) mask_ = masked::maskOf<V>(width - first) & ~masked::maskOf<V>(-first);
  }

  [[gnu::always_inline]] V read(const T* row, T padding) const {
    if constexpr (masked::kLoads<T>) {
      const V inside = masked::load(row + first_, V(padding), mask_);
      if constexpr (!masked::kStores) return mask_ ? inside : V(padding);  // AVX2 can only leave zeros.
      return inside;
    } else {
      if (first_ >= 0 && first_ + kLanes<T> <= width_) return load<kLanes<T>>(row + first_);
      V lanes = V(padding);
      KN_UNROLLED
      for (int i = 0; i < kLanes<T>; ++i)
        if (first_ + i >= 0 && first_ + i < width_) lanes[i] = row[first_ + i];
      return lanes;
    }
  }

 private:
  i64 first_;
  i64 width_;
  decltype(masked::maskOf<V>(i64{})) mask_ = {};
};

/// Columns that lie one or two apart.
template <class T, int kStride>
class WindowColumns {
 public:
  using V = Vec<T, kLanes<T>>;

  [[gnu::always_inline]] WindowColumns(i64 first, i64 width)
      : low_(first, width), high_(first + kLanes<T>, width) {}

  /// With a stride of 2, a `kPhase` of 1 gives the columns between them.
  template <int kPhase = 0>
  [[gnu::always_inline]] V read(const T* row, T padding = 0) const {
    if constexpr (kStride == 1) return low_.read(row, padding);
    return pick<kLanes<T>, kPhase, kStride>(low_.read(row, padding), high_.read(row, padding));
  }

 private:
  ColumnSpan<T> low_;
  ColumnSpan<T> high_;
};

}  // namespace kn
