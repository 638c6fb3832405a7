#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "compiler/ir/module.h"

namespace kiln::driver {

struct Pass {
  std::string_view name;  // No two rows share one.
  void (*run)(ir::Function& function);
  bool optional = false;  // Only an optimisation, which `-O0` skips.
};

/// The passes between the frontend and scheduling, in order.
std::span<const Pass> pipeline();

struct PipelineOptions {
  bool optimize = true;
  bool verifyEachPass = false;  // The final IR is always verified.
  std::string_view lastPass;    // By default, the pipeline's last.
  std::function<void(const Pass&)> afterEachPass;
};

void runPipeline(ir::Module& module, const PipelineOptions& options = {});

}  // namespace kiln::driver
