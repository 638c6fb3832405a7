#pragma once

#include <cstdint>
#include <string>
#include <vector>

// NVIDIA's compiler, which is loaded into this process when it is first needed. Any number of threads may use
// it at once. Each function throws DeviceError where it cannot be found.

namespace kiln::toolchain {

/// What one kernel takes from a GPU.
struct KernelResources {
  std::string name;
  int64_t registers = 0;
  int64_t sharedBytes = 0;  ///< Those that it declares; a launch may add more.
  int64_t stackBytes = 0;
  int64_t spillStoreBytes = 0;
  int64_t spillLoadBytes = 0;
};

struct CudaBinary {
  std::string ptx;
  std::string cubin;                     ///< Empty for a `compute_` architecture.
  std::vector<KernelResources> kernels;  ///< By name. Known only with a cubin.
};

struct CudaOptions {
  std::string name = "kernels";  ///< The source's name in messages and line tables, without an extension.
  bool lineInfo = false;
};

/// Compiles CUDA C++17 for `sm_80`, say, or only as far as PTX for `compute_80`. The source can include the
/// embedded headers, and a function that names no execution space is the device's. Kiln wrote the source, so
/// an error in it is an InternalError; an unknown architecture is an OptionError.
CudaBinary compileCuda(const std::string& source, const std::string& architecture,
                       const CudaOptions& options = {});

struct NvrtcInfo {
  std::string version;
  std::string path;
  std::vector<int> architectures;  ///< 80 for `sm_80`, in rising order.
};

NvrtcInfo nvrtcInfo();

}  // namespace kiln::toolchain
