#include "compiler/driver/pipeline.h"

#include "compiler/analysis/recomputations.h"
#include "compiler/autodiff/expand_gradients.h"
#include "compiler/autodiff/merge_gradients.h"
#include "compiler/checks/gradient_check.h"
#include "compiler/checks/nan_check.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/arrange_products.h"
#include "compiler/passes/contract.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/decompose.h"
#include "compiler/passes/expand_small.h"
#include "compiler/passes/form_branches.h"
#include "compiler/passes/fuse_borders.h"
#include "compiler/passes/gather_results.h"
#include "compiler/passes/hoist.h"
#include "compiler/passes/if_conversion.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/passes/join_updates.h"
#include "compiler/passes/lower_powers.h"
#include "compiler/passes/narrow_operands.h"
#include "compiler/passes/narrow_updates.h"
#include "compiler/passes/order_updates.h"
#include "compiler/passes/pool_values.h"
#include "compiler/passes/reuse_repeats.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/sink.h"
#include "compiler/passes/slice_sorts.h"
#include "compiler/passes/sort_values.h"
#include "compiler/passes/sparse_gradients.h"
#include "compiler/passes/split_components.h"
#include "compiler/passes/spread_names.h"
#include "compiler/passes/stabilize.h"
#include "compiler/passes/unroll_directions.h"
#include "compiler/passes/widen_at_readers.h"
#include "compiler/schedule/cpu/pack_operands.h"
#include "compiler/schedule/cpu/skip_masked.h"
#include "compiler/schedule/cuda/convolve_by_products.h"
#include "compiler/schedule/cuda/pool_gradients.h"
#include "compiler/schedule/cuda/transfers.h"
#include "compiler/schedule/replays/replay_stretches.h"
#include "compiler/schedule/share_twiddles.h"
#include "compiler/support/diagnostic.h"
#include "compiler/support/overloaded.h"
#include "compiler/tapes/checkpoint.h"
#include "compiler/tapes/forward_loops.h"
#include "compiler/tapes/save_intermediates.h"
#include "compiler/tapes/streams/collect_writes.h"
#include "compiler/tapes/streams/last_rows.h"
#include "compiler/tapes/streams/reduce_rows.h"
#include "compiler/tapes/streams/repeat_loops.h"
#include "compiler/tapes/streams/sink_sequences.h"
#include "compiler/tapes/streams/split_joins.h"
#include "compiler/tiling/broadcasts/lean_loops.h"
#include "compiler/tiling/broadcasts/narrow_slices.h"
#include "compiler/tiling/broadcasts/part_extremes.h"
#include "compiler/tiling/broadcasts/tile_broadcasts.h"
#include "compiler/tiling/gpu/spread_maps.h"
#include "compiler/tiling/gpu/tile_recurrences.h"
#include "compiler/tiling/rows/tile_rows.h"
#include "compiler/tiling/steps/batch_maps.h"
#include "compiler/tiling/steps/batch_steps.h"
#include "compiler/tiling/steps/distribute_loops.h"
#include "compiler/tiling/steps/parallel_steps.h"
#include "compiler/tiling/versions/version_loops.h"

