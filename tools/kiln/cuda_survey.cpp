#include "tools/kiln/cuda_survey.h"

#include <dlfcn.h>
#include <link.h>

#include <array>

#include "codegen_templates/cuda/library_search.h"
#include "compiler/support/device_error.h"
#include "compiler/toolchain/nvrtc.h"
#include "compiler/toolchain/nvrtc_library.h"

namespace kiln::cli {
namespace {

/// It stays loaded: NVIDIA's libraries are not safe to unload.
class LoadedLibrary {
 public:
  explicit LoadedLibrary(void* handle) : handle_(handle) {}

  /// The function's status, which is 0 for success, or -1 if there is no such function.
  template <class... Args>
  int call(const char* name, Args... args) const {
    void* function = handle_ ? dlsym(handle_, name) : nullptr;
    return function ? reinterpret_cast<int (*)(Args...)>(function)(args...) : -1;
  }

  std::string path() const {
    const link_map* map = nullptr;
    dlinfo(handle_, RTLD_DI_LINKMAP, &map);
    return map->l_name;
  }

 private:
  void* handle_;
};

CudaComponent surveyNvrtc() {
  try {
    const toolchain::NvrtcInfo info = toolchain::nvrtcInfo();
    return {info.version, info.path};
  } catch (const DeviceError& error) {
    return {.advice = error.what()};
  }
}

CudaComponent surveyDriver(const LoadedLibrary& driver) {
  int version = 0;
  if (driver.call("cuDriverGetVersion", &version) != 0) {
    return {.advice = "cannot find libcuda.so.1, which runs CUDA models\nInstall NVIDIA's driver."};
  }
  return {fmt::format("{}.{}", version / 1000, version % 1000 / 10), driver.path()};
}

/// It is sought as a built library would seek it.
CudaComponent surveyVendor(const kn::cuda::NvidiaLibrary& wanted, const char* getProperty) {
  constexpr int kMajorVersion = 0;
  constexpr int kMinorVersion = 1;
  const kn::cuda::LibrarySearch search(wanted, toolchain::cudaDriverVersion());
  if (!search.handle()) {
    char advice[1024];
    search.explain(kn::Text(advice));
    return {.advice = advice};
  }
  const LoadedLibrary library(search.handle());
  int major = 0;
  int minor = 0;
  if (library.call(getProperty, kMajorVersion, &major) != 0 ||
      library.call(getProperty, kMinorVersion, &minor) != 0) {
    return {.advice =
                fmt::format("{} does not give its version\nInstall {} again.", library.path(), wanted.title)};
  }
  return {fmt::format("{}.{}", major, minor), library.path()};
}

CudaDevice surveyDevice(const LoadedLibrary& driver, int ordinal) {
  constexpr int kCapabilityMajor = 75;
  constexpr int kCapabilityMinor = 76;
  std::array<char, 256> name{};
  int device = 0;
  int major = 0;
  int minor = 0;
  size_t bytes = 0;
  driver.call("cuDeviceGet", &device, ordinal);
  driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, device);
  driver.call("cuDeviceGetAttribute", &major, kCapabilityMajor, device);
  driver.call("cuDeviceGetAttribute", &minor, kCapabilityMinor, device);
  driver.call("cuDeviceTotalMem_v2", &bytes, device);
  return {name.data(), fmt::format("sm_{}{}", major, minor), bytes};
}

}  // namespace

CudaSurvey surveyCuda() {
  const LoadedLibrary driver(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL));
  CudaSurvey survey = {surveyNvrtc(), surveyDriver(driver),
                       surveyVendor(kn::cuda::kCublas, "cublasGetProperty"),
                       surveyVendor(kn::cuda::kCusolver, "cusolverGetProperty"),
                       surveyVendor(kn::cuda::kCufft, "cufftGetProperty")};
  if (survey.driver.version.empty()) return survey;
  int count = 0;
  int status = driver.call("cuInit", 0U);
  if (status == 0) status = driver.call("cuDeviceGetCount", &count);
  for (int ordinal = 0; ordinal < count; ++ordinal) survey.devices.push_back(surveyDevice(driver, ordinal));
  if (status != 0) {
    const char* reason = nullptr;
    driver.call("cuGetErrorString", status, &reason);
    survey.deviceAdvice = fmt::format("the driver says: {}\nCheck `nvidia-smi` and CUDA_VISIBLE_DEVICES.",
                                      reason ? reason : "unknown error");
  }
  return survey;
}

}  // namespace kiln::cli
