#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <variant>

#include "compiler/ir/module.h"
#include "compiler/support/thresholds.h"

namespace kiln::driver {

enum class Targets : uint8_t { All, Cpu, Cuda };

struct Pass {
  using OfFunction = void (*)(ir::Function& function);
  using BySize = void (*)(ir::Function& function, const Thresholds& thresholds);
  using InModule = void (*)(const ir::Module& module, ir::Function& function);

  std::string_view name;  // No two rows share one.
  std::variant<OfFunction, BySize, InModule> run;
  bool optional = false;  // Only an optimisation, which `-O0` skips.
  Targets targets = Targets::All;
};

/// The passes between the frontend and scheduling, in order.
std::span<const Pass> pipeline();

struct PipelineOptions {
  bool optimize = true;
  bool verifyEachPass = false;  // The final IR is always verified.
  std::string_view lastPass;    // By default, the pipeline's last.
  std::function<void(const Pass&)> afterEachPass;
  bool isForGpus = false;
  Thresholds thresholds;
};

void runPipeline(ir::Module& module, const PipelineOptions& options = {});

}  // namespace kiln::driver