namespace kiln::driver {
namespace {

using enum When;

constexpr Pass kPipeline[] = {
    {"check-gradients", +[](ir::Function& function) { checks::checkGradients(function); }, CheckingGradients},
    {"merge-gradients", autodiff::mergeGradients, Optimizing},
    {"stabilize", passes::stabilize},
    {"collect-writes", tapes::collectWrites, Optimizing},
    {"slice-sorts", passes::sliceSorts, Optimizing},
    {"carry-last-rows", tapes::carryLastRows},
    {"narrow-slices", tiling::narrowSlices, Optimizing},
    {"lean-loops", tiling::addLeanLoops, Optimizing},
    {"part-extremes", tiling::partExtremes, Optimizing},
    {"hoist-early", passes::hoistBeforeDerivatives, Optimizing},
    {"sink-sequences", tapes::sinkSequences, Optimizing},
    {"split-joins", tapes::splitJoinedRows, Optimizing},
    {"repeat-loops", tapes::repeatLoops, Optimizing},
    {"reduce-rows", tapes::reduceRowsInLoops, Optimizing},
    {"forward-loops", tapes::runLoopsForward},
    {"autodiff", autodiff::expandGradients},
    {"inline-calls", passes::inlineCalls},
    {"check-nans", +[](ir::Function& function) { checks::checkForNans(function, false); }, CheckingNans},
    {"check-infinities", +[](ir::Function& function) { checks::checkForNans(function, true); },
     CheckingInfinities},
    {"reuse-repeats", passes::reuseRepeatedResults, Optimizing},
    {"narrow-operands", passes::narrowOperands},
    {"decompose", passes::decompose},
    {"decompose-adjoints", passes::decomposeCholeskyAdjoints, Always, TargetKind::Cuda},
    {"dead-code", passes::removeDeadCode},
    {"sort-values", passes::sortValues, Optimizing},
    {"pool-values", passes::poolValues, Optimizing, TargetKind::Cpu},
    {"simplify", passes::simplify, Optimizing},
    {"unroll-directions", passes::unrollDirections, Optimizing},
    {"gather-results", passes::gatherResults, Optimizing},
    {"join-updates", passes::joinUpdates, Optimizing},
    {"narrow-updates", passes::narrowUpdates, Optimizing},
    {"arrange-products", passes::arrangeProducts, Optimizing},
    {"spread-maps", tiling::spreadMaps, Optimizing, TargetKind::Cuda},
    {"batch-maps", tiling::batchMaps, Optimizing},
    {"sparse-gradients", passes::keepGradientsSparse, Optimizing},
    {"convert-ifs", passes::convertIfs, Optimizing},
    {"hoist", passes::hoistInvariants, Optimizing},
    {"simplify-hoisted", passes::simplify, Optimizing},
    {"sink", passes::sinkIntoArms, Optimizing},
    {"version-loops", tiling::versionLoops, Optimizing, TargetKind::Cpu},
    {"save-intermediates", tapes::saveIntermediates, Optimizing},
    {"lower-powers", passes::lowerPowers, Optimizing},
    {"contract", passes::contract, Optimizing},
    {"widen-at-readers", passes::widenAtReaders, Optimizing},
    {"note-work", analysis::noteWork},
    {"tile-broadcasts", tiling::tileBroadcasts, Optimizing},
    {"tile-rows", tiling::tileRows, Optimizing, TargetKind::Cpu},
    {"tile-recurrences", tiling::tileRecurrences, Optimizing, TargetKind::Cuda},
    {"checkpoint", tapes::checkpointLoops},
    {"simplify-checkpointed", passes::simplify, Optimizing},
    {"tile-loop-rows", tiling::tileLoopRows, Optimizing, TargetKind::Cpu},
    {"parallelize-steps", tiling::parallelizeSteps, Optimizing},
    {"distribute-loops", tiling::distributeLoops, Optimizing},
    {"batch-steps", tiling::batchSteps, Optimizing},
    {"simplify-steps", passes::simplify, Optimizing, TargetKind::Cuda},
    {"tile-remaining-recurrences", tiling::tileRemainingRecurrences, Optimizing, TargetKind::Cuda},
    {"tile-inner-broadcasts", tiling::tileInnerBroadcasts, Optimizing},
    {"tile-step-rows", tiling::tileStepRows, Optimizing, TargetKind::Cpu},
    {"convolve-by-products", schedule::convolveByProducts, Always, TargetKind::Cuda},
    {"gather-pool-gradients", schedule::gatherPoolGradients, Optimizing, TargetKind::Cuda},
    {"simplify-batched", passes::simplify, Optimizing},
    {"skip-masked", schedule::skipMaskedColumns, Optimizing, TargetKind::Cpu},
    {"form-branches", passes::formBranches, Optimizing},
    {"expand-small", passes::expandSmall, Optimizing},
    {"pack-operands", schedule::packOperands, Optimizing, TargetKind::Cpu},
    {"simplify-expanded", passes::simplify, Optimizing},
    {"split-components", passes::splitComponents, Optimizing, TargetKind::Cpu},
    {"hoist-expanded", passes::hoistInvariants, Optimizing},
    {"contract-accumulations", passes::contractAccumulations, Optimizing},
    {"fuse-borders", passes::fuseBorders, Optimizing, TargetKind::Cpu},
    {"widen-again", passes::widenAtReaders, Optimizing},
    {"replay-stretches", schedule::replayStretches, Optimizing},
    {"remove-barriers", passes::removeBarriers},
    {"order-updates", passes::orderUpdates, Optimizing},
    {"share-twiddles", schedule::shareTwiddles},
    {"insert-transfers", schedule::insertTransfers, Always, TargetKind::Cuda},
    {"spread-names", passes::spreadNames},
};

bool applies(const Pass& pass, const PipelineOptions& options) {
  if (pass.onlyFor && pass.onlyFor != options.target.kind) return false;
  switch (pass.when) {
    case Always: break;
    case Optimizing: return options.optimize;
    case CheckingGradients: return options.check == Check::Gradients;
    case CheckingNans: return options.check == Check::Nans;
    case CheckingInfinities: return options.check == Check::NansAndInfinities;
  }
  return true;
}

void verify(const ir::Module& module, std::string_view lastStage) try {
  for (const ir::Function& function : module.functions) ir::verify(function);
} catch (const InternalError& error) {
  throw InternalError("the IR is invalid after {}: {}", lastStage, error.what());
}

void run(const Pass& pass, const ir::Module& module, ir::Function& function, const Target& target) try {
  std::visit(Overloaded{[&](Pass::OfFunction run) { run(function); },
                        [&](Pass::ForTarget run) { run(function, target); },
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
    if (applies(pass, options)) {
      for (ir::Function& function : module.functions) run(pass, module, function, options.target);
      if (options.verifyEachPass) verify(module, fmt::format("the pass `{}`", pass.name));
      if (options.afterEachPass) options.afterEachPass(pass);
    }
    if (pass.name == options.lastPass) break;
  }
  if (!options.verifyEachPass) verify(module, "the passes");
}

}  // namespace kiln::driver
