#pragma once

#include "codegen_templates/cuda/device/threads.h"
#include "codegen_templates/cuda/rounds.h"

// The parts of a scatter's kernels that are the same in every model. `scatter_parts.h` and
// `shared_scatter.h`, in the compiler, have the methods. A target is an element's offset, or -1 for a write
// that goes nowhere.

namespace kn {

// ---- In order: the first `count` threads of a block have a write each. All must reach these ----

struct Writes {
  i64 targets[kBlockThreads];
  i64 terms[kBlockThreads];  ///< Of any dtype, so that a kernel needs only one of these.
};

KN_INLINE Writes& writesOfBlock() {
  __shared__ Writes writes;
  return writes;
}

KN_INLINE bool isAmong(i64 target, int begin, int end) {
  bool found = false;
  for (int i = begin; i < end; ++i) found |= writesOfBlock().targets[i] == target;
  return found;
}

KN_INLINE bool isLastWrite(i64 target, i64 count) {
  const int own = static_cast<int>(threadIndex());
  writesOfBlock().targets[own] = target;
  barrier();
  const bool isLast = target >= 0 && !isAmong(target, own + 1, static_cast<int>(count));
  barrier();
  return isLast;
}

/// The first thread that has a target applies all the terms for it.
template <class T, class Combine>
KN_INLINE void combineInOrder(T* tensor, i64 target, T term, i64 count, Combine combine) {
  const int own = static_cast<int>(threadIndex());
  Writes& writes = writesOfBlock();
  T* const terms = reinterpret_cast<T*>(writes.terms);
  writes.targets[own] = target;
  terms[own] = term;
  barrier();
  if (target >= 0 && !isAmong(target, 0, own)) {
    T total = tensor[target];
    for (int i = own; i < static_cast<int>(count); ++i) {
      if (writes.targets[i] == target) total = combine(total, terms[i]);
    }
    tensor[target] = total;
  }
  barrier();
}

template <class T>
KN_INLINE void addInOrder(T* tensor, i64 target, T term, i64 count) {
  combineInOrder(tensor, target, term, count, [](T a, T b) { return add(a, b); });
}

/// The same for bools.
KN_INLINE void joinInOrder(u8* tensor, i64 target, u8 term, i64 count) {
  combineInOrder(tensor, target, term, count, [](u8 a, u8 b) { return maximum(a, b); });
}

// ---- Private copies: one for each warp, of `size` elements, in shared memory ----

/// Floats start at -0, which changes nothing that it is added to.
template <class Total>
KN_INLINE void clearCopies(Total* copies, i64 size) {
  for (i64 i = threadIndex(); i < kBlockWarps * size; i += kBlockThreads)
    copies[i] = static_cast<Total>(-0.0);
  barrier();
}

/// Each lane owns some elements of its warp's copy, and adds the terms for those in the order of the lanes.
/// Every thread of the warp must reach it.
template <class Total, class T>
KN_INLINE void addToCopy(Total* copies, i64 size, i64 target, T term) {
  Total* const copy = copies + warpIndex() * size;
  for (int lane = 0; lane < kWarpThreads; ++lane) {
    const int place = fromLane(static_cast<int>(target), lane);
    const T value = fromLane(term, lane);
    if (place >= 0 && place % kWarpThreads == laneIndex())
      copy[place] = add(copy[place], static_cast<Total>(value));
  }
}

template <class T, class Total>
KN_INLINE void addTotal(T* element, Total total) {
  *element = static_cast<T>(add(static_cast<Total>(*element), total));
}

/// Sums the block's copies into `partials[size, blocks]`, or into the tensor itself if the block is alone.
template <class Total, class T>
KN_INLINE void mergeCopies(Team team, const Total* copies, i64 size, Total* partials, T* tensor) {
  barrier();
  for (i64 i = threadIndex(); i < size; i += kBlockThreads) {
    Total total = copies[i];
    for (int warp = 1; warp < kBlockWarps; ++warp) total = add(total, copies[warp * size + i]);
    if (team.blocks == 1) {
      addTotal(tensor + i, total);
    } else {
      partials[i * team.blocks + team.block] = total;
    }
  }
}

/// With a warp for each element.
template <class Total, class T>
KN_INLINE void addPartials(Team team, const Total* partials, i64 size, i64 parts, T* tensor) {
  for (i64 i = team.thread() / kWarpThreads; i < size; i += team.threads() / kWarpThreads) {
    auto total = static_cast<Total>(-0.0);
    for (i64 part = laneIndex(); part < parts; part += kWarpThreads)
      total = add(total, partials[i * parts + part]);
    total = reduceSum<kWarpThreads>(total);
    if (laneIndex() == 0) addTotal(tensor + i, total);
  }
}

// ---- Sorted words, in which a run has the writes to one target, in their order ----

KN_INLINE i64 scatterWord(i64 target, i64 place) { return target * (i64{1} << kScatterPlaceBits) + place; }
KN_INLINE i64 targetOf(i64 word) { return word >> kScatterPlaceBits; }
KN_INLINE i64 placeOf(i64 word) { return word & ((i64{1} << kScatterPlaceBits) - 1); }

/// Whether a word is the last write to its target.
KN_INLINE bool endsRun(const i64* words, i64 count, i64 i) {
  return words[i] >= 0 && (i + 1 == count || targetOf(words[i + 1]) != targetOf(words[i]));
}

/// Of `count` words that lie `spacing` apart, with runs cut at each multiple of `piece`: where the run ends
/// that starts at `i`; or `i`, if none does.
KN_INLINE i64 endOfRun(const i64* words, i64 count, i64 spacing, i64 piece, i64 i) {
  const auto targetAt = [&](i64 place) { return targetOf(words[place * spacing]); };
  const i64 target = targetAt(i);
  if (target < 0 || (i % piece != 0 && targetAt(i - 1) == target)) return i;
  // Most runs are short, so the search gallops before it halves.
  i64 low = i + 1, high = minimum(i - i % piece + piece, count);
  while (low < high) {
    const i64 probe = minimum(2 * low - i - 1, (low + high) / 2);
    if (targetAt(probe) == target) {
      low = probe + 1;
    } else {
      high = probe;
    }
  }
  return low;
}

}  // namespace kn
