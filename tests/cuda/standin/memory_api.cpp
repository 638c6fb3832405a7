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

void checkHostPointer(const void* pointer) {
  require(pointer && !Memory::isGlobal(reinterpret_cast<Address>(pointer)),
          "the host's pointer is null, or a device's");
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

/// Pageable memory is staged before the call returns, so the caller may then reuse it.
int cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t size, StreamHandle stream) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    if (size == 0) return kSuccess;
    checkHostPointer(from);
    machine.memory.holderOf({to, size}, machine.currentDevice(), kInvalidValue);
    const auto* bytes = static_cast<const std::byte*>(from);
    enqueueOnRange(machine, stream, "a copy from the host", {to, size, true},
                   [staged = std::vector(bytes, bytes + size)](std::byte* target) {
                     std::ranges::copy(staged, target);
                   });
    machine.counters.bytes_to_device += size;
    machine.log.copy(machine.currentDevice(), "to_device", size);
    return kSuccess;
  });
}

/// NVIDIA says only that a copy to pageable memory "might be synchronous", so this one is not.
int cuMemcpyDtoHAsync_v2(void* to, Address from, size_t size, StreamHandle stream) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    if (size == 0) return kSuccess;
    checkHostPointer(to);
    enqueueOnRange(machine, stream, "a copy to the host", {from, size, false},
                   [=](const std::byte* source) { std::memcpy(to, source, size); });
    if (machine.config.dry_run) std::memset(to, 0, size);
    machine.counters.bytes_to_host += size;
    machine.log.copy(machine.currentDevice(), "to_host", size);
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
