#include <algorithm>
#include <cstdio>

#include "tests/cuda/standin/functions.h"
#include "tests/cuda/standin/machine.h"

namespace kiln::standin {
namespace {

struct StatusText {
  int status;
  const char* name;
  const char* meaning;
};

#define KILN_STANDIN_TEXT(name, official, value, text) {name, #official, text},
constexpr StatusText kStatusTexts[] = {KILN_STANDIN_STATUSES(KILN_STANDIN_TEXT)};
#undef KILN_STANDIN_TEXT

int describeStatus(int status, const char* StatusText::* part, const char** text) {
  const StatusText* found = std::ranges::find(kStatusTexts, status, &StatusText::status);
  *text = found == std::end(kStatusTexts) ? nullptr : found->*part;
  return *text ? kSuccess : kInvalidValue;
}

int64_t attributeOf(const Machine& machine, int attribute) {
  switch (attribute) {
    case kMaxThreadsPerBlock: return kMaxThreads;
    case kMaxBlockX: return kLargestBlock.x;
    case kMaxBlockY: return kLargestBlock.y;
    case kMaxBlockZ: return kLargestBlock.z;
    case kMaxGridX: return kLargestGrid.x;
    case kMaxGridY: return kLargestGrid.y;
    case kMaxGridZ: return kLargestGrid.z;
    case kMaxSharedPerBlock: return kMaxSharedBytes;
    case kWarpSize: return kLanes;
    case kMultiprocessors: return 4;
    case kMaxThreadsPerMultiprocessor: return 2 * kMaxThreads;
    case kCapabilityMajor: return machine.config.capability / 10;
    case kCapabilityMinor: return machine.config.capability % 10;
    default: throw Failure(kInvalidValue, "the stand-in does not know attribute {}", attribute);
  }
}

/// What is destroyed here stays in the counters, since its maker did not release it.
void resetDevice(Machine& machine, int device) {
  machine.synchronizeDevice(device);
  const auto isOnDevice = [&](const auto& object) { return object.device == device; };
  machine.blasHandles.removeIf(isOnDevice);
  machine.solverHandles.removeIf(isOnDevice);
  std::erase_if(machine.fftPlans, [&](const auto& entry) { return isOnDevice(entry.second); });
  machine.events.removeIf(isOnDevice);
  machine.streams.removeIf(isOnDevice);
  machine.functions.removeIf(isOnDevice);
  machine.modules.removeIf(isOnDevice);
  machine.memory.releaseAllOn(device);
  std::erase_if(machine.allocations, [&](Address address) { return !machine.memory.near(address); });
  machine.contexts[device].peers.clear();
  for (auto& [other, context] : machine.contexts) context.peers.erase(device);
}

}  // namespace

int cuGetErrorName(int status, const char** text) { return describeStatus(status, &StatusText::name, text); }

int cuGetErrorString(int status, const char** text) {
  return describeStatus(status, &StatusText::meaning, text);
}

/// NVRTC loads any driver that it finds, and crashes unless this is there.
int cuGetExportTable(const void**, const void*) { return kNotSupported; }

int cuInit(unsigned flags) {
  return serve(__func__, CallKind::Start, [&](Machine& machine) {
    require(flags == 0, "the flags must be 0");
    return machine.config.devices > 0 ? kSuccess : kNoDevice;
  });
}

int cuDriverGetVersion(int* version) {
  return serve(__func__, CallKind::Start, [&](Machine& machine) {
    output(version) = static_cast<int>(machine.config.driver_version);
    return kSuccess;
  });
}

int cuDeviceGetCount(int* count) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    output(count) = static_cast<int>(machine.config.devices);
    return kSuccess;
  });
}

int cuDeviceGet(int* device, int ordinal) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    output(device) = machine.checkDevice(ordinal);
    return kSuccess;
  });
}

int cuDeviceGetName(char* name, int size, int device) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(name && size > 0, "there is no room for the name");
    std::snprintf(name, size, "Kiln stand-in %d", machine.checkDevice(device));
    return kSuccess;
  });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    machine.checkDevice(device);
    output(value) = static_cast<int>(attributeOf(machine, attribute));
    return kSuccess;
  });
}

int cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    machine.checkDevice(device);
    output(bytes) = machine.config.memory_bytes;
    return kSuccess;
  });
}

int cuDeviceCanAccessPeer(int* can, int device, int peer) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    output(can) = machine.checkDevice(device) != machine.checkDevice(peer) && machine.config.peer_access;
    return kSuccess;
  });
}

int cuDevicePrimaryCtxRetain(ContextHandle* context, int device) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    output(context) = contextOf(machine.checkDevice(device));
    ++machine.contexts[device].retains;
    ++machine.counters.context_retains;
    return kSuccess;
  });
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return serve(__func__, CallKind::Cleanup, [&](Machine& machine) {
    Context& context = machine.contexts[machine.checkDevice(device)];
    require(context.retains > 0, "the context is not retained", kInvalidContext);
    --machine.counters.context_retains;
    if (--context.retains == 0) resetDevice(machine, device);
    return kSuccess;
  });
}

int cuCtxGetCurrent(ContextHandle* context) {
  return serve(__func__, CallKind::Context, [&](Machine&) {
    output(context) = currentContext;
    return kSuccess;
  });
}

/// A primary context keeps its handle when it is reset, and may be current though it cannot be used.
int cuCtxSetCurrent(ContextHandle context) {
  return serve(__func__, CallKind::Context, [&](Machine& machine) {
    require(static_cast<uintptr_t>(context) <= machine.config.devices, "there is no such context",
            kInvalidContext);
    currentContext = context;
    return kSuccess;
  });
}

int cuCtxEnablePeerAccess(ContextHandle context, unsigned flags) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    const int device = machine.currentDevice();
    const int peer = machine.deviceOf(context);
    require(flags == 0, "the flags must be 0");
    require(peer != device, "a context is not its own peer", kInvalidContext);
    if (!machine.config.peer_access) return kPeerUnsupported;
    return machine.contexts[device].peers.insert(peer).second ? kSuccess : kPeerAlreadyEnabled;
  });
}

}  // namespace kiln::standin
