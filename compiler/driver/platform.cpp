#include "compiler/driver/platform.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/support/diagnostic.h"

namespace kiln::driver {
namespace {

/// Whether NVRTC knows it is found out later, since reports do without NVRTC.
int generationOf(const std::string& architecture) {
  const bool isKnownForm = architecture.starts_with("sm_") || architecture.starts_with("compute_");
  const int number = isKnownForm ? std::atoi(architecture.c_str() + architecture.find('_') + 1) : 0;
  if (number <= 0) throw OptionError("`{}` is no CUDA architecture; write one as `sm_80`", architecture);
  return number;
}

}  // namespace

Platform::Platform(const CompileOptions& options)
    : instructionSets(toolchain::instructionSetsFor(options.cpu)),
      cudaArchitectures(options.cudaArchitectures),
      allowsTf32(options.allowTf32),
      flushesSubnormals(options.flushSubnormals) {
  if (options.target == "cpu") {
    if (!cudaArchitectures.empty() || allowsTf32)
      throw OptionError("CUDA's architectures and TF32 need the target `cuda`");
    return;
  }
  if (options.target != "cuda") throw OptionError("the target is `cpu` or `cuda`, not `{}`", options.target);
  if (flushesSubnormals) throw OptionError("only the target `cpu` can flush subnormals");
  target = Target::cuda();
  if (cudaArchitectures.empty()) cudaArchitectures = {"sm_80", "sm_90"};
  for (const std::string& architecture : cudaArchitectures) generationOf(architecture);
  std::ranges::sort(cudaArchitectures, {},
                    [](const std::string& name) { return std::pair(generationOf(name), name); });
  cudaArchitectures.erase(std::ranges::unique(cudaArchitectures).begin(), cudaArchitectures.end());
  // The host only launches, so any processor of its kind will do.
  instructionSets = {{instructionSets.front().architecture}};
}

}  // namespace kiln::driver
