#pragma once

#include "codegen_templates/cuda/host/gpu_memory.h"

// Kernels use the caller's own memory for an argument or a result if it is on their GPU and aligned. For any
// other, they use a copy that follows the workspace.

namespace kn::cuda {

/// That of the widest access of a kernel, or of NVIDIA's libraries.
constexpr Address kInPlaceAlignment = 16;

/// What the driver knows of a pointer. All zeros is pageable host memory.
struct Location {
  unsigned memoryType;
  int ordinal;
  Context context;  ///< Null for memory of a pool or a mapping, which any context on its GPU can use.
  Address rangeStart;
  ByteCount rangeSize;

  bool isOnGpu() const { return memoryType == kDeviceMemory; }
};

namespace {

/// The part of an instance that takes a call's arguments to the GPUs, and its results back.
class GpuPorts : public GpuMemory {
 public:
  template <class MakeCall>
  kiln_status withCallersMemory(const kiln_entry& entry, const void* const* arguments, void* const* results,
                                void* stream, MakeCall call) {
    kiln_status status = useDriver([&] {
      followCaller(static_cast<Stream>(stream));
      if (arguments != nullptr || entry.argument_count == 0) locate(entry, arguments, results);
    });
    checksPointers_ = true;
    if (status == KILN_OK) status = call();
    checksPointers_ = false;
    __builtin_memset(locations_, 0, tensorCount(entry) * sizeof(Location));
    __builtin_memset(isInPlace_, 0, Port::countOf(entry));
    return status;
  }

 protected:
  static void takePorts(Carver& carver, const kiln_descriptor& descriptor, GpuPorts* model) {
    takeGpus(carver, descriptor, model);
    const i64 tensors = mostOf(descriptor, tensorCount);
    auto* pointers = carver.take<void*>(tensors + mostOf(descriptor, Port::countOf));
    auto* locations = carver.takeZeroed<Location>(tensors);
    auto* scalars = carver.take<i64>(tensors);
    if (model == nullptr) return;
    model->pointers_ = pointers;
    model->locations_ = locations;
    model->scalars_ = scalars;
  }

  /// Gives the call the pointers that its code expects, or fails the driver if the caller's will not do.
  void placePorts(const Planner& plan, Call& call) {
    const kiln_entry& entry = plan.entry();
    callersArguments_ = call.arguments;
    callersResults_ = call.results;
    for (int i = 0; checksPointers_ && i < tensorCount(entry) && driver_.isOk(); ++i) checkPointer(plan, i);
    for (int i = 0; i < entry.argument_count; ++i) pointers_[i] = callersPointer(entry, i);
    if (checksPointers_ && driver_.isOk()) fetchScalars(plan);

    void** ports = pointers_ + entry.argument_count;
    for (int i = 0; i < Port::countOf(entry); ++i)
      ports[i] = callersPointer(entry, Port::of(entry, i).tensor);
    for (int device = 0; device < gpuCount(); ++device) {
      layOutCopies(plan, device, plan.workspaceBytes(device),
                   [&](int port, i64 offset) { ports[port] = gpus_[device].workspace + offset; });
    }
    call.arguments = pointers_;
    call.results = ports + plan.details().uploadCount;
  }

  void copyArguments(const Planner& plan, const Gpu& gpu) const {
    forEachCopy(plan, gpu, 0, plan.details().uploadCount,
                [&](void* own, void* callers, const Gpu* holder, i64 bytes) {
                  holder != nullptr ? gpu.copy(own, gpu.context, callers, holder->context, bytes)
                                    : gpu.upload(own, callers, bytes);
                });
  }

  /// Queues the copies that need not know whether the call succeeds. Small results go to the inbox, so that
  /// they arrive in the same wait as that news.
  void sendResults(const Planner& plan, const Gpu& gpu, bool mayFail) const {
    forEachResult(plan, gpu, [&](void* own, void* callers, const Gpu* holder, u8* staged, i64 bytes) {
      if (holder != nullptr) {
        gpu.copy(callers, holder->context, own, gpu.context, bytes);
      } else if (staged != nullptr || !mayFail) {
        gpu.download(staged != nullptr ? staged : callers, own, bytes);
      }
    });
  }

