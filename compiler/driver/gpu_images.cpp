#include "compiler/driver/gpu_images.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/codegen/interface/gpu_code.h"
#include "compiler/support/threads.h"
#include "compiler/toolchain/nvrtc.h"

namespace kiln::driver {
namespace {

std::vector<toolchain::CudaBinary> compileForEach(const std::vector<std::string>& architectures,
                                                  const std::string& source, bool lineInfo) {
  std::vector<toolchain::CudaBinary> binaries(architectures.size());
  runInParallel(binaries.size(), [&](size_t i) {
    runOnLargeStack(
        [&] { binaries[i] = toolchain::compileCuda(source, architectures[i], {.lineInfo = lineInfo}); });
  });
  return binaries;
}

}  // namespace

GpuImages::GpuImages(const Variant& variant, const Platform& platform, codegen::Citations citations)
    : variant_(variant), platform_(platform), source_(variant.gpuKernels(citations)) {
  const std::vector<std::string>& architectures = platform.cudaArchitectures;
  auto binaries = compileForEach(architectures, source_.text, citations == codegen::Citations::Directives);
  for (size_t i = binaries.size(); i-- > 0;) {
    if (!binaries[i].cubin.empty())
      images_.emplace_back(architectures[i] + ".cubin", std::move(binaries[i].cubin));
  }
  images_.emplace_back("kernels.ptx", std::move(binaries.front().ptx));
}

toolchain::Unit GpuImages::unit(const FileStore& store, int64_t tableBytes) const {
  codegen::GpuCode code{.architectures = platform_.cudaArchitectures,
                        .kernels = source_.kernels,
                        .allowsTf32 = platform_.allowsTf32,
                        .tableBytes = tableBytes};
  for (const schedule::Entry& entry : variant_.program().entries)
    code.vendorLibraries |= entry.vendorLibraries;
  int64_t bytes = 0;
  for (const auto& [name, contents] : images_) {
    code.imagePaths.push_back(store(name, std::vector<std::string_view>{contents}));
    bytes += std::ssize(contents);
  }
  return {.name = "images",
          .text = printGpuCode(code),
          .instructions = variant_.instructions(),
          .optimization = 0,
          .embeddedBytes = bytes};
}

std::string annotatedPtx(const Variant& variant, const Platform& platform) {
  constexpr const char* kRow = "// {:<8} {:>9} {:>12} {:>11} {:>11}  {}\n";
  const auto binaries = compileForEach(platform.cudaArchitectures, variant.gpuKernels().text, false);
  std::string text =
      fmt::format(kRow, "GPU", "registers", "shared bytes", "stack bytes", "spill bytes", "kernel");
  for (size_t i = 0; i < binaries.size(); ++i) {
    for (const toolchain::KernelResources& kernel : binaries[i].kernels) {
      text += fmt::format(kRow, platform.cudaArchitectures[i], kernel.registers, kernel.sharedBytes,
                          kernel.stackBytes, kernel.spillStoreBytes, kernel.name);
    }
  }
  return text + "\n" + binaries.front().ptx;
}

}  // namespace kiln::driver
