#include "compiler/driver/pipeline.h"

#include "compiler/autodiff/expand_gradients.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/arrange_products.h"
#include "compiler/passes/contract.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/decompose.h"
#include "compiler/passes/expand_small.h"
#include "compiler/passes/hoist.h"
#include "compiler/passes/join_updates.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/spread_names.h"
#include "compiler/passes/stabilize.h"
#include "compiler/schedule/cpu/pack_operands.h"
#include "compiler/schedule/cuda/convolve_by_products.h"
#include "compiler/schedule/cuda/transfers.h"
#include "compiler/support/diagnostic.h"
#include "compiler/support/overloaded.h"
#include "compiler/tapes/checkpoint.h"
#include "compiler/tapes/last_rows.h"
#include "compiler/tapes/save_intermediates.h"
#include "compiler/tiling/rows/tile_rows.h"
#include "compiler/tiling/steps/batch_steps.h"
#include "compiler/tiling/steps/parallel_steps.h"

namespace kiln::driver {
namespace {

constexpr bool kOptional = true;
constexpr bool kNeeded = false;

constexpr Pass kPipeline[] = {
    {"stabilize", passes::stabilize},
    {"carry-last-rows", tapes::carryLastRows},
    {"hoist-early", passes::hoistBeforeDerivatives, kOptional},
    {"autodiff", autodiff::expandGradients},
    {"decompose", passes::decompose},
    {"dead-code", passes::removeDeadCode},
    {"simplify", passes::simplify, kOptional},
    {"join-updates", passes::joinUpdates, kOptional},
    {"arrange-products", passes::arrangeProducts, kOptional},
    {"hoist", passes::hoistInvariants, kOptional},
    {"simplify-hoisted", passes::simplify, kOptional},
    {"save-intermediates", tapes::saveIntermediates, kOptional},
    {"contract", passes::contract, kOptional},
    {"tile-rows", tiling::tileRows, kOptional, Targets::Cpu},
    {"checkpoint", tapes::checkpointLoops},
    {"simplify-checkpointed", passes::simplify, kOptional},
    {"tile-loop-rows", tiling::tileLoopRows, kOptional, Targets::Cpu},
    {"parallelize-steps", tiling::parallelizeSteps, kOptional},
    {"batch-steps", tiling::batchSteps, kOptional, Targets::Cpu},
    {"batch-many-steps", tiling::batchManySteps, kOptional, Targets::Cuda},
    {"convolve-by-products", schedule::convolveByProducts, kNeeded, Targets::Cuda},
    {"simplify-batched", passes::simplify, kOptional},
    {"expand-small", passes::expandSmall, kOptional},
    {"pack-operands", schedule::packOperands, kOptional, Targets::Cpu},
    {"simplify-expanded", passes::simplify, kOptional},
    {"hoist-expanded", passes::hoistInvariants, kOptional},
    {"contract-accumulations", passes::contractAccumulations, kOptional},
    {"insert-transfers", schedule::insertTransfers, kNeeded, Targets::Cuda},
    {"spread-names", passes::spreadNames},
};

void verify(const ir::Module& module, std::string_view lastStage) try {
  for (const ir::Function& function : module.functions) ir::verify(function);
} catch (const InternalError& error) {
  throw InternalError("the IR is invalid after {}: {}", lastStage, error.what());
}

void run(const Pass& pass, const ir::Module& module, ir::Function& function,
         const Thresholds& thresholds) try {
  std::visit(Overloaded{[&](Pass::OfFunction run) { run(function); },
                        [&](Pass::BySize run) { run(function, thresholds); },
                        [&](Pass::InModule run) { run(module, function); }},
             pass.run);
} catch (const ir::SizeOverflow& overflow) {
  throw Diagnostic(function.span, "in `{}`, {}", function.name, overflow.what());
}

}  // namespace

std::span<const Pass> pipeline() { return kPipeline; }

void runPipeline(ir::Module& module, const PipelineOptions& options) {
  if (options.verifyEachPass) verify(module, "the frontend");
  for (const Pass& pass : kPipeline) {
    const bool suitsTarget = pass.targets != (options.isForGpus ? Targets::Cpu : Targets::Cuda);
    if (suitsTarget && (options.optimize || !pass.optional)) {
      for (ir::Function& function : module.functions) run(pass, module, function, options.thresholds);
      if (options.verifyEachPass) verify(module, fmt::format("the pass `{}`", pass.name));
      if (options.afterEachPass) options.afterEachPass(pass);
    }
    if (pass.name == options.lastPass) break;
  }
  if (!options.verifyEachPass) verify(module, "the passes");
}

}  // namespace kiln::driver