  /// Completes `sendResults`, after a wait has shown that the call succeeded.
  void deliverResults(const Planner& plan, const Gpu& gpu, bool mayHaveFailed) const {
    bool isCopying = false;
    forEachResult(plan, gpu, [&](void* own, void* callers, const Gpu* holder, u8* staged, i64 bytes) {
      if (staged != nullptr) {
        __builtin_memcpy(callers, staged, bytes);
      } else if (holder == nullptr && mayHaveFailed) {
        gpu.download(callers, own, bytes);
        isCopying = true;
      }
    });
    if (isCopying) gpu.finish();
  }

 private:
  static int tensorCount(const kiln_entry& entry) { return entry.argument_count + entry.result_count; }

  static const char* nameOf(const kiln_entry& entry, int tensor) {
    const int result = tensor - entry.argument_count;
    return (result < 0 ? entry.arguments[tensor] : entry.results[result]).name;
  }

  static i64 bytesOf(const Planner& plan, int tensor) {
    const int result = tensor - plan.entry().argument_count;
    return plan[result < 0 ? plan.details().argumentBytes[tensor] : plan.details().resultBytes[result]];
  }

  void* callersPointer(const kiln_entry& entry, int tensor) const {
    const int result = tensor - entry.argument_count;
    return result < 0 ? const_cast<void*>(callersArguments_[tensor]) : callersResults_[result];
  }

  /// A device whose kernels can use this memory, or null.
  const Gpu* holderOf(const Location& location) const {
    for (int i = 0; location.isOnGpu() && i < gpuCount(); ++i) {
      if (gpus_[i].ordinal == location.ordinal &&
          (location.context == nullptr || location.context == gpus_[i].context))
        return &gpus_[i];
    }
    return nullptr;
  }

  /// Makes every device wait for what the stream holds now. The caller's context must be current.
  void followCaller(Stream stream) {
    const bool isDefault = addressOf(stream) <= kPerThreadStream;
    Context owner = nullptr;
    isDefault ? driver_(driver_.cuCtxGetCurrent, &owner) : driver_(driver_.cuStreamGetCtx, stream, &owner);
    bool isForeign = owner != nullptr;
    for (int i = 0; i < gpuCount(); ++i) isForeign = isForeign && gpus_[i].context != owner;
    // An event is recorded only in its own context.
    if (isForeign) driver_(driver_.cuStreamSynchronize, stream);

    for (int i = 0; i < gpuCount(); ++i) {
      const Gpu& gpu = gpus_[i];
      if (!isDefault && gpu.context != owner) continue;
      gpu.enter();
      driver_(driver_.cuEventRecord, gpu.event, stream);
      for (int other = 0; other < gpuCount(); ++other) {
        gpus_[other].enter();
        driver_(driver_.cuStreamWaitEvent, gpus_[other].stream, gpu.event, 0);
      }
    }
  }

  /// It comes before the plan, which needs no room for what is used in place.
  void locate(const kiln_entry& entry, const void* const* arguments, void* const* results) {
    if (results == nullptr && entry.result_count > 0) return;
    callersArguments_ = arguments;
    callersResults_ = results;
    gpus_[0].enter();
    for (int i = 0; i < tensorCount(entry); ++i) {
      const Address address = addressOf(callersPointer(entry, i));
      if (address == 0) continue;
      auto& [memoryType, ordinal, context, rangeStart, rangeSize] = locations_[i];
      int asked[] = {kPointerMemoryType, kPointerOrdinal, kPointerContext, kPointerRangeStart,
                     kPointerRangeSize};
      void* answers[] = {&memoryType, &ordinal, static_cast<void*>(&context), &rangeStart, &rangeSize};
      const Result result =
          driver_.ask(driver_.cuPointerGetAttributes, sizeof asked / sizeof *asked, asked, answers, address);
      // NVIDIA documents both this error and an answer of zeros for memory that the driver does not know.
      if (result != kInvalidContext) driver_.check(driver_.cuPointerGetAttributes.name, result);
    }
    for (int i = 0; i < Port::countOf(entry); ++i) {
      const Port port = Port::of(entry, i);
      const Gpu* holder = holderOf(locations_[port.tensor]);
      isInPlace_[i] = holder != nullptr && holder->context == gpus_[port.device].context &&
                      addressOf(callersPointer(entry, port.tensor)) % kInPlaceAlignment == 0;
    }
  }

