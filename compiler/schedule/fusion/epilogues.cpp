#include "compiler/schedule/fusion/epilogues.h"

#include <algorithm>
#include <utility>

namespace kiln::schedule {
namespace {

bool isEpilogueOf(const Step& sweep, const ir::Node& routine, const Thresholds& thresholds) {
  if (routine.op != ir::Op::Conv || !sweep.isSweep || sweep.outputs.empty()) return false;
  const ir::Value* result = routine.result();
  if (sweep.domain != result->shape() || ir::hasAtMost(sweep.domain, thresholds.maxUnrolledPositions))
    return false;
  const auto readsResult = [&](const ir::Node* node) {
    return std::ranges::count(node->operands, result) > 0;
  };
  const auto staysInChannel = [&](const ir::Node* node) {
    return node->op != ir::Op::Reduce || node->get<ir::Reduction>().axes == ir::axisRange(2, result->rank());
  };
  return std::ranges::any_of(sweep.nodes, readsResult) && std::ranges::all_of(sweep.nodes, staysInChannel);
}

}  // namespace

void attachEpilogues(FusedRegion& region, const Thresholds& thresholds) {
  std::vector<Step>& steps = region.steps;
  std::vector<int> renumbered;
  for (Step& step : std::exchange(steps, {})) {
    if (!steps.empty() && isEpilogueOf(step, *steps.back().nodes.back(), thresholds)) {
      step.nodes.insert(step.nodes.begin(), steps.back().nodes.back());
      step.isEpilogue = true;
      steps.pop_back();
    }
    renumbered.push_back(steps.size());
    steps.push_back(std::move(step));
  }
  renumbered.push_back(steps.size());
  region.firstSafeStep = renumbered[region.firstSafeStep];
  for (auto& [value, step] : region.lastUse) step = renumbered[step];
  for (auto& [value, step] : region.madeAt) step = renumbered[step];
}

}  // namespace kiln::schedule
