#pragma once

#include "codegen_templates/library/initial_values.h"
#include "codegen_templates/library/instance.h"

namespace kn {
namespace {

/// An instance on the CPU. Its state lies in its own allocation, but for shared tensors: it reads those
/// where the weights are, until the host writes them. It starts as all zeros, and a function that
/// fails leaves the reason in `message`.
class CpuModel : public kiln_model {
 public:
  /// `model` is null while the allocation is only being measured.
  static void takeOwnParts(Carver& carver, const kiln_descriptor& descriptor, CpuModel* model) {
    for (int i = 0; i < descriptor.state_count; ++i) {
      if (detailsOf(descriptor).initialValues[i].isShared) continue;
      u8* data = carver.take<u8>(descriptor.states[i].bytes);
      if (model != nullptr) model->state[i] = data;
    }
  }

  kiln_status open() {
    workspace_ = settings.ownWorkspace;
    workspaceBytes_ = settings.ownWorkspace != nullptr ? settings.budget : 0;
    const FloatMode mode;
    for (int i = 0; i < descriptor->state_count; ++i) {
      if (isShared(i)) {
        state[i] = const_cast<u8*>(storedValue(i));
      } else {
        initializeState(*descriptor, weights, i, settings.seed, state[i]);
      }
    }
    return KILN_OK;
  }

  /// It follows a failed `open` too.
  void close() {
    closePool(pool_);
    releaseWorkspace();
    for (int i = 0; i < descriptor->state_count; ++i) {
      if (isShared(i) && state[i] != nullptr && !isInPlace(i))
        settings.allocator.release(settings.allocator.context, state[i], descriptor->states[i].bytes);
    }
  }

  kiln_status readState(int index, i64 offset, u8* data, i64 bytes) const {
    __builtin_memcpy(data, static_cast<const u8*>(state[index]) + offset, bytes);
    for (const UndoLog& log : undoLogs) {
      if (log.tensor == index) undo(log, offset, data, bytes);
    }
    return KILN_OK;
  }

  /// A shared tensor stays so if it is given the values that it has, as when a save is loaded.
  kiln_status writeState(int index, i64 offset, const void* data, i64 bytes) {
    if (isInPlace(index)) {
      if (bytes > 0 && __builtin_memcmp(storedValue(index) + offset, data, bytes) == 0) return KILN_OK;
      if (!unshare(index)) return KILN_OUT_OF_MEMORY;
    }
    if (bytes > 0) __builtin_memcpy(static_cast<u8*>(state[index]) + offset, data, bytes);
    return KILN_OK;
  }

  /// Whether the plan may run in the memory that is already held.
  bool hasRoomFor(const Planner& plan) const { return plan.workspaceBytes() <= workspaceBytes_; }

  kiln_status findBudget(const Planner& /*plan*/, Budget& budget) const {
    budget.bytes[0] = budgetOf(settings, workspaceBytes_);
    return KILN_OK;
  }

  /// The old workspace goes first, so that the two are never held together.
  [[gnu::noinline]] kiln_status makeRoomFor(const Planner& plan) {
    releaseWorkspace();
    const i64 bytes = plan.workspaceBytes();
    workspace_ =
        static_cast<u8*>(settings.allocator.allocate(settings.allocator.context, bytes, KILN_ALIGNMENT));
    if (workspace_ != nullptr) {
      workspaceBytes_ = bytes;
      return KILN_OK;
    }
    Text text(message);
    nameCall(text << "out of memory: the allocator refused ", plan)
        << " its workspace of " << Bytes{bytes} << ", though " << Bytes{budgetOf(settings, 0)}
        << " seemed available";
    listLargestBuffers(text, plan, 0);
    return KILN_OUT_OF_MEMORY;
  }

  void releaseWorkspace() {
    if (workspace_ == settings.ownWorkspace) return;
    settings.allocator.release(settings.allocator.context, workspace_, workspaceBytes_);
    workspace_ = nullptr;
    workspaceBytes_ = 0;
  }

  /// Of the GPU that a device is bound to.
  static int ordinalOf(int /*device*/) { return -1; }

  /// Makes `call` with pointers that may be a GPU's, after the work of a stream.
  template <class MakeCall>
  kiln_status withCallersMemory(const kiln_entry& /*entry*/, const void* const* /*arguments*/,
                                void* const* /*results*/, void* /*stream*/, MakeCall /*call*/) {
    Text(message) << '`' << descriptor->name
                  << "` was built for a CPU, so it takes only host memory; build it with `--target cuda`";
    return KILN_INVALID_ARGUMENT;
  }

  /// A failed check is left in `call`, and is no fault of the run. The state is then as it was.
  kiln_status run(const Planner& plan, Call& call) {
    call.workspace = workspace_;
    Throttle& throttle = planOf(*this, plan.entry()).throttle;
    beginCall(
        pool_, [](void* polled) { return static_cast<Call*>(polled)->poll(); }, &call, throttle.limit());
    call.team = {&pool_, static_cast<int>(plan[plan.details().workers])};
    const i64 start = throttle.wantsTime() ? nanosecondsNow() : 0;
    plan.details().run(call);
    if (!call.hasFailed) {
      throttle.record(pool_.wanted, throttle.wantsTime() ? nanosecondsNow() - start : 0);
      return KILN_OK;
    }
    for (const UndoLog& log : undoLogs)
      undo(log, 0, static_cast<u8*>(state[log.tensor]), descriptor->states[log.tensor].bytes);
    return KILN_OK;
  }

 private:
  bool isShared(int index) const { return detailsOf(*descriptor).initialValues[index].isShared; }
  const u8* storedValue(int index) const {
    return weights.data + detailsOf(*descriptor).initialValues[index].patternStart;
  }
  bool isInPlace(int index) const { return isShared(index) && state[index] == storedValue(index); }

  bool unshare(int index) {
    const kiln_state& tensor = descriptor->states[index];
    auto* copy = static_cast<u8*>(allocateState(settings, tensor.bytes, tensor.name, message));
    if (copy == nullptr) return false;
    weights.copy(copy, storedValue(index), tensor.bytes);
    state[index] = copy;
    return true;
  }

  /// `part` holds the tensor's bytes from `offset` on.
  static void undo(const UndoLog& log, i64 offset, u8* part, i64 bytes) {
    log.replay(log.rows, 0, log.slots, [&](i64 rowStart, const u8* row) {
      const i64 start = maximum(rowStart, offset), end = minimum(rowStart + log.rowBytes, offset + bytes);
      if (start < end) __builtin_memcpy(part + (start - offset), row + (start - rowStart), end - start);
    });
  }

  Pool pool_;
  u8* workspace_;
  i64 workspaceBytes_;
};

}  // namespace
}  // namespace kn