  /// Refuses what would make a kernel fault, after which the process could use the GPU no more.
  void checkPointer(const Planner& plan, int tensor) {
    const kiln_entry& entry = plan.entry();
    const Location& location = locations_[tensor];
    const void* pointer = callersPointer(entry, tensor);
    const i64 bytes = bytesOf(plan, tensor);
    const auto refuse = [&] {
      Text text = driver_.fail(KILN_INVALID_ARGUMENT);
      text << '`' << nameOf(entry, tensor) << "` of `" << entry.name << "` ";
      return text;
    };
    for (int other = entry.argument_count; other < tensor; ++other) {
      if (!overlap(pointer, bytes, callersPointer(entry, other), bytesOf(plan, other))) continue;
      refuse() << "overlaps the result `" << nameOf(entry, other) << '`';
      return;
    }
    if (bytes == 0 || !location.isOnGpu()) return;
    const Address offset = addressOf(pointer) - location.rangeStart;
    if (holderOf({kDeviceMemory, location.ordinal}) == nullptr) {
      refuse() << "is on cuda:" << i64{location.ordinal}
               << ", which the model does not use; copy it to cuda:" << i64{gpus_[0].ordinal}
               << ", or open the model with the devices `cuda:" << i64{location.ordinal} << '`';
    } else if (holderOf(location) == nullptr) {
      refuse() << "belongs to a context other than the primary one of cuda:" << i64{location.ordinal};
    } else if (offset < location.rangeSize && location.rangeSize - offset < static_cast<u64>(bytes)) {
      refuse() << "needs " << Bytes{bytes} << ", but its allocation ends after "
               << Bytes{static_cast<i64>(location.rangeSize - offset)};
    }
  }

  /// The host reads these itself, and the caller's stream may still be writing any that is not pageable.
  void fetchScalars(const Planner& plan) {
    u32 awaited = 0;
    for (int i = 0; i < plan.entry().argument_count; ++i) {
      if (plan.entry().arguments[i].rank > 0 || locations_[i].memoryType == 0) continue;
      const Gpu* holder = holderOf(locations_[i]);
      awaited |= 1U << (holder != nullptr ? holder->number : 0);
      if (holder == nullptr) continue;
      holder->download(&scalars_[i], pointers_[i], bytesOf(plan, i));
      pointers_[i] = &scalars_[i];
    }
    for (int device = 0; device < gpuCount(); ++device) {
      if ((awaited >> device & 1U) != 0) gpus_[device].finish();
    }
  }

  template <class Copy>
  void forEachCopy(const Planner& plan, const Gpu& gpu, int first, int end, Copy copy) const {
    const kiln_entry& entry = plan.entry();
    for (int i = first; i < end; ++i) {
      const Port port = Port::of(entry, i);
      if (port.device != gpu.number || isInPlace_[i] || plan[port.bytes] == 0) continue;
      copy(pointers_[entry.argument_count + i], callersPointer(entry, port.tensor),
           holderOf(locations_[port.tensor]), plan[port.bytes]);
    }
  }

  /// `staged` is a host result's place in the inbox, or null if there is no room.
  template <class Copy>
  void forEachResult(const Planner& plan, const Gpu& gpu, Copy copy) const {
    i64 used = 0;
    forEachCopy(plan, gpu, plan.details().uploadCount, Port::countOf(plan.entry()),
                [&](void* own, void* callers, const Gpu* holder, i64 bytes) {
                  const bool isStaged = holder == nullptr && bytes <= kInboxValueBytes - used;
                  copy(own, callers, holder, isStaged ? gpu.inboxValues + used : nullptr, bytes);
                  if (isStaged) used = endAfter(used, bytes);
                });
  }

  const void* const* callersArguments_;
  void* const* callersResults_;
  void** pointers_;      // The arguments as the host reads them, and then the ports.
  Location* locations_;  // Of the arguments, and then of the results.
  i64* scalars_;         // The values of those arguments that came on a GPU.
  bool checksPointers_;
};

}  // namespace
}  // namespace kn::cuda
