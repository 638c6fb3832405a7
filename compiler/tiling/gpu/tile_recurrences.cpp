#include "compiler/tiling/gpu/tile_recurrences.h"

#include <algorithm>
#include <utility>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/analysis/costs.h"
#include "compiler/analysis/state_versions.h"
#include "compiler/ir/clone.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tapes/survey.h"
#include "compiler/tiling/gpu/single_rows.h"
#include "compiler/tiling/gpu/task_fit.h"
#include "compiler/tiling/rows/build_tiles.h"
#include "compiler/tiling/rows/row_costs.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// A step that the host runs takes at least a product, a kernel and a copy.
constexpr int64_t kLaunchesPerStep = 3;

/// Whether a block would read its row of some carry from many lines.
bool cutsCarriedColumns(const RowGroup& group) {
  const auto& [loop, split, isAlsoUsedOutside] = group.members[0];
  for (int i = 1; i <= loop->get<LoopForm>().carryCount; ++i)
    if (cutsColumns(loop->results[i], split.results[i])) return true;
  return false;
}

int64_t operationsIn(const Region& region) {
  return std::ranges::count_if(region.nodes, [](const Node* node) { return workOf(*node) != 0; });
}

Size partialBytesOf(const Node& node, const Split& split) {
  Size bytes;
  for (size_t i = 0; i < node.results.size(); ++i)
    if (split.results[i].isPartial()) bytes += node.results[i]->type.bytes();
  return bytes;
}

/// The work of a step, with an inner loop counted as one of its steps.
Size stepWorkOf(const Region& region) {
  Size work;
  for (const Node* node : region.nodes) {
    if (node->regions.empty()) work += workOf(*node);
    for (const Region* inner : node->regions) work += stepWorkOf(*inner);
  }
  return work;
}

/// The part of that which is not cut, so that every row's task does all of it.
Size repeatedWorkOf(const Node& loop, const Split& split) {
  Size work;
  for (const Node* node : loop.regions[0]->nodes) {
    if (const auto inner = split.body->find(node); inner != split.body->end()) {
      if (node->op == Op::Loop) work += repeatedWorkOf(*node, inner->second);
      continue;
    }
    if (node->regions.empty()) work += workOf(*node);
    for (const Region* inner : node->regions) work += stepWorkOf(*inner);
  }
  return work;
}

/// Whether that is small, or like a row's own share. Otherwise the work would grow with the square of a dim.
bool repeatsLittle(const Node& loop, const Split& split, const Thresholds& thresholds) {
  constexpr double kMostOverOwnShare = 4;
  const Size repeated = repeatedWorkOf(loop, split);
  if (provablyAtMost(repeated, thresholds.mostRowWork)) return true;
  const double own = typical(stepWorkOf(*loop.regions[0]) - repeated) / std::max(typical(split.extent), 1.0);
  return typical(repeated) <= kMostOverOwnShare * own;
}

class RecurrenceTiler {
 public:
  RecurrenceTiler(Function& function, const Thresholds& thresholds)
      : graph_(function.graph),
        thresholds_(thresholds),
        bounds_(function),
        tapes_(tapes::surveyTapes(function).replayable),
        inPlace_(stateWrittenInPlace(function, thresholds.tileBytes)) {}

  void tileGroups(Region& region, bool isInLoop) {
    const RowPolicy policy{
        .suits = [&](const Node& node, const Split& split, bool) { return suitsGroup(node, split); },
        .suitsAsSeed = [&](const Node& node,
                           const Split& split) { return node.op == Op::Loop && suitsGroup(node, split); },
        .gain = [&](const RowGroup& group) { return gainOf(group, isInLoop); },
        .search = Search::Thorough};
    const std::vector<NodeOrGroup> items = groupRows(region, policy, tapes_, inPlace_, bounds_);
    region.nodes.clear();
    for (const NodeOrGroup& item : items) {
      if (const auto* group = std::get_if<RowGroup>(&item)) {
        buildInPlace(region, *group, runnerOf(*group));
        continue;
      }
      Node& node = *region.nodes.emplace_back(std::get<Node*>(item));
      // A tile inside would keep a loop from being cut later.
      if (isParallelTile(node) || (node.op == Op::Loop && !splitsOf(node, Search::Thorough).empty()))
        continue;
      for (Region* inner : node.regions) tileGroups(*inner, isInLoop || node.op == Op::Loop);
    }
  }

