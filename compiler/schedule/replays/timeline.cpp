#include "compiler/schedule/replays/timeline.h"

#include <algorithm>

#include "compiler/analysis/comparisons.h"
#include "compiler/ir/estimate.h"

namespace kiln::schedule {
namespace {

/// What the length of a tile is taken to be.
constexpr double kTypicalLength = 16;

/// Whether it is a reshape of a stored tensor, which shares that tensor's place.
bool sharesPlace(const ir::Node& node) {
  if (node.op != ir::Op::Reshape) return false;
  const ir::Node* source = node.operand(0)->producer;
  return !source || (source->op == ir::Op::Reshape ? sharesPlace(*source) : !isFree(*source));
}

/// A tile that compares with a float from outside may make the other side from any of its inputs.
ir::ValueSet comparedIn(const ir::Region& region) {
  ir::ValueSet compared;
  for (ir::Node* outer : region.nodes) {
    ir::ValueSet terms, inputs;
    ir::forEachNode({.nodes = {outer}}, [&](const ir::Node& node) {
      for (const ir::Value* term : analysis::comparedFloats(node))
        if (term->producer) terms.insert(term);
    });
    compared.insert(terms.begin(), terms.end());
    if (terms.empty() || outer->regions.empty()) continue;
    for (const ir::Value* input : ir::inputsOf(*outer)) inputs.insert(ir::behindViews(input));
    if (std::ranges::any_of(terms, [&](const ir::Value* term) { return inputs.contains(term); }))
      compared.merge(inputs);
  }
  return compared;
}

}  // namespace

ir::Value* homeOf(ir::Value* value) {
  value = rootOf(value);
  while (value && value->producer && sharesPlace(*value->producer)) value = value->producer->operand(0);
  return value;
}

Timeline Timeline::of(const ir::Region& region, double dim, const Thresholds& thresholds) {
  Timeline timeline{fuse(region, region.results, Joining::Alike, thresholds).steps};
  ir::ValueSet results;
  for (ir::Value* result : region.results) results.insert(homeOf(result));
  const ir::ValueSet compared = comparedIn(region);
  const auto sizeOf = [&](const std::string& symbol) { return ir::isDim(symbol) ? dim : kTypicalLength; };

  std::unordered_map<const ir::Value*, size_t> numbers;
  for (int step = 0; step < timeline.steps.size(); ++step) {
    for (const ir::Node* node : timeline.steps[step].nodes) {
      if (sharesPlace(*node)) continue;
      for (ir::Value* input : ir::inputsOf(*node)) {
        const auto number = numbers.find(homeOf(input));
        if (number != numbers.end() && timeline.stored[number->second].made < step)
          timeline.stored[number->second].reads.push_back(step);
      }
      for (ir::Value* result : node->results) {
        numbers[result] = timeline.stored.size();
        const double bytes = results.contains(result) ? 0 : estimate(result->type.bytes(), sizeOf);
        timeline.stored.push_back({result, bytes, step, compared.contains(result)});
      }
    }
  }
  std::erase_if(timeline.stored, [](const Stored& stored) { return stored.reads.empty(); });
  return timeline;
}

}  // namespace kiln::schedule
