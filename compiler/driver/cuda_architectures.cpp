#include "compiler/driver/cuda_architectures.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "compiler/support/device_error.h"
#include "compiler/support/diagnostic.h"
#include "compiler/toolchain/nvrtc.h"

namespace kiln::driver {
namespace {

/// Whether NVRTC knows it is found out later, since reports do without NVRTC.
int generationOf(const std::string& architecture) {
  const bool isKnownForm = architecture.starts_with("sm_") || architecture.starts_with("compute_");
  const int number = isKnownForm ? std::atoi(architecture.c_str() + architecture.find('_') + 1) : 0;
  if (number <= 0)
    throw OptionError("`{}` is no CUDA architecture; write one as `sm_80`, or `native`", architecture);
  return number;
}

/// The compute capability of each GPU, as 75 for 7.5. The driver stays loaded: it is not safe to unload.
std::vector<int> capabilitiesOfGpus() {
  constexpr int kMajor = 75;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
  constexpr int kMinor = 76;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  const auto succeeds = [&]<class... Args>(const char* name, Args... args) {
    void* function = driver ? dlsym(driver, name) : nullptr;
    return function && reinterpret_cast<int (*)(Args...)>(function)(args...) == 0;
  };
  int count = 0;
  if (!succeeds("cuInit", 0U) || !succeeds("cuDeviceGetCount", &count)) return {};
  std::vector<int> capabilities;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    int major = 0;
    int minor = 0;
    if (succeeds("cuDeviceGet", &device, ordinal) &&
        succeeds("cuDeviceGetAttribute", &major, kMajor, device) &&
        succeeds("cuDeviceGetAttribute", &minor, kMinor, device))
      capabilities.push_back(10 * major + minor);
  }
  return capabilities;
}

}  // namespace

std::vector<std::string> nativeCudaArchitectures() {
  const std::vector<int> capabilities = capabilitiesOfGpus();
  if (capabilities.empty()) return {};
  const toolchain::NvrtcInfo nvrtc = toolchain::nvrtcInfo();
  std::vector<std::string> names;
  for (const int capability : capabilities) {
    const auto newer = std::ranges::upper_bound(nvrtc.architectures, capability);
    if (newer == nvrtc.architectures.begin()) continue;  // Perhaps it only drives a display.
    // For a GPU that NVRTC does not know, the driver compiles the PTX of the latest one before it.
    const int known = *std::prev(newer);
    names.push_back(fmt::format("{}_{}", known == capability ? "sm" : "compute", known));
  }
  if (names.empty()) {
    throw DeviceError("the GPU is sm_{}, and NVRTC {} compiles only for sm_{} and later",
                      std::ranges::max(capabilities), nvrtc.version, nvrtc.architectures.front());
  }
  return names;
}

std::vector<std::string> resolveCudaArchitectures(const std::vector<std::string>& names) {
  if (names.empty()) return {"sm_80", "sm_90"};
  std::vector<std::string> resolved = names;
  if (std::erase(resolved, "native") > 0) {
    const std::vector<std::string> native = nativeCudaArchitectures();
    if (native.empty()) {
      throw DeviceError(
          "the CUDA architecture `native` needs a GPU, and none was found\n"
          "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or name an architecture such as `sm_80`.");
    }
    resolved.insert(resolved.end(), native.begin(), native.end());
  }
  for (const std::string& name : resolved) generationOf(name);
  std::ranges::sort(resolved, {},
                    [](const std::string& name) { return std::pair(generationOf(name), name); });
  resolved.erase(std::ranges::unique(resolved).begin(), resolved.end());
  return resolved;
}

}  // namespace kiln::driver
