#include <elf.h>

#include <cstring>

#include "tests/cuda/standin/functions.h"
#include "tests/cuda/standin/machine.h"
#include "tests/cuda/standin/ptx/launch.h"

namespace kiln::standin {
namespace {

void checkCubin(const void* image) {
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  require(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == EM_CUDA && header.e_type == ET_EXEC,
          "the image is an ELF file, but not a cubin", kInvalidImage);
}

void checkShape(const char* what, const Dimensions& shape, const Dimensions& limit) {
  if (shape.x - 1 >= limit.x || shape.y - 1 >= limit.y || shape.z - 1 >= limit.z) {
    throw Failure(kInvalidValue, "a {} of {} x {} x {} is empty or too large", what, shape.x, shape.y,
                  shape.z);
  }
}

void checkLimits(const Kernel& kernel, const LaunchRequest& request) {
  checkShape("grid", request.grid, kLargestGrid);
  checkShape("block", request.block, kLargestBlock);
  if (request.block.count() > kernel.maxThreads) {
    throw Failure(kInvalidValue, "`{}` takes at most {} threads in a block, not {}", kernel.name,
                  kernel.maxThreads, request.block.count());
  }
  if (const uint64_t bytes = kernel.sharedBytes + request.dynamicSharedBytes; bytes > kMaxSharedBytes) {
    throw Failure(kInvalidValue, "`{}` would need {} bytes of shared memory; the limit is {}", kernel.name,
                  bytes, kMaxSharedBytes);
  }
}

std::vector<std::byte> packParameters(const Kernel& kernel, void** arguments) {
  std::vector<std::byte> bytes(kernel.parameterBytes);
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    require(arguments && arguments[i], "an argument is missing");
    std::memcpy(&bytes[kernel.parameters[i].offset], arguments[i], kernel.parameters[i].bytes);
  }
  return bytes;
}

}  // namespace

/// The stand-in is like a GPU that is newer than every cubin.
int cuModuleLoadData(ModuleHandle* module, const void* image) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    const int device = machine.currentDevice();
    require(module && image, "a pointer is null");
    const auto* text = static_cast<const char*>(image);
    if (std::strncmp(text, ELFMAG, SELFMAG) == 0) {
      checkCubin(image);
      return kNoBinary;
    }
    auto code = std::make_unique<Module>(text, machine.memory, device);
    if (code->capability > machine.config.capability) return kNoBinary;
    if (!code->variables.empty() && machine.memory.usedBytes(device) > machine.config.memory_bytes)
      return kOutOfMemory;
    *module = machine.modules.add({device, std::move(code)});
    ++machine.counters.modules;
    return kSuccess;
  });
}

int cuModuleUnload(ModuleHandle module) {
  return serve(__func__, CallKind::Cleanup, [&](Machine& machine) {
    machine.synchronizeDevice(machine.modules.getOn(machine.currentDevice(), module).device);
    machine.functions.removeIf([&](const Function& function) { return function.module == module; });
    machine.modules.remove(module);
    --machine.counters.modules;
    return kSuccess;
  });
}

int cuModuleGetFunction(FunctionHandle* function, ModuleHandle module, const char* name) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(function && name, "a pointer is null");
    const auto& [device, code] = machine.modules.getOn(machine.currentDevice(), module);
    const auto found = code->kernels.find(name);
    if (found == code->kernels.end()) throw Failure(kNotFound, "the module has no kernel `{}`", name);
    *function = machine.functions.add({device, module, &found->second});
    return kSuccess;
  });
}

int cuModuleGetGlobal_v2(Address* address, size_t* size, ModuleHandle module, const char* name) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(name && (address || size), "a pointer is null");
    const Module& code = *machine.modules.getOn(machine.currentDevice(), module).code;
    const auto found = code.variables.find(name);
    if (found == code.variables.end()) throw Failure(kNotFound, "the module has no variable `{}`", name);
    if (address) *address = found->second->base;
    if (size) *size = found->second->size;
    return kSuccess;
  });
}

int cuLaunchKernel(FunctionHandle function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                   unsigned blockY, unsigned blockZ, unsigned sharedBytes, StreamHandle stream,
                   void** arguments, void** extra) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    const int device = machine.currentDevice();
    const Kernel& kernel = *machine.functions.getOn(device, function).kernel;
    require(!extra, "the stand-in takes arguments only as a list of pointers", kNotSupported);
    LaunchRequest request = {.device = device,
                             .grid = {gridX, gridY, gridZ},
                             .block = {blockX, blockY, blockZ},
                             .dynamicSharedBytes = sharedBytes,
                             .parameters = packParameters(kernel, arguments),
                             .dropsBarriers = machine.config.drop_barriers != 0,
                             .checksGlobalRaces = machine.config.global_races != 0};
    checkLimits(kernel, request);
    const uint64_t blocks = request.grid.count();
    const uint64_t threads = blocks * request.block.count();
    machine.enqueue(
        stream, "kernel `" + kernel.name + "`", [&kernel, &machine, request = std::move(request)]() mutable {
          machine.counters.global_loads += runKernel(kernel, request, machine.memory, machine.races);
        });
    ++machine.counters.launches;
    machine.counters.blocks += blocks;
    machine.log.launch(device, kernel.name, blocks, threads);
    return kSuccess;
  });
}

}  // namespace kiln::standin
