#include <dlfcn.h>
#include <gnu/libc-version.h>

#include <array>

#include "compiler/driver/compile.h"
#include "runtime/machine.h"
#include "runtime/text.h"
#include "tools/kiln/commands.h"
#include "tools/kiln/output.h"

namespace kiln::cli {
namespace {

constexpr const char* kCudaLibraries[] = {"libcuda.so.1", "libnvrtc.so.13", "libnvrtc.so.12",
                                          "libcublas.so.13", "libcublas.so.12"};

/// What is found stays loaded: NVIDIA's libraries are not safe to unload.
void* load(const char* name) { return dlopen(name, RTLD_LAZY | RTLD_LOCAL); }

std::vector<std::string> findCudaLibraries() {
  std::vector<std::string> found;
  for (const char* name : kCudaLibraries) {
    if (load(name)) found.emplace_back(name);
  }
  return found;
}

/// Whether the driver has this function, and it succeeds.
template <class... Args>
bool callDriver(void* driver, const char* name, Args... args) {
  void* function = dlsym(driver, name);
  return function && reinterpret_cast<int (*)(Args...)>(function)(args...) == 0;
}

std::vector<std::string> findCudaDevices() {
  void* driver = load(kCudaLibraries[0]);
  int count = 0;
  if (!driver || !callDriver(driver, "cuInit", 0U) || !callDriver(driver, "cuDeviceGetCount", &count))
    return {};
  std::vector<std::string> names;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    std::array<char, 256> name{};
    int device = 0;
    if (callDriver(driver, "cuDeviceGet", &device, ordinal) &&
        callDriver(driver, "cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, device)) {
      names.emplace_back(name.data());
    }
  }
  return names;
}

int doctor(const CommandLine& line) {
  if (!line.operands.empty()) throw Error(Fault::Usage, "unexpected {}", quote(line.operands[0]));
  const ToolchainInfo info = toolchainInfo();
  const std::vector<std::string> libraries = findCudaLibraries();
  const std::vector<std::string> devices = findCudaDevices();
  if (line.has("json")) {
    Json::object()
        .set("kiln", info.kilnVersion)
        .set("abi", KILN_ABI_VERSION)
        .set("llvm", info.llvmVersion)
        .set("glibc", gnu_get_libc_version())
        .set("targets", Json::array().push("cpu"))
        .set("cpu", info.cpu)
        .set("cpu_features", info.cpuFeatures)
        .set("cpus", usableCpus())
        .set("available_bytes", availableMemory())
        .set("cuda_libraries", libraries)
        .set("cuda_devices", devices)
        .print();
    return 0;
  }
  Table table("<<");
  table.add({"Kiln", fmt::format("{} (ABI {})", info.kilnVersion, KILN_ABI_VERSION)});
  table.add({"LLVM", info.llvmVersion});
  table.add({"glibc", gnu_get_libc_version()});
  table.add({"Targets", "cpu (this Kiln has no CUDA back end)"});
  table.add({"CPU", fmt::format("{}, {} usable", info.cpu, usableCpus())});
  table.add({"CPU features", join(info.cpuFeatures, " ")});
  table.add({"Memory", formatBytes(availableMemory()) + " available"});
  table.add({"CUDA libraries", libraries.empty() ? "none found" : join(libraries)});
  table.add({"CUDA devices", devices.empty() ? "none found" : join(devices)});
  table.print();
  return 0;
}

}  // namespace

Command doctorCommand() {
  return {"doctor", "", "Report versions, CPU features and the devices found", {}, doctor};
}

}  // namespace kiln::cli
