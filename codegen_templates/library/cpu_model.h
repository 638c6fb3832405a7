#pragma once

#include "codegen_templates/library/initial_values.h"
#include "codegen_templates/library/instance.h"

namespace kn {
namespace {

/// An instance on the CPU. Its state lies in its own allocation. It starts as all zeros, and a function that
/// fails leaves the reason in `message`.
class CpuModel : public kiln_model {
 public:
  /// `model` is null while the allocation is only being measured.
  static void takeOwnParts(Carver& carver, const kiln_descriptor& descriptor, CpuModel* model) {
    for (int i = 0; i < descriptor.state_count; ++i) {
      u8* data = carver.take<u8>(descriptor.states[i].bytes);
      if (model != nullptr) model->state[i] = data;
    }
  }

  kiln_status open() {
    workspace_ = settings.ownWorkspace;
    workspaceBytes_ = settings.ownWorkspace != nullptr ? settings.budget : 0;
    const FloatMode mode;
    for (int i = 0; i < descriptor->state_count; ++i)
      initializeState(*descriptor, i, settings.seed, state[i]);
    return KILN_OK;
  }

  /// It follows a failed `open` too.
  void close() {
    closePool(pool_);
    releaseWorkspace();
  }

  kiln_status readState(int index, void* data) const {
    __builtin_memcpy(data, state[index], descriptor->states[index].bytes);
    for (const UndoLog& log : undoLogs) {
      if (log.tensor == index) undo(log, data);
    }
    return KILN_OK;
  }

  kiln_status writeState(int index, const void* data) {
    __builtin_memcpy(state[index], data, descriptor->states[index].bytes);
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
    for (const UndoLog& log : undoLogs) undo(log, state[log.tensor]);
    return KILN_OK;
  }

 private:
  static void undo(const UndoLog& log, void* tensor) {
    log.replay(log.rows, 0, log.slots, [&](i64 offset, const u8* row) {
      __builtin_memcpy(static_cast<u8*>(tensor) + offset, row, log.rowBytes);
    });
  }

  Pool pool_;
  u8* workspace_;
  i64 workspaceBytes_;
};

}  // namespace
}  // namespace kn
