#pragma once

#include "codegen_templates/cuda/host/gpu_ports.h"

namespace kn::cuda {
namespace {

/// An instance on GPUs: the part that runs entries.
class GpuModel : public GpuPorts {
 public:
  static void takeOwnParts(Carver& carver, const kiln_descriptor& descriptor, GpuModel* model) {
    takePorts(carver, descriptor, model);
    auto* control = carver.takeZeroed<i64>(ControlBlock::mostWords(descriptor));
    if (model != nullptr) model->control_ = control;
  }

  kiln_status run(const Planner& plan, Call& onHost) {
    vendorStatus_ = KILN_OK;
    const kiln_status status = useDriver([&] {
      entry_ = &plan.entry();
      GpuCall call = {onHost, settings.synchronize || isProfiling, false, this};
      hasControl_ = hasUnreadChecks_ = 0;
      isBlamed_ = false;
      placeWorkspace(plan, call);
      placePorts(plan, call);
      if (!driver_.isOk()) return;
      for (int i = 0; i < gpuCount(); ++i) copyArguments(plan, gpus_[i]);
      for (int i = 0; call.synchronizes && i < gpuCount(); ++i) gpus_[i].finish();
      if (driver_.isOk()) plan.details().run(call);
      libc::release(call.hostTables);
      finishCall(plan, call);
      onHost.hasFailed = call.hasFailed;
      onHost.failure = call.failure;
    });
    return status != KILN_OK ? status : vendorStatus_;
  }

  void launch(GpuCall& call, int kernel, Grid grid, void** arguments) {
    const Gpu& gpu = gpus_[grid.device];
    if (grid.blocks <= 0) return;
    gpu.enter();
    driver_(driver_.cuLaunchKernel, gpu.kernels[kernel], minimum(grid.blocks, kMostBlocks), 1, 1,
            grid.threads, 1, 1, 0, gpu.stream, arguments, nullptr);
    noteError(call);
  }

  /// A library may be missing, or lack memory. But for a product, that comes before the commit, and ends the
  /// call as a failed check does: the driver goes on working, and puts the state back.
  void callVendor(GpuCall& call, VendorRequest kind, int device, const void* request) {
    Gpu& gpu = gpus_[device];
    gpu.enter();
    noteError(call);
    if (call.hasFailed) return;
    gpu.vendors.run(driver_, gpu.stream, kind, request);
    noteError(call);
    if (kind != VendorRequest::BlasProduct) vendorStatus_ = driver_.takeStatus();
  }

  /// The source must be ready before the copy, and may be overwritten as soon as it ends.
  void transfer(GpuCall& call, int toDevice, void* to, int fromDevice, const void* from, i64 bytes) {
    if (bytes <= 0) return;
    const Gpu& target = gpus_[toDevice];
    const Gpu& source = gpus_[fromDevice];
    target.follow(source);
    target.copy(to, target.context, from, source.context, bytes);
    source.follow(target);
    noteError(call);
  }

  void fetch(GpuCall& call, void* to, int device, const void* from, i64 bytes) {
    gpus_[device].download(valuesIn(gpus_[device]), from, bytes);
    awaitDevices(call, hasUnreadChecks_ | 1U << device);
    if (driver_.isOk()) __builtin_memcpy(to, valuesIn(gpus_[device]), bytes);
  }

  void upload(GpuCall& call, int device, void* to, const void* from, i64 bytes) {
    gpus_[device].upload(to, from, bytes);
    noteError(call);
  }

  void reserveHostTables(GpuCall& call, i64 count) {
    if (count <= 0) return;
    const i64 bytes = multiplySizes(count, sizeof(i64));
    call.hostTables = static_cast<i64*>(allocateFromHeap(nullptr, bytes, KILN_ALIGNMENT));
    if (call.hostTables == nullptr)
      driver_.fail(KILN_OUT_OF_MEMORY)
          << "out of memory: the host lacks " << Bytes{bytes} << " for checkpoints";
    noteError(call);
  }

  KernelFrame frameOn(GpuCall& call, int device) {
    const ControlBlock block(*entry_);
    auto* words = reinterpret_cast<i64*>(gpus_[device].lasting);
    if (!has(hasControl_, device)) gpus_[device].upload(words, control_, block.bytes());
    hasControl_ |= 1U << device;
    hasUnreadChecks_ |= 1U << device;
    return {call.workspace, block.offsets(words), block.arenaBytes(words), ControlBlock::failure(words),
            ControlBlock::stepCounts(words)};
  }

