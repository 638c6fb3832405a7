#pragma once

#include "codegen_templates/library/call.h"

// A call as one of its workers sees it.

namespace kn {

struct Script;

struct Frame {
  Call& call;
  Team team;
  u8* workspace;            ///< Inside a parallel tile, this worker's copy of the tile's arena.
  kiln_kernel_time* times;  ///< Null unless this is the calling thread of an instance that is being profiled.
  Script* script = nullptr;  ///< The innermost that is running.

  [[gnu::always_inline]] explicit Frame(Call& call)
      : call(call), team(call.team), workspace(call.workspace), times(call.kernelTimes) {}

  template <class T>
  [[gnu::always_inline]] const T* argument(int index) const {
    return static_cast<const T*>(call.arguments[index]);
  }
  template <class T>
  [[gnu::always_inline]] T* result(int index) const {
    return static_cast<T*>(call.results[index]);
  }
  template <class T>
  [[gnu::always_inline]] T* state(int index) const {
    return static_cast<T*>(call.state[index]);
  }
  template <class T>
  [[gnu::always_inline]] T* buffer(int index) const {
    return reinterpret_cast<T*>(workspace + call.offsets[index]);
  }
};

/// The model's large constants.
extern "C" KN_SHARED const u8 kiln_tables[];

template <class T>
KN_INLINE const T* tableAt(i64 offset) {
  return reinterpret_cast<const T*>(kiln_tables + offset);
}

KN_INLINE i64 symbol(const Frame& frame, int index) { return frame.call.symbols[index]; }
KN_INLINE Team team(const Frame& frame) { return frame.team; }
KN_INLINE bool failed(const Frame& frame) { return frame.call.failed(); }
KN_INLINE void countSteps(const Frame& frame, int loop, i64 steps) { frame.call.countSteps(loop, steps); }

KN_INLINE void fail(const Frame& frame, int site, i64 a = 0, i64 b = 0, i64 c = 0) {
  frame.call.fail(site, a, b, c);
}

/// Polls once in each `period` positions of a loop, which is a power of two. Returns whether to leave the
/// call.
KN_INLINE bool pollAt(const Frame& frame, i64 position, i64 period, i64 step = 1) {
  return __builtin_expect(((position + step) & (period - 1)) < step, 0) && frame.call.poll();
}

/// Polls if a kernel had at least `least` operations or bytes to get through.
KN_INLINE bool pollAfter(const Frame& frame, u64 flops, u64 bytes, u64 least) {
  return __builtin_expect((flops | bytes) >= least, 0) && frame.call.poll();
}

/// Calls `f(frame, tile)` for each tile, with the frame of the worker that takes it. `workersPerTile` is 1
/// unless there is only one tile.
template <class F>
KN_INLINE void forEachTile(const Frame& outer, i64 tiles, i64 workersPerTile, u8* copies, int arena,
                           const F& f) {
  parallelFor(outer.team, tiles, [&](i64 tile, int worker) {
    if (failed(outer)) return;
    Frame frame = outer;
    if (workersPerTile == 1) frame.team = alone(outer.team);
    if (worker != 0) frame.times = nullptr;
    frame.workspace = copies + worker * outer.call.arenaBytes[arena];
    f(frame, tile);
  });
}

}  // namespace kn

/// A kernel that runs on the host. Inlining these into each other would only lengthen the build.
#define KN_KERNEL [[gnu::noinline]] KN_SHARED
