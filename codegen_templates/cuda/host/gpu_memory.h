#pragma once

#include "codegen_templates/cuda/host/binding.h"
#include "codegen_templates/cuda/host/control_block.h"
#include "codegen_templates/cuda/host/gpu.h"
#include "codegen_templates/library/initial_values.h"
#include "codegen_templates/library/instance.h"

namespace kn::cuda {

KN_INLINE i64 endAfter(i64 start, i64 bytes) {
  return applySizeOp(SizeOp::RoundUp, addSizes(start, bytes), KILN_ALIGNMENT);
}

/// One device's view of an argument or a result. An entry's are its uploads, and then its results.
struct Port {
  int tensor;  ///< Among the entry's arguments, followed by its results.
  int device;
  Slot bytes;

  static int countOf(const kiln_entry& entry) { return detailsOf(entry).uploadCount + entry.result_count; }

  static Port of(const kiln_entry& entry, int port) {
    const EntryDetails& details = detailsOf(entry);
    const int result = port - details.uploadCount;
    if (result >= 0)
      return {entry.argument_count + result, details.resultDevices[result], details.resultBytes[result]};
    const auto [argument, device] = details.uploads[port];
    return {argument, device, details.argumentBytes[argument]};
  }
};

namespace {

/// The part of an instance that owns GPUs and their memory. See CpuModel for what its functions are to do.
class GpuMemory : public kiln_model {
 public:
  kiln_status open() {
    i64 ordinals[KILN_MAX_DEVICES];
    tablesStart_ = endAfter(0, ControlBlock::mostWords(*descriptor) * sizeof(i64));
    driver_.reportTo(message);
    readBindings(driver_, *descriptor, settings.devices, ordinals);
    driver_.load();
    completeBindings(driver_, *descriptor, ordinals);
    return useDriver([&] {
      for (int i = 0; i < gpuCount(); ++i) gpus_[i].open(ordinals[i]);
      for (int i = 0; i < gpuCount(); ++i) {
        for (int other = 0; other < gpuCount(); ++other) gpus_[i].tryPeerAccess(gpus_[other]);
        allocateState(i);
        driver_(driver_.cuMemHostAlloc, &gpus_[i].inbox, tablesStart_ + kInboxValueBytes, 0);
        if (driver_.isOk()) gpus_[i].inboxValues = static_cast<u8*>(gpus_[i].inbox) + tablesStart_;
      }
      for (int i = 0; i < descriptor->state_count && driver_.isOk(); ++i) initialize(i);
      releaseWeights(*descriptor, weights);
    });
  }

  void close() {
    cleanUp([](Gpu& gpu) { gpu.close(); });
    driver_.unload();
  }

  kiln_status readState(int index, i64 offset, u8* data, i64 bytes) {
    return useDriver([&] {
      const Gpu& gpu = gpuOf(index);
      gpu.download(data, static_cast<const u8*>(state[index]) + offset, bytes);
      for (const UndoLog& log : undoLogs) {
        if (log.tensor != index) continue;
        replay(log, [&](i64 rowStart, const u8* row) {
          const i64 start = maximum(rowStart, offset), end = minimum(rowStart + log.rowBytes, offset + bytes);
          if (start < end) gpu.download(data + (start - offset), row + (start - rowStart), end - start);
        });
      }
      gpu.finish();
    });
  }

  kiln_status writeState(int index, i64 offset, const void* data, i64 bytes) {
    return useDriver([&] { store(index, offset, data, bytes); });
  }

  bool hasRoomFor(const Planner& plan) const {
    for (int i = 0; i < gpuCount(); ++i) {
      if (bytesFor(plan, i) > gpus_[i].heldBytes) return false;
    }
    return settings.budget == kFollowMachine || plan.largestWorkspace() <= settings.budget;
  }

  /// By default, three quarters of what the arguments and results leave. Devices on one GPU share that.
  kiln_status findBudget(const Planner& plan, Budget& budget) {
    budget = Budget(settings.budget);
    if (settings.budget != kFollowMachine) return KILN_OK;
    return useDriver([&] {
      for (int i = 0; i < gpuCount(); ++i) {
        i64 available = gpus_[i].freeBytes();
        i64 sharers = 0;
        for (int other = 0; other < gpuCount(); ++other) {
          if (gpus_[other].context != gpus_[i].context) continue;
          available = addSizes(available + gpus_[other].heldBytes, -copiedBytes(plan, other));
          sharers += other == i || plan.workspaceBytes(other) > 0 ? 1 : 0;
        }
        budget.bytes[i] = maximum(available, 0) / maximum(sharers, 1) / 4 * 3;
      }
    });
  }

