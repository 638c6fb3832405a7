#pragma once

#include <optional>

#include "compiler/driver/compile.h"
#include "compiler/ir/module.h"
#include "compiler/support/target.h"
#include "compiler/support/threads.h"

// What every use of the compiler starts with.

namespace kiln::driver {

inline constexpr std::string_view kFrontendStage = "frontend";

/// Every stage runs in here, so the depth of a model's nesting is never limited by the caller's stack.
template <class Work>
auto onLargeStack(const std::string& path, Work work) {
  std::optional<decltype(work())> result;
  try {
    runOnLargeStack([&] {
      ir::ProofMemory proofs;
      result.emplace(work());
    });
  } catch (const ir::SizeOverflow& overflow) {
    throw Diagnostic({}, "in {}, {}", path, overflow.what());
  }
  return std::move(*result);
}

/// Loads a model and takes it through the passes, up to `lastPass` if that is given. After the frontend and
/// each pass that ran, it calls `afterStage` with that stage's name.
ir::Module translate(const ModelSource& source, const CompileOptions& options, const Target& target,
                     const std::function<void(std::string_view stage, const ir::Module&)>& afterStage,
                     std::string_view lastPass = {});

ir::Module load(const ModelSource& source, const CompileOptions& options);

}  // namespace kiln::driver
