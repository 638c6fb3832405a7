#include "compiler/driver/platform.h"

#include "compiler/driver/cuda_architectures.h"
#include "compiler/support/diagnostic.h"

namespace kiln::driver {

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
  cudaArchitectures = resolveCudaArchitectures(cudaArchitectures);
  // The host only launches, so any processor of its kind will do.
  instructionSets = {{instructionSets.front().architecture}};
}

}  // namespace kiln::driver
