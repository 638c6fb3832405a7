#pragma once

// Everything that the host code of a CUDA model's entries uses.

#include "codegen_templates/common/checkpoint_schedule.h"
#include "codegen_templates/cpu/frame.h"
#include "codegen_templates/cpu/math.h"
#include "codegen_templates/cpu/script.h"
#include "codegen_templates/cpu/stopwatch.h"
#include "codegen_templates/cpu/vector.h"
#include "codegen_templates/cuda/host/gpu_call.h"
#include "codegen_templates/cuda/host/vendor_requests.h"
#include "codegen_templates/cuda/rounds.h"

namespace kn {

KN_INLINE GpuCall& gpus(const Frame& frame) { return static_cast<GpuCall&>(frame.call); }

/// The arguments must have exactly the types of the kernel's parameters.
template <class... Arguments>
KN_INLINE void launch(const Frame& frame, int kernel, Grid grid, Arguments... arguments) {
  void* pointers[] = {&arguments..., nullptr};
  gpus(frame).launch(kernel, grid, pointers);
}

KN_INLINE KernelFrame frameOn(const Frame& frame, int device) { return gpus(frame).frameOn(device); }

/// A device's copy of one of the tables.
template <class T>
KN_INLINE const T* tableOn(const Frame& frame, int device, const T* table) {
  return reinterpret_cast<const T*>(gpus(frame).tablesOn(device) +
                                    (reinterpret_cast<const u8*>(table) - kiln_tables));
}

template <class Request>
KN_INLINE void callVendor(const Frame& frame, int device, const Request& request) {
  gpus(frame).callVendor(kindOf(request), device, &request);
}

/// Whether this thread gives work to any of these devices. See compiler/schedule/cuda/device_threads.h.
KN_INLINE bool serves(const Frame& frame, u32 devices) { return (gpus(frame).devices & devices) != 0; }

// The steps of a copy between devices. See compiler/schedule/cuda/split_transfers.h.

KN_INLINE void offer(const Frame& frame, int source, int offered) { gpus(frame).post(source, offered); }

template <class T>
KN_INLINE void transfer(const Frame& frame, int target, T* to, int source, const T* from, i64 count,
                        int offered, int copied) {
  gpus(frame).follow(target, offered);
  gpus(frame).transfer(target, to, source, from, count * sizeof(T));
  gpus(frame).post(target, copied);
}

/// A buffer keeps its place in the workspace up to the last statement that names it.
KN_INLINE void release(const Frame& frame, int source, int copied, const void* /*from*/) {
  gpus(frame).follow(source, copied);
}

/// What it reads means nothing if the call has failed.
template <class T>
KN_INLINE T fetch(const Frame& frame, int device, const T* from, u32 readers = 0) {
  T value{};
  gpus(frame).fetch(&value, device, from, sizeof value, readers);
  return value;
}

/// The host may overwrite its own array at once.
template <class T>
KN_INLINE void upload(const Frame& frame, int device, T* to, const T* from, i64 count) {
  gpus(frame).upload(device, to, from, count * sizeof(T));
}

/// How far the buffer that stands for one of a ring after some turns is from that one, in elements.
template <class T, class... Others>
KN_INLINE i64 distanceInRing(i64 member, i64 turns, const T* first, const Others*... others) {
  const i64 addresses[] = {reinterpret_cast<i64>(first), reinterpret_cast<i64>(others)...};
  return (addresses[(member + turns) % (1 + i64{sizeof...(others)})] - addresses[member]) / i64{sizeof(T)};
}

/// Makes room for the tables of integers that the host keeps during the call, or fails it.
KN_INLINE void reserveHostTables(const Frame& frame, i64 count) { gpus(frame).reserveHostTables(count); }
KN_INLINE i64* hostTables(const Frame& frame) { return gpus(frame).hostTables; }

KN_INLINE void awaitChecks(const Frame& frame) { gpus(frame).awaitChecks(); }

KN_INLINE void reportChecks(const Frame& frame, int /*checker*/, int waiter, int mailbox) {
  gpus(frame).reportChecks(waiter, mailbox);
}

KN_INLINE void awaitReport(const Frame& frame, int /*waiter*/, int checker, int mailbox) {
  gpus(frame).awaitReport(checker, mailbox);
}

/// From here on, a failed call puts back the rows that the log names, unless the driver has failed.
KN_INLINE void openUndoLog(const Frame& frame, int tensor, const i64* rows, const void* saved, i64 slots,
                           i64 rowBytes) {
  if (failed(frame)) return;  // Nothing has cleared the log.
  UndoLogs& open = *frame.call.undoLogs;
  open.logs[__atomic_fetch_add(&open.count, 1, __ATOMIC_RELAXED)] = {
      tensor, rows, static_cast<const u8*>(saved), slots, rowBytes};
  gpus(frame).writesState = true;
}

/// Whether the kernels that write the state may be launched. Unless it `awaitsChecks`, they must test the
/// failure word themselves. If the work so far `mayRunLong`, the host can interrupt it until it is done.
KN_INLINE bool mayCommit(const Frame& frame, bool awaitsChecks, bool mayRunLong) {
  frame.call.poll();  // The wait may be all that makes the call long.
  if (mayRunLong && frame.call.interrupt.ask != nullptr) gpus(frame).awaitAll();
  if (awaitsChecks) awaitChecks(frame);
  frame.call.poll();
  if (!gpus(frame).agreeToCommit()) return false;
  gpus(frame).writesState = true;
  return true;
}

namespace {

/// Waits for the work that is queued during its lifetime, if that is being timed or debugged.
class Timer {
 public:
  [[gnu::always_inline]] Timer(const Frame& frame, int kernel)
      : stopwatch_(frame, kernel), frame_(frame), kernel_(kernel) {}
  [[gnu::always_inline]] ~Timer() {
    if (gpus(frame_).synchronizes) gpus(frame_).awaitKernel(kernel_);
  }

 private:
  Stopwatch stopwatch_;  // It stops after the wait.
  const Frame& frame_;
  int kernel_;
};

}  // namespace
}  // namespace kn
