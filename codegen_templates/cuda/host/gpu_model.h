#pragma once

#include "codegen_templates/cuda/host/gpu_ports.h"
#include "codegen_templates/cuda/host/launcher.h"

namespace kn::cuda {
namespace {

/// An instance on GPUs: the part that runs entries.
class GpuModel : public GpuPorts {
 public:
  static void takeOwnParts(Carver& carver, const kiln_descriptor& descriptor, GpuModel* model) {
    takePorts(carver, descriptor, model);
    auto* control = carver.takeZeroed<i64>(ControlBlock::mostWords(descriptor));
    auto* mailboxes = carver.takeZeroed<Mailbox>(
        mostOf(descriptor, [](const kiln_entry& entry) { return detailsOf(entry).mailboxCount; }));
    auto* helpers = carver.take<Helper>(detailsOf(descriptor).gpuCount - 1);
    if (model == nullptr) return;
    model->control_ = control;
    model->mailboxes_ = mailboxes;
    model->helpers_ = helpers;
  }

  kiln_status run(const Planner& plan, Call& onHost) {
    shared_ = {&plan.entry(), gpus_, gpuCount(), control_, mailboxes_};
    Launcher call = {{onHost, settings.synchronize || isProfiling, false, kAllDevices}, &shared_, &driver_};
    const kiln_status status = useDriver([&] {
      placeWorkspace(plan, call);
      placePorts(plan, call);
      if (!driver_.isOk()) return;
      startHelpers(plan, call);
      runEntryOn(plan, call);
      joinHelpers(call);
      emptyMailboxes(plan);
      finishCall(plan, call);
      onHost.hasFailed = call.hasFailed;
      onHost.failure = call.failure;
    });
    return status != KILN_OK ? status : call.vendorStatus;
  }

  /// The host may read the state when it is asked whether to interrupt a call.
  kiln_status readState(int index, i64 offset, u8* data, i64 bytes) {
    shared_.rendezvous.pause();
    for (u32 i = 0; i < shared_.helperCount; ++i) helpers_[i].gpu->driver = &driver_;
    const kiln_status status = GpuPorts::readState(index, offset, data, bytes);
    for (u32 i = 0; i < shared_.helperCount; ++i) helpers_[i].gpu->driver = &helpers_[i].driver;
    shared_.rendezvous.resume();
    return status;
  }

 private:
  /// A thread that serves one device for one call.
  struct Helper {
    Launcher call;
    Driver driver;
    Gpu* gpu;
    const GpuModel* model;
    const Planner* plan;
    unsigned long thread;
    Message message;

    static void* serve(void* self) {
      Helper& helper = *static_cast<Helper*>(self);
      helper.call.shared->rendezvous.enter();
      helper.model->runEntryOn(*helper.plan, helper.call);
      helper.call.shared->rendezvous.leave();
      return nullptr;
    }
  };

  /// All GPUs share one address space, so one table of offsets from one base serves for all.
  void placeWorkspace(const Planner& plan, GpuCall& call) {
    const ControlBlock block(plan.entry());
    const EntryDetails& details = plan.details();
    __builtin_memset(control_, 0, block.writtenBytes());
    call.workspace = gpus_[0].lasting;
    for (int i = 0; i < plan.entry().buffer_count; ++i) {
      const int arena = details.buffers[i].arena;
      const Address start =
          arena < gpuCount() ? addressOf(gpus_[arena].workspace) - addressOf(call.workspace) : 0;
      block.offsets(control_)[i] = static_cast<i64>(start + call.offsets[i]);
    }
    for (int i = 0; i < details.arenaCount; ++i) block.arenaBytes(control_)[i] = call.arenaBytes[i];
    call.offsets = block.offsets(control_);
  }