  kiln_status makeRoomFor(const Planner& plan) {
    return useDriver([&] {
      for (int i = 0; i < gpuCount(); ++i) {
        // One on the same GPU may hold what this one needs.
        if (bytesFor(plan, i) > gpus_[i].heldBytes || isShared(i)) gpus_[i].releaseWorkspace();
      }
      for (int i = 0; i < gpuCount() && driver_.isOk(); ++i) {
        if (bytesFor(plan, i) > gpus_[i].heldBytes) allocateWorkspace(plan, i);
      }
    });
  }

  void releaseWorkspace() {
    cleanUp([](Gpu& gpu) { gpu.releaseWorkspace(); });
  }

  int ordinalOf(int device) const { return gpus_[device].ordinal; }

 protected:
  static void takeGpus(Carver& carver, const kiln_descriptor& descriptor, GpuMemory* model) {
    Gpu* gpus = carver.takeZeroed<Gpu>(detailsOf(descriptor).gpuCount);
    for (int i = 0; i < detailsOf(descriptor).gpuCount; ++i) {
      auto* kernels = carver.take<Function>(kGpuCode.kernelCount);
      if (model != nullptr) gpus[i] = {&model->driver_, i, kernels};
    }
    bool* isInPlace = carver.takeZeroed<bool>(mostOf(descriptor, Port::countOf));
    if (model == nullptr) return;
    model->gpus_ = gpus;
    model->isInPlace_ = isInPlace;
  }

  /// The largest count that any entry has.
  template <class Count>
  static i64 mostOf(const kiln_descriptor& descriptor, Count count) {
    i64 most = 0;
    for (int i = 0; i < descriptor.entry_count; ++i) most = maximum(most, count(descriptor.entries[i]));
    return most;
  }

  /// Lays out one device's copies of arguments and results from `start`, and returns their end. `visit` gets
  /// the number of a port, and its offset.
  template <class Visit>
  i64 layOutCopies(const Planner& plan, int device, i64 start, Visit visit) const {
    for (int i = 0; i < Port::countOf(plan.entry()); ++i) {
      const Port port = Port::of(plan.entry(), i);
      if (port.device != device || isInPlace_[i]) continue;
      visit(i, start);
      start = endAfter(start, plan[port.bytes]);
    }
    return start;
  }

  static constexpr i64 kInboxValueBytes = 64 << 10;

  int gpuCount() const { return detailsOf(*descriptor).gpuCount; }

  /// Queues the copies that put back what a failed call has written.
  void undoWrites() {
    for (const UndoLog& log : undoLogs) {
      replay(log, [&](i64 offset, const u8* row) {
        driver_(driver_.cuMemcpyDtoDAsync_v2, addressOf(state[log.tensor]) + offset, addressOf(row),
                log.rowBytes, gpuOf(log.tensor).stream);
      });
    }
  }

  /// Runs `work`, and leaves the caller's context current and, after an error, the devices idle.
  template <class Work>
  kiln_status useDriver(Work work) {
    if (isBroken_) {
      Text(message)
          << "a GPU of this model has failed; close the model and open it again, in a new process if need be";
      return KILN_DEVICE_ERROR;
    }
    Context callers = nullptr;
    driver_(driver_.cuCtxGetCurrent, &callers);
    if (driver_.isOk()) {
      work();
      for (int i = 0; !driver_.isOk() && i < gpuCount(); ++i)
        isBroken_ = (gpus_[i].stream != nullptr && !gpus_[i].drain()) || isBroken_;
      Driver::anyway(driver_.cuCtxSetCurrent, callers);
    }
    const kiln_status status = driver_.takeStatus();
    return isBroken_ ? KILN_DEVICE_ERROR : status;
  }

  Driver driver_;
  Gpu* gpus_;
  bool* isInPlace_;  // For each port of the running call: whether it is the caller's own memory.
  i64 tablesStart_;  // In each device's lasting memory.
  bool isBroken_;    // The state may be lost.

 private:
  template <class Work>
  void cleanUp(Work work) {
    Context callers = nullptr;
    if (gpus_[0].context == nullptr) return;
    Driver::anyway(driver_.cuCtxGetCurrent, &callers);
    for (int i = 0; i < gpuCount(); ++i) work(gpus_[i]);
    Driver::anyway(driver_.cuCtxSetCurrent, callers);
  }

  const Gpu& gpuOf(int tensor) const { return gpus_[deviceOf(*descriptor, descriptor->states[tensor])]; }

