#include <algorithm>
#include <cstring>

#include "tests/cuda/standin/functions.h"
#include "tests/cuda/standin/machine.h"

namespace kiln::standin {
namespace {

uint64_t freeBytes(Machine& machine) {
  return std::max<int64_t>(0,
                           machine.config.memory_bytes - machine.memory.usedBytes(machine.currentDevice()));
}

using Pinned = std::shared_ptr<std::vector<std::byte>>;

/// The pinned allocation that the address is in, or null.
Pinned pinnedAt(const Machine& machine, Address address) {
  auto found = machine.pinned.upper_bound(address);
  if (found == machine.pinned.begin()) return nullptr;
  --found;
  return address - found->first < found->second->size() ? found->second : nullptr;
}

/// The host's end of a copy.
class HostRange {
 public:
  HostRange(const Machine& machine, const void* pointer, size_t size) {
    const auto address = reinterpret_cast<Address>(pointer);
    require(pointer && !Memory::isGlobal(address), "the host's pointer is null, or a device's");
    const Pinned pinned = pinnedAt(machine, address);
    require(pinned == pinnedAt(machine, address + size - 1), "the host's bytes are only partly pinned");
    isPageable_ = !pinned;
    pinned_ = pinned;
  }

  bool isPageable() const { return isPageable_; }
  void checkAlive() const {
    require(isPageable_ || !pinned_.expired(), "its pinned memory has been freed", kIllegalAddress);
  }

 private:
  bool isPageable_;
  Pinned::weak_type pinned_;
};

/// Memory that the driver does not know has attributes of zero.
void describePointer(const Machine& machine, Address address, int attribute, void* value) {
  const Region* region = Memory::isGlobal(address) ? machine.memory.near(address) : nullptr;
  if (region && !region->holds(address, 1)) region = nullptr;
  const Pinned pinned = pinnedAt(machine, address);
  const auto give = [&]<class T>(T answer) { output(static_cast<T*>(value)) = answer; };
  switch (attribute) {
    case kPointerContext: return give(region ? contextOf(region->device) : ContextHandle{});
    case kPointerMemoryType: return give(region ? kDeviceMemory : pinned ? kHostMemory : 0);
    case kPointerOrdinal: return give(region ? region->device : 0);
    case kPointerRangeStart:
      return give(region ? region->base : pinned ? reinterpret_cast<Address>(pinned->data()) : 0);
    case kPointerRangeSize: return give(region ? region->size : pinned ? pinned->size() : 0);
    default: throw Failure(kInvalidValue, "the stand-in lacks the attribute {}", attribute);
  }
}

void enqueueCopy(Machine& machine, StreamHandle stream, Address to, int toDevice, Address from,
                 int fromDevice, size_t size) {
  const Range target = {to, size, true};
  const Range source = {from, size, false};
  machine.memory.holderOf(target, toDevice, kInvalidValue);
  machine.memory.holderOf(source, fromDevice, kInvalidValue);
  require(to + size <= from || from + size <= to, "the source and the destination overlap");
  machine.enqueue(stream, "a copy",
                  [=, &memory = machine.memory] {
                    std::memcpy(memory.access(target, toDevice), memory.access(source, fromDevice), size);
                  },
                  {target, source});
  const bool isDirect = machine.contexts[toDevice].peers.contains(fromDevice) ||
                        machine.contexts[fromDevice].peers.contains(toDevice);
  (toDevice == fromDevice ? machine.counters.bytes_within_device
   : isDirect             ? machine.counters.bytes_peer_to_peer
                          : machine.counters.bytes_through_host) += size;
  machine.log.copy(machine.currentDevice(), toDevice == fromDevice ? "within_device" : "between_devices",
                   size);
}

/// Queues work on one range of the current device.
void enqueueOnRange(Machine& machine, StreamHandle stream, const char* what, const Range& range,
                    std::function<void(std::byte*)> work) {
  const int device = machine.currentDevice();
  machine.memory.holderOf(range, device, kInvalidValue);
  machine.enqueue(
      stream, what,
      [=, work = std::move(work), &memory = machine.memory] { work(memory.access(range, device)); }, {range});
}

}  // namespace

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    output(free) = freeBytes(machine);
    output(total) = machine.config.memory_bytes;
    return kSuccess;
  });
}

int cuMemAlloc_v2(Address* address, size_t size) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(address && size > 0, "the size is 0, or the pointer for the result is null");
    if (size > freeBytes(machine)) return kOutOfMemory;
    const Region* region = machine.memory.allocate(machine.currentDevice(), size, !machine.config.dry_run);
    if (!region) return kOutOfMemory;
    machine.allocations.insert(*address = region->base);
    ++machine.counters.allocations;
    machine.counters.allocated_bytes += size;
    return kSuccess;
  });
}

