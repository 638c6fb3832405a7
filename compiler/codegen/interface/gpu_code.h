#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kiln::codegen {

/// As `kn::GpuCode`, with each image in a file.
struct GpuCode {
  std::vector<std::string> architectures;
  std::vector<std::string> imagePaths;
  std::vector<std::string> kernels;
  uint32_t vendorLibraries = 0;
  bool allowsTf32 = false;
  int64_t tableBytes = 0;
};

/// C++ that defines `kn::kGpuCode`.
std::string printGpuCode(const GpuCode& code);

}  // namespace kiln::codegen