  /// The rows' numbers come to the host in pieces, since a call allocates nothing.
  template <class Restore>
  void replay(const UndoLog& log, const Restore& restore) {
    constexpr i64 kPiece = 512;
    i64 numbers[kPiece];
    for (i64 end = log.slots; end > 0; end -= kPiece) {
      const i64 count = minimum(end, kPiece);
      gpuOf(log.tensor).download(numbers, log.rows + end - count, count * sizeof(i64));
      gpuOf(log.tensor).finish();
      if (!driver_.isOk()) return;
      log.replay(numbers, end - count, count, restore);
    }
  }

  bool isShared(int device) const {
    for (int other = 0; other < gpuCount(); ++other) {
      if (other != device && gpus_[other].context == gpus_[device].context) return true;
    }
    return false;
  }

  i64 copiedBytes(const Planner& plan, int device) const {
    return layOutCopies(plan, device, 0, [](int, i64) {});
  }

  i64 bytesFor(const Planner& plan, int device) const {
    return addSizes(plan.workspaceBytes(device), copiedBytes(plan, device));
  }

  /// Finishes a message about a refused allocation.
  void addFreeBytes(Text& text, int device, i64 free) const {
    text << " on `" << deviceName(*descriptor, device) << "`, but " << Bytes{free} << " are free there";
  }

  void allocateWorkspace(const Planner& plan, int device) {
    Gpu& gpu = gpus_[device];
    gpu.workspace = gpu.allocate(bytesFor(plan, device));
    if (gpu.workspace != nullptr) gpu.heldBytes = bytesFor(plan, device);
    if (gpu.workspace != nullptr || !driver_.isOk()) return;
    const i64 free = gpu.freeBytes();
    Text text = driver_.fail(KILN_OUT_OF_MEMORY);
    nameCall(text << "out of memory: ", plan)
        << " needs " << Bytes{bytesFor(plan, device)} << " for its workspace, arguments and results";
    addFreeBytes(text, device, free);
    listLargestBuffers(text, plan, device);
  }

  /// With a null start, it only measures.
  i64 layOutState(int device, u8* start) {
    i64 end = endAfter(tablesStart_, kGpuCode.tableBytes);
    for (int i = 0; i < descriptor->state_count; ++i) {
      if (deviceOf(*descriptor, descriptor->states[i]) != device) continue;
      if (start != nullptr) state[i] = start + end;
      end = endAfter(end, descriptor->states[i].bytes);
    }
    return end;
  }

  void allocateState(int device) {
    Gpu& gpu = gpus_[device];
    const i64 bytes = layOutState(device, nullptr);
    gpu.lasting = gpu.allocate(bytes);
    layOutState(device, gpu.lasting);
    if (gpu.lasting != nullptr) {
      gpu.tables = gpu.lasting + tablesStart_;
      gpu.upload(gpu.tables, kGpuCode.tables, kGpuCode.tableBytes);
    }
    if (gpu.lasting != nullptr || !driver_.isOk()) return;
    const i64 free = gpu.freeBytes();
    Text text = driver_.fail(KILN_OUT_OF_MEMORY);
    addFreeBytes(text << "out of memory: the model's params and state need " << Bytes{bytes}, device, free);
  }

  void store(int tensor, i64 offset, const void* data, i64 bytes) {
    gpuOf(tensor).upload(static_cast<u8*>(state[tensor]) + offset, data, bytes);
    gpuOf(tensor).finish();
  }

  /// On the host, so that a seed gives the same numbers as in a CPU build.
  void initialize(int tensor) {
    const i64 bytes = descriptor->states[tensor].bytes;
    const InitialValue& value = detailsOf(*descriptor).initialValues[tensor];
    if (value.fill == Fill::Repeat && value.patternBytes == bytes) {
      const u8* stored = weights.data + value.patternStart;
      weights.stream(stored, bytes,
                     [&](i64 offset, i64 count) { store(tensor, offset, stored + offset, count); });
      return;
    }
    void* data = allocateFromHeap(nullptr, maximum(bytes, 1), KILN_ALIGNMENT);
    if (data == nullptr) {
      driver_.fail(KILN_OUT_OF_MEMORY) << "out of memory: the host lacks " << Bytes{bytes}
                                       << " in which to fill `" << descriptor->states[tensor].name << '`';
      return;
    }
    const FloatMode mode;
    initializeState(*descriptor, weights, tensor, settings.seed, data);
    store(tensor, 0, data, bytes);
    libc::release(data);
  }
};

}  // namespace
}  // namespace kn::cuda
