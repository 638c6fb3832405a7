#include "compiler/tiling/gpu/spread_maps.h"

#include <algorithm>
#include <span>
#include <utility>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/analysis/accumulators.h"
#include "compiler/analysis/costs.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/ir/loop_slicing.h"
#include "compiler/ir/rewrite.h"
#include "compiler/tapes/survey.h"
#include "compiler/tiling/gpu/task_fit.h"
#include "compiler/tiling/steps/batch_maps.h"
#include "compiler/tiling/steps/parallel_steps.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

Size summedBytes(const Loop& loop) { return bytesOf(each(loop.carries, &Carry::current)); }

/// The scatters of a few elements each that turn a carry into its next value, or none if other nodes take
/// part.
std::vector<Node*> smallScattersInto(const Carry& carry, const Thresholds& thresholds) {
  std::vector<Node*> scatters;
  for (const Value* sum = carry.next; sum != carry.current; sum = sum->producer->operand(0)) {
    if (!sum->producerIf(Op::Scatter) ||
        !hasAtMost(sum->producer->operand(1)->shape(), thresholds.mostRowElements))
      return {};
    scatters.insert(scatters.begin(), sum->producer);
  }
  return scatters;
}

/// Makes the steps of a map collect what they would add to the rows of a table, since no thread could have a
/// copy of that. The scatters go in `after`.
void deferScatters(Graph& graph, Node& node, Region& after, const Thresholds& thresholds) {
  for (const Carry& carry : Loop::of(node).carries) {
    const std::vector<Node*> scatters = smallScattersInto(carry, thresholds);
    if (scatters.empty() || hasAtMost(carry.current->shape(), thresholds.mostRowElements)) continue;
    Loop loop = Loop::of(node);
    size_t output = loop.outputs.size();
    std::erase_if(loop.carries, [&](const Carry& other) { return other.current == carry.current; });
    for (Node* scatter : scatters) {
      std::erase(loop.body->nodes, scatter);
      for (Value* operand : std::span(scatter->operands).subspan(1)) loop.outputs.push_back({operand});
    }
    loop.storeIn(node, graph);
    const Values stacks = each(Loop::of(node).outputs, &Output::whole);
    scatters.front()->operands[0] = carry.initial;
    for (Node* scatter : scatters) {
      for (Value*& operand : std::span(scatter->operands).subspan(1)) operand = stacks[output++];
      after.nodes.push_back(scatter);
    }
    scatters.back()->results = {carry.final};
    carry.final->producer = scatters.back();
  }
}

class MapSpreader {
 public:
  MapSpreader(Function& function, const Thresholds& thresholds)
      : function_(function), thresholds_(thresholds), tapes_(tapes::surveyTapes(function).replayable) {}

  void run() {
    choose(*function_.body, false);
    rewriteNodes(function_.graph, *function_.body, [&](Builder& builder, const Node& node) {
      const auto found = chosen_.find(&node);
      return found == chosen_.end() ? std::nullopt
                                    : std::optional(spread(builder, Loop::of(node), found->second));
    });
  }

 private:
  /// Finds the outermost maps, and within one that gets blocks, those that the threads of a block can share.
  void choose(Region& region, bool isInBlock) {
    for (Node* node : std::exchange(region.nodes, {})) {
      region.nodes.push_back(node);
      const bool isMap = isMapOfLoops(*node);
      if (isMap && Loop::of(*node).runsToCapacity() && fitsThread(*node->regions[0], thresholds_))
        deferScatters(function_.graph, *node, region, thresholds_);
      const std::optional<Runner> runner = isMap ? runnerOf(*node, isInBlock) : std::nullopt;
      if (runner) chosen_[node] = *runner;
      if (runner == Runner::Thread) continue;
      for (Region* inner : node->regions) choose(*inner, isInBlock || runner);
    }
  }

  bool isMapOfLoops(const Node& node) const {
    if (node.op != Op::Loop) return false;
    const Loop loop = Loop::of(node);
    // A tape can be checkpointed only while its loops touch it directly.
    return !loop.mayBreak() && !isUnbounded(loop.capacity) && loop.pin == CheckpointPin{} &&
           !anyIn(node.operands + node.results, tapes_) &&
           !provablyAtMost(loop.capacity, thresholds_.fewestMappedRows - 1) &&
           std::ranges::any_of(loop.body->nodes, [](const Node* inner) { return holdsLoop(*inner); }) &&
           RunningSums::of(loop).currents.size() == loop.carries.size() &&
           !provablyAtMost(workOf(node), thresholds_.mostThreadWork) && fitsKernel(*loop.body);
  }

  /// Whether a step has a map of its own that may fill a warp.
  bool holdsWideMap(const Loop& loop) const {
    bool found = false;
    forEachNode(*loop.body, [&](const Node& node) {
      found = found || (isMapOfLoops(node) && !provablyAtMost(Loop::of(node).capacity, kn::kWarpThreads - 1));
    });
    return found;
  }

  std::optional<Runner> runnerOf(const Node& node, bool isInBlock) const {
    const Loop loop = Loop::of(node);
    const bool hasFewSums =
        provablyAtMost(summedBytes(loop), thresholds_.mostRowElements * bytesOf(DType::F64));
    const bool isSmall = hasFewSums && fitsThread(*loop.body, thresholds_);
    if (isInBlock) return isSmall ? std::optional(Runner::Thread) : std::nullopt;
    if (isSmall) return holdsWideMap(loop) ? Runner::Any : Runner::Thread;
    if (gainsFromBatchOnGpu(node, thresholds_)) return std::nullopt;
    // Additions to parts of an existing table are best left in place.
    if (RunningSums::of(loop).isSparse && !hasFewSums && !startsAfresh(loop)) return std::nullopt;
    return fitsBlock(*loop.body, thresholds_) && !holdsWideMap(loop) ? Runner::Block : Runner::Any;
  }

  Values spread(Builder& builder, const Loop& loop, Runner runner) const {
    Size parts = partsOfRows(loop.capacity, summedBytes(loop), thresholds_);
    if (runner != Runner::Thread && RunningSums::of(loop).isSparse)
      parts = minimum(parts, partsForTables(loop.capacity * workOf(*loop.body), summedBytes(loop)));
    const auto runSteps = [&](TileBuilder& tiles, const Loop& part) {
      tiles.tile().form.runner = runner;
      const Loop steps = copySteps(tiles, part, each(part.carries, &Carry::initial));
      return each(steps.carries, &Carry::final) + each(steps.outputs, &Output::whole);
    };
    const Size steps = loop.carries.empty() ? 1 : maximum(ceilDiv(loop.capacity, parts), 1);
    return Values{loop.count} + sumInParallel(builder, loop, steps, runSteps);
  }

  Function& function_;
  const Thresholds& thresholds_;
  const ValueSet tapes_;
  std::unordered_map<const Node*, Runner> chosen_;
};

}  // namespace

void spreadMaps(Function& function, const Target& target) { MapSpreader(function, target.thresholds).run(); }

}  // namespace kiln::tiling
