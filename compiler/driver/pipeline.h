#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "compiler/include/kiln/compile_options.h"
#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::driver {

/// When a pass runs.
enum class When : uint8_t { Always, Optimizing, CheckingGradients, CheckingNans, CheckingInfinities };

struct Pass {
  // A pass declares the arguments that it uses.
  using OfFunction = void (*)(ir::Function& function);
  using ForTarget = void (*)(ir::Function& function, const Target& target);
  using InModule = void (*)(const ir::Module& module, ir::Function& function);

  std::string_view name;  // No two rows share one.
  std::variant<OfFunction, ForTarget, InModule> run;
  When when = When::Always;
  std::optional<TargetKind> onlyFor;
};

/// The passes between the frontend and scheduling, in order.
std::span<const Pass> pipeline();

struct PipelineOptions {
  Target target;
  bool optimize = true;
  Check check = Check::None;
  bool verifyEachPass = false;  // The final IR is always verified.
  std::string_view lastPass;    // By default, the pipeline's last.
  std::function<void(const Pass&)> afterEachPass;
};

void runPipeline(ir::Module& module, const PipelineOptions& options = {});

}  // namespace kiln::driver
