#include "compiler/schedule/fusion/epilogues.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace kiln::schedule {
namespace {

bool readsValue(const Step& step, const ir::Value* value) {
  return std::ranges::any_of(step.nodes, [&](const ir::Node* node) {
    return std::ranges::any_of(node->operands, [&](ir::Value* operand) { return rootOf(operand) == value; });
  });
}

bool suitsBlocks(const Step& sweep, const ir::Value* result) {
  return sweep.domain == result->shape() && !sweep.outputs.empty() &&
         std::ranges::all_of(sweep.nodes, [&](const ir::Node* node) {
           return node->op != ir::Op::Reduce ||
                  node->get<ir::Reduction>().axes == ir::axisRange(2, result->rank());
         });
}

/// The step that can be the epilogue of this one, if any. Sweeps over the channels alone may lie between
/// them, as those that prepare a batch norm do.
std::optional<size_t> findEpilogue(const std::vector<Step>& steps, size_t first,
                                   const Thresholds& thresholds) {
  const ir::Node& routine = *steps[first].nodes.front();
  if (routine.op != ir::Op::Conv || steps[first].isEpilogue) return std::nullopt;
  const ir::Value* result = routine.result();
  if (ir::hasAtMost(result->shape(), thresholds.maxUnrolledPositions)) return std::nullopt;
  for (size_t next = first + 1; next < steps.size() && steps[next].isSweep; ++next) {
    if (readsValue(steps[next], result))
      return suitsBlocks(steps[next], result) ? std::optional(next) : std::nullopt;
    if (ir::elementCount(steps[next].domain) != result->shape()[1]) break;
  }
  return std::nullopt;
}

}  // namespace

void attachEpilogues(FusedRegion& region, const Thresholds& thresholds) {
  std::vector<Step> old = std::exchange(region.steps, {});
  std::vector<int> renumbered;
  for (size_t step = 0; step < old.size(); ++step) {
    const std::optional<size_t> epilogue = findEpilogue(old, step, thresholds);
    if (!epilogue) {
      renumbered.push_back(region.steps.size());
      region.steps.push_back(std::move(old[step]));
      continue;
    }
    const ir::Node* routine = old[step].nodes.front();
    old[*epilogue].nodes.insert(old[*epilogue].nodes.begin(), routine);
    old[*epilogue].isEpilogue = true;
    for (ir::Value* operand : routine->operands) {
      if (const ir::Value* root = rootOf(operand))
        region.lastUse[root] = std::max<int>(region.lastUse[root], *epilogue);
    }
    region.madeAt[routine->result()] = *epilogue;
    renumbered.push_back(region.steps.size());
  }
  renumbered.push_back(region.steps.size());
  region.firstSafeStep = renumbered[region.firstSafeStep];
  for (auto& [value, step] : region.lastUse) step = renumbered[step];
  for (auto& [value, step] : region.madeAt) step = renumbered[step];
}

}  // namespace kiln::schedule