  /// The calling thread keeps the first device that has work, and any for which no thread can be started.
  void startHelpers(const Planner& plan, Launcher& call) {
    const u32 threaded = plan.details().threadedDevices;
    if (threaded == 0 || call.synchronizes || !settings.mayStartThreads) return;
    const threads::BlockedSignals blocked;
    for (u32 rest = threaded & (threaded - 1); rest != 0; rest &= rest - 1) {
      Gpu& gpu = gpus_[__builtin_ctz(rest)];
      Helper& helper = helpers_[shared_.helperCount];
      helper = {call, driver_, &gpu, this, &plan};
      helper.driver.reportTo(helper.message);
      helper.call.devices = 1U << gpu.number;
      helper.call.isHelper = true;
      gpu.driver = helper.call.driver = &helper.driver;
      if (threads::createThread(&helper.thread, nullptr, Helper::serve, &helper) != 0) {
        gpu.driver = &driver_;
        return;
      }
      call.devices &= ~(1U << gpu.number);
      ++shared_.helperCount;
    }
  }

  void runEntryOn(const Planner& plan, Launcher& call) const {
    call.awaitStart();
    for (int i = 0; i < gpuCount(); ++i) {
      if (!Launcher::has(call.devices, i)) continue;
      copyArguments(plan, gpus_[i]);
      if (call.synchronizes) gpus_[i].finish();
    }
    if (!call.noteFailure()) plan.details().run(call);
    libc::release(call.hostTables);
    call.awaitEnd();
  }

  /// Leaves the call as if the calling thread had made all of it.
  void joinHelpers(Launcher& call) {
    for (u32 i = 0; i < shared_.helperCount; ++i) {
      Helper& helper = helpers_[i];
      threads::joinThread(helper.thread, nullptr);
      helper.gpu->driver = &driver_;
      const Launcher& other = helper.call;
      if (driver_.isOk() && !helper.driver.isOk()) {
        driver_.fail(helper.driver.takeStatus()) << helper.message;
      } else if (driver_.isOk() && call.vendorStatus == KILN_OK && other.vendorStatus != KILN_OK) {
        call.vendorStatus = other.vendorStatus;
        Text(message) << helper.message;
      }
      if (other.hasFailed && (!call.hasFailed || other.failure.site < call.failure.site))
        call.failure = other.failure;
      call.hasFailed = call.hasFailed || other.hasFailed;
      call.writesState = call.writesState || other.writesState;
      call.hasControl |= other.hasControl;
      call.hasUnreadChecks |= other.hasUnreadChecks;
      // Each thread has seen only its own devices' failures, and the earliest is wanted.
      if (call.hasFailed) call.hasUnreadChecks = call.hasControl;
    }
    shared_.helperCount = 0;
  }

  /// A failed call leaves some messages unread.
  void emptyMailboxes(const Planner& plan) {
    for (int i = 0; i < plan.details().mailboxCount; ++i) {
      if (mailboxes_[i].event != nullptr) Driver::anyway(driver_.cuEventDestroy_v2, mailboxes_[i].event);
      mailboxes_[i] = {};
    }
  }

  void finishCall(const Planner& plan, Launcher& call) {
    const kiln_entry& entry = plan.entry();
    const bool mayFail = call.hasUnreadChecks != 0;
    for (int i = 0; i < gpuCount() && !call.hasFailed; ++i) sendResults(plan, gpus_[i], mayFail);
    call.awaitDevices(kAllDevices);
    for (int device = 0; device < gpuCount() && driver_.isOk(); ++device) {
      if (!call.hasFailed) deliverResults(plan, gpus_[device], mayFail);
      for (int i = 0; Launcher::has(call.hasControl, device) && i < entry.loop_count; ++i)
        call.countSteps(i, ControlBlock::stepCounts(static_cast<i64*>(gpus_[device].inbox))[i]);
    }
    if (call.hasFailed && undoLogs.count > 0) {
      undoWrites();
      call.awaitDevices(kAllDevices);
    }
    if (driver_.isOk()) return;
    isBroken_ = call.writesState;
    if (call.isBlamed) return;
    driver_.addToMessage() << ", in `" << entry.name << '`';
    if (call.synchronizes) return;
    driver_.addToMessage() << ". Kernels run on their own time, so an earlier one may be at fault: "
                              "`--sync-launches`, or the option `synchronize`, finds its line";
  }

  i64* control_;
  Mailbox* mailboxes_;
  Helper* helpers_;
  SharedCall shared_;
};

}  // namespace
}  // namespace kn::cuda