  void awaitChecks(GpuCall& call) { awaitDevices(call, hasUnreadChecks_); }
  void awaitAll(GpuCall& call) { awaitDevices(call, ~0U); }

  void awaitKernel(GpuCall& call, int site) {
    for (int i = 0; i < gpuCount(); ++i) gpus_[i].finish();
    if (driver_.isOk() || isBlamed_) return;
    isBlamed_ = true;
    const kiln_kernel& kernel = entry_->kernels[site];
    driver_.addToMessage() << '\n' << kernel.source << ": in the kernel `" << kernel.name << '`';
    noteError(call);
  }

 private:
  static bool has(u32 devices, int device) { return (devices >> device & 1U) != 0; }

  void noteError(GpuCall& call) const { call.hasFailed = call.hasFailed || !driver_.isOk(); }

  /// All GPUs share one address space, so one table of offsets from one base serves for all.
  void placeWorkspace(const Planner& plan, GpuCall& call) {
    const ControlBlock block(*entry_);
    const EntryDetails& details = plan.details();
    __builtin_memset(control_, 0, block.writtenBytes());
    call.workspace = gpus_[0].lasting;
    for (int i = 0; i < entry_->buffer_count; ++i) {
      const int arena = details.buffers[i].arena;
      const Address start =
          arena < gpuCount() ? addressOf(gpus_[arena].workspace) - addressOf(call.workspace) : 0;
      block.offsets(control_)[i] = static_cast<i64>(start + call.offsets[i]);
    }
    for (int i = 0; i < details.arenaCount; ++i) block.arenaBytes(control_)[i] = call.arenaBytes[i];
    call.offsets = block.offsets(control_);
  }

  i64* returnedBy(int device) const { return static_cast<i64*>(gpus_[device].inbox); }

  /// Waits once for each of some devices, and brings the control blocks that their kernels may have written.
  /// A check on a device came before any that the host has failed, since the host stops at once.
  void awaitDevices(GpuCall& call, u32 awaited) {
    const u32 read = awaited & hasUnreadChecks_;
    for (int device = 0; device < gpuCount(); ++device) {
      if (has(read, device))
        gpus_[device].download(returnedBy(device), gpus_[device].lasting,
                               ControlBlock(*entry_).writtenBytes());
    }
    i64 firstSite = kTooLarge;
    for (int device = 0; device < gpuCount(); ++device) {
      if (has(awaited, device)) gpus_[device].finish();
      if (!has(read, device) || !driver_.isOk()) continue;
      const KernelFailure& failure = *ControlBlock::failure(returnedBy(device));
      if (failure.siteAfter == 0 || failure.siteAfter > firstSite) continue;
      firstSite = failure.siteAfter;
      call.hasFailed = true;
      call.failure = {static_cast<i32>(firstSite - 1),
                      {failure.values[0], failure.values[1], failure.values[2]}};
    }
    hasUnreadChecks_ &= ~read;
    noteError(call);
  }

  void finishCall(const Planner& plan, GpuCall& call) {
    const bool mayFail = hasUnreadChecks_ != 0;
    for (int i = 0; i < gpuCount() && !call.hasFailed; ++i) sendResults(plan, gpus_[i], mayFail);
    awaitAll(call);
    for (int device = 0; device < gpuCount() && driver_.isOk(); ++device) {
      if (!call.hasFailed) deliverResults(plan, gpus_[device], mayFail);
      for (int i = 0; has(hasControl_, device) && i < entry_->loop_count; ++i)
        call.countSteps(i, ControlBlock::stepCounts(returnedBy(device))[i]);
    }
    if (call.hasFailed && undoLogs.count > 0) {
      undoWrites();
      awaitAll(call);
    }
    if (driver_.isOk()) return;
    isBroken_ = call.writesState;
    if (isBlamed_) return;
    driver_.addToMessage() << ", in `" << entry_->name << '`';
    if (call.synchronizes) return;
    driver_.addToMessage() << ". Kernels run on their own time, so an earlier one may be at fault: "
                              "`--sync-launches`, or the option `synchronize`, finds its line";
  }

  i64* control_;  // The control block as it goes to a device.
  const kiln_entry* entry_;
  u32 hasControl_;  // A bit for each device.
  u32 hasUnreadChecks_;
  bool isBlamed_;
  kiln_status vendorStatus_;
};

}  // namespace
}  // namespace kn::cuda