  void tileLoops(Region& region, bool isInLoop) {
    for (Node* node : std::exchange(region.nodes, {})) {
      if (node->op == Op::Loop && tileLoop(region, *node, isInLoop)) continue;
      region.nodes.push_back(node);
      if (isParallelTile(*node)) continue;
      for (Region* inner : node->regions) tileLoops(*inner, isInLoop || node->op == Op::Loop);
    }
  }

 private:
  /// Threads, if each loop's rows fit them.
  Runner runnerOf(const RowGroup& group) {
    const bool areSmall = std::ranges::all_of(group.members, [&](const Member& member) {
      return member.node->op != Op::Loop ||
             fitsThread(oneRowOf(graph_, groupOf(*member.node, member.split)), thresholds_);
    });
    return areSmall ? Runner::Thread : Runner::Block;
  }

  /// Work that would need a block, or large sums, is better done outside, by the whole GPU.
  bool suitsGroup(const Node& node, const Split& split) const {
    if (node.op == Op::Loop)
      return (split.seeds.empty() || provablyAtMost(1, split.extent)) &&
             repeatsLittle(node, split, thresholds_);
    return provablyAtMost(partialBytesOf(node, split), thresholds_.mostRowElements * bytesOf(DType::F64)) &&
           runsInThread(node, thresholds_);
  }

  /// A loop around a few rows may well be one kernel as it is.
  bool isWorthTiling(const RowGroup& group, bool isInLoop) const {
    const int64_t fewest = isInLoop ? kn::kWarpThreads : 2;
    return !provablyAtMost(group.extent, fewest - 1) &&
           !provablyAtMost(groupWork(group), 2 * thresholds_.threadWork);
  }

  /// Of several axes, threads take the longest, and blocks the first.
  double gainOf(const RowGroup& group, bool isInLoop) {
    if (!isWorthTiling(group, isInLoop)) return 0;
    const Region& row = oneRowOf(graph_, group);
    if (!fitsKernel(row)) return 0;
    if (runnerOf(group) == Runner::Thread)
      return fitsThread(row, thresholds_) ? 1 + typical(group.extent) : 0;
    const bool suitsBlocks = std::ranges::all_of(group.members, [&](const Member& member) {
      return member.node->op != Op::Loop ||
             (provablyAtMost(weightBytesOf(*member.node, member.split), thresholds_.mostRowWeightBytes) &&
              !splitIntoElements(graph_, *member.node, thresholds_));
    });
    return !isInLoop && suitsBlocks && fitsBlock(row, thresholds_) ? 1 : 0;
  }

  void buildInPlace(Region& region, const RowGroup& group, Runner runner) {
    takePlaceOf(group, build({graph_, &region, originOf(group)}, group, runner));
    for (const Member& member : group.members)
      if (member.isAlsoUsedOutside) region.nodes.push_back(member.node);
  }

  Values build(const Builder& builder, const RowGroup& group, Runner runner) {
    const Tiling tiling{.rows = 1, .isParallel = true, .cutsParts = true, .runner = runner};
    return buildTiles(builder, group, tiling, bounds_, thresholds_).results;
  }

  /// Not negative if blocks that take a row each are quicker than the whole GPU is with launches for each
  /// step.
  Size marginOfBlocks(const Node& loop, const RowGroup& group, const Region& row, bool isInLoop) const {
    const Size& rows = group.extent;
    const Size work = stepWorkOf(*row.nodes.back()->regions[0]);
    const int64_t multiprocessors = thresholds_.fewestBlocks;
    const int64_t launches = kLaunchesPerStep * thresholds_.mostBlockWork +
                             thresholds_.workPerLaunch * operationsIn(*loop.regions[0]);
    // Few rows leave multiprocessors idle, and many would each fetch large weights that cuBLAS reads once.
    const Size ifFew = multiprocessors * launches - work * maximum(multiprocessors - rows, 0);
    const Size ifMany =
        maximum(launches - work * ceilDiv(rows, multiprocessors),
                thresholds_.mostHeldBytes * kn::kBlockThreads - weightBytesOf(loop, group.members[0].split));
    const Size margin = minimum(ifFew, ifMany);
    // Otherwise the loop around it may be one block, which would take the rows one by one.
    return isInLoop ? minimum(margin, workOf(loop) - kLaunchesPerStep * launches) : margin;
  }

