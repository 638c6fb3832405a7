#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kiln::cli {

struct CudaComponent {
  std::string version;  ///< Empty if it cannot be used.
  std::string path;
  std::string advice;  ///< Why not, and what to do about it.
};

struct CudaDevice {
  std::string name;
  std::string architecture;  ///< As `--cuda-arch` spells it.
  uint64_t bytes = 0;
};

/// What this machine has for building and running CUDA models.
struct CudaSurvey {
  CudaComponent nvrtc;
  CudaComponent driver;
  CudaComponent cublas;
  CudaComponent cusolver;
  CudaComponent cufft;
  std::vector<CudaDevice> devices;
  std::string deviceAdvice;  ///< Why a driver offers no device.
};

CudaSurvey surveyCuda();

}  // namespace kiln::cli
