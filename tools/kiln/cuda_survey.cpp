#include "tools/kiln/cuda_survey.h"

#include <dlfcn.h>
#include <link.h>

#include <array>

#include "compiler/support/device_error.h"
#include "compiler/toolchain/nvrtc.h"

namespace kiln::cli {
namespace {

/// It stays loaded: NVIDIA's libraries are not safe to unload.
class NvidiaLibrary {
 public:
  NvidiaLibrary(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (!handle_) handle_ = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    }
  }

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
  void* handle_ = nullptr;
};

CudaComponent surveyNvrtc() {
  try {
    const toolchain::NvrtcInfo info = toolchain::nvrtcInfo();
    return {info.version, info.path};
  } catch (const DeviceError& error) {
    return {.advice = error.what()};
  }
}

CudaComponent surveyDriver(const NvidiaLibrary& driver) {
  int version = 0;
  if (driver.call("cuDriverGetVersion", &version) != 0) {
    return {.advice = "cannot find libcuda.so.1, which runs CUDA models\nInstall NVIDIA's driver."};
  }
  return {fmt::format("{}.{}", version / 1000, version % 1000 / 10), driver.path()};
}

CudaComponent surveyCublas() {
  constexpr int kMajorVersion = 0;
  constexpr int kMinorVersion = 1;
  const NvidiaLibrary cublas = {"libcublas.so.13", "libcublas.so.12"};
  int major = 0;
  int minor = 0;
  if (cublas.call("cublasGetProperty", kMajorVersion, &major) != 0 ||
      cublas.call("cublasGetProperty", kMinorVersion, &minor) != 0) {
    return {.advice =
                "cannot find libcublas.so.13 or libcublas.so.12, which runs large products on a GPU\n"
                "Install the CUDA toolkit, or add its library folder to LD_LIBRARY_PATH."};
  }
  return {fmt::format("{}.{}", major, minor), cublas.path()};
}

CudaDevice surveyDevice(const NvidiaLibrary& driver, int ordinal) {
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
  const NvidiaLibrary driver = {"libcuda.so.1"};
  CudaSurvey survey = {surveyNvrtc(), surveyDriver(driver), surveyCublas()};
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