  bool tileLoop(Region& region, Node& loop, bool isInLoop) {
    if (anyIn(loop.results, inPlace_)) return false;
    std::optional<RowGroup> inThreads, inBlocks;
    for (const Split& split : splitsOf(loop, Search::Thorough)) {
      if (!repeatsLittle(loop, split, thresholds_)) continue;
      RowGroup group = groupOf(loop, split);
      if (!isWorthTiling(group, isInLoop) || !fitsKernel(oneRowOf(graph_, group))) continue;
      if (runnerOf(group) != Runner::Thread) {
        if (!inBlocks || cutsCarriedColumns(*inBlocks)) inBlocks = std::move(group);
      } else if (!inThreads || typical(group.extent) > typical(inThreads->extent)) {
        inThreads = std::move(group);
      }
    }
    Builder builder(graph_, &region, loop.origin);
    if (inThreads) return replace(builder, *inThreads, buildWhere(builder, 0, *inThreads, Runner::Thread));
    if (!inBlocks) return false;
    if (const std::optional<ElementSplit> elements = splitIntoElements(graph_, loop, thresholds_))
      return replace(builder, elements->rows, buildElementTiles(builder, *elements));
    const Size margin = marginOfBlocks(loop, *inBlocks, oneRowOf(graph_, *inBlocks), isInLoop);
    return !provablyAtMost(margin, -1) &&
           replace(builder, *inBlocks, buildWhere(builder, margin, *inBlocks, Runner::Block));
  }

  /// Tiles for the calls in which `margin` is not negative, and the loop as it is for the others.
  Values buildWhere(Builder& builder, Size margin, const RowGroup& group, Runner runner) {
    if (!group.members[0].split.seeds.empty()) margin = minimum(margin, group.extent - 1);
    if (provablyAtMost(0, margin)) return build(builder, group, runner);
    Builder tiled = builder.nested(), whole = builder.nested();
    tiled.region()->results = build(tiled, group, runner);
    Cloner copies;
    copies.clone(whole, *group.members[0].node);
    whole.region()->results = copies[resultsOf(group)];
    Value* pays = builder.add(Op::LessEqual, {builder.sizeValue(0), builder.sizeValue(margin)});
    return builder.branch(pays, tiled.region(), whole.region())->results;
  }

  /// The results that are the same for all rows, such as the number of steps, come from a copy of the loop.
  /// The rest of that is dead code.
  static bool replace(Builder& builder, const RowGroup& group, const Values& results) {
    const Node& loop = *group.members[0].node;
    takePlaceOf(group, results);
    Node* copy = Cloner().clone(builder, loop);
    dropChecks(*copy);
    for (size_t i = 0; i < loop.results.size(); ++i) {
      if (group.escaping.contains(loop.results[i])) continue;
      copy->results[i] = loop.results[i];
      copy->results[i]->producer = copy;
    }
    return true;
  }

  Graph& graph_;
  const Thresholds& thresholds_;
  TileBounds bounds_;
  ValueSet tapes_;
  ValueSet inPlace_;
};

}  // namespace

void tileRecurrences(Function& function, const Target& target) {
  RecurrenceTiler(function, target.thresholds).tileGroups(*function.body, false);
  passes::removeDeadCode(function);
}

void tileRemainingRecurrences(Function& function, const Target& target) {
  RecurrenceTiler(function, target.thresholds).tileLoops(*function.body, false);
  passes::removeDeadCode(function);
}

}  // namespace kiln::tiling