/// Like the driver, it first waits for its own device, and for no other.
int cuMemFree_v2(Address address) {
  return serve(__func__, CallKind::Cleanup, [&](Machine& machine) {
    const int device = machine.currentDevice();
    require(machine.allocations.contains(address), "the address is not that of a live allocation");
    machine.counters.allocated_bytes -= machine.memory.holderOf({address, 0}, device, kInvalidValue).size;
    --machine.counters.allocations;
    machine.synchronizeDevice(device);
    machine.allocations.erase(address);
    machine.memory.release(address);
    return kSuccess;
  });
}

int cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    machine.currentDevice();
    require(size > 0 && (flags & ~kHostAllocPortable) == 0, "the size is 0, or the flags are unknown");
    const auto bytes = std::make_shared<std::vector<std::byte>>(size);
    poison(*bytes);
    output(pointer) = bytes->data();
    machine.pinned[reinterpret_cast<Address>(*pointer)] = bytes;
    ++machine.counters.pinned_allocations;
    return kSuccess;
  });
}

/// NVIDIA does not promise that it waits for copies.
int cuMemFreeHost(void* pointer) {
  return serve(__func__, CallKind::Cleanup, [&](Machine& machine) {
    machine.currentDevice();
    require(machine.pinned.erase(reinterpret_cast<Address>(pointer)) == 1,
            "the pointer is not that of a live pinned allocation");
    --machine.counters.pinned_allocations;
    return kSuccess;
  });
}

int cuPointerGetAttributes(unsigned count, int* attributes, void** values, Address address) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(attributes && values, "the attributes or their places are null");
    for (unsigned i = 0; i < count; ++i) describePointer(machine, address, attributes[i], values[i]);
    return kSuccess;
  });
}

/// Pageable memory is staged before the call returns, so the caller may then reuse it. Pinned memory is read
/// only when the copy runs.
int cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t size, StreamHandle stream) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    if (size == 0) return kSuccess;
    const HostRange host(machine, from, size);
    machine.memory.holderOf({to, size}, machine.currentDevice(), kInvalidValue);
    const auto* bytes = static_cast<const std::byte*>(from);
    const size_t stagedBytes = host.isPageable() && !machine.config.dry_run ? size : 0;
    enqueueOnRange(machine, stream, "a copy from the host", {to, size, true},
                   [=, staged = std::vector(bytes, bytes + stagedBytes)](std::byte* target) {
                     host.checkAlive();
                     std::memcpy(target, host.isPageable() ? staged.data() : bytes, size);
                   });
    machine.counters.bytes_to_device += size;
    machine.log.hostCopy(machine.currentDevice(), "to_device", size, host.isPageable());
    return kSuccess;
  });
}

/// NVIDIA says only that a copy to pageable memory "might be synchronous", so this one is not.
int cuMemcpyDtoHAsync_v2(void* to, Address from, size_t size, StreamHandle stream) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    if (size == 0) return kSuccess;
    const HostRange host(machine, to, size);
    enqueueOnRange(machine, stream, "a copy to the host", {from, size, false}, [=](const std::byte* source) {
      host.checkAlive();
      std::memcpy(to, source, size);
    });
    if (machine.config.dry_run) std::memset(to, 0, size);
    machine.counters.bytes_to_host += size;
    machine.log.hostCopy(machine.currentDevice(), "to_host", size, host.isPageable());
    return kSuccess;
  });
}

int cuMemcpyDtoDAsync_v2(Address to, Address from, size_t size, StreamHandle stream) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    if (size > 0)
      enqueueCopy(machine, stream, to, machine.currentDevice(), from, machine.currentDevice(), size);
    return kSuccess;
  });
}

int cuMemcpyPeerAsync(Address to, ContextHandle toContext, Address from, ContextHandle fromContext,
                      size_t size, StreamHandle stream) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    if (size > 0)
      enqueueCopy(machine, stream, to, machine.deviceOf(toContext), from, machine.deviceOf(fromContext),
                  size);
    return kSuccess;
  });
}

int cuMemsetD8Async(Address to, unsigned char value, size_t size, StreamHandle stream) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    if (size == 0) return kSuccess;
    enqueueOnRange(machine, stream, "a memset", {to, size, true},
                   [=](std::byte* target) { std::memset(target, value, size); });
    machine.log.copy(machine.currentDevice(), "fill", size);
    return kSuccess;
  });
}

}  // namespace kiln::standin
