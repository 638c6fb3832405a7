#include "compiler/schedule/replays/replay_stretches.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "compiler/analysis/recomputations.h"
#include "compiler/autodiff/recompute.h"
#include "compiler/ir/estimate.h"
#include "compiler/passes/dead_code.h"
#include "compiler/schedule/replays/stretches.h"

namespace kiln::schedule {
namespace {

/// A budget binds where dims are large. Inside a loop a branch has a price, so there they are taken to be
/// typical.
constexpr double kBindingDim = 4096;

/// Rebuilds one region in the order of its steps, with a branch before the first late reader of each stretch.
class RegionReplayer {
 public:
  RegionReplayer(ir::Function& function, ir::Region& region, const analysis::Nesting& nesting,
                 analysis::RecomputationLog& log)
      : function_(function),
        region_(region),
        nesting_(nesting),
        log_(log),
        unplaced_(region.nodes.begin(), region.nodes.end()) {
    for (ir::Node* node : region.nodes) own_[node] = node;
  }

  void run(const Timeline& timeline, const std::vector<Stretch>& stretches) {
    for (ir::Node* node : std::exchange(region_.nodes, {}))
      if (node->op == ir::Op::Require) place(*node);
    std::multimap<int, int> dueAt;
    for (int i = 0; i < stretches.size(); ++i) dueAt.emplace(stretches[i].replayAt, i);

    std::vector<size_t> starts;
    for (int step = 0; step < timeline.steps.size(); ++step) {
      starts.push_back(region_.nodes.size());
      for (auto [due, end] = dueAt.equal_range(step); due != end; ++due) {
        const Stretch& stretch = stretches[due->second];
        replay(stretch, function_.stretchCount + due->second,
               {region_.nodes.begin() + starts[stretch.begin], region_.nodes.begin() + starts[stretch.end]});
      }
      for (const ir::Node* node : timeline.steps[step].nodes) place(*own_.at(node));
    }
    for (const ir::Value* result : region_.results) placeMaker(result);
    function_.stretchCount += stretches.size();
  }

 private:
  void placeMaker(const ir::Value* value) {
    if (unplaced_.contains(value->producer)) place(*value->producer);
  }

  void place(ir::Node& node) {
    unplaced_.erase(&node);
    for (const ir::Value* input : ir::inputsOf(node)) placeMaker(input);
    for (ir::Value*& operand : node.operands) operand = latest(operand);
    for (ir::Region* inner : node.regions)
      ir::replaceUses(*inner, [&](ir::Value* value) { return latest(value); });
    region_.nodes.push_back(&node);
  }

  /// What stands for a value now that some stretches have had their replays. A view inside a node's
  /// region follows its operand by itself.
  ir::Value* latest(ir::Value* value) {
    if (replayed_[value] != value || !dropped_.contains(homeOf(value)) || !own_.contains(value->producer))
      return replayed_[value];
    latest(value->producer->operand(0));
    ir::Builder builder(function_.graph, &region_);
    return replayed_.clone(builder, *value->producer)->result();
  }

  void replay(const Stretch& stretch, int number, const std::vector<ir::Node*>& nodes) {
    ir::ValueSet wanted(stretch.dropped.begin(), stretch.dropped.end());
    std::vector<const ir::Node*> repeated;
    for (const ir::Node* node : std::views::reverse(nodes)) {
      if (!anyIn(node->results, wanted)) continue;
      repeated.push_back(node);
      for (const ir::Value* input : ir::inputsOf(*node))
        if (!stretch.kept.contains(input)) wanted.insert(input);
    }

    ir::Builder builder(function_.graph, &region_, stretch.dropped.back()->producer->origin);
    ir::Builder again = builder.nested(), kept = builder.nested();
    ir::Cloner copies;
    for (const ir::Node* node : std::views::reverse(repeated)) autodiff::recompute(again, copies, *node);
    again.region()->results = copies[stretch.dropped];
    kept.region()->results = stretch.dropped;
    ir::Value* isReplayed = builder.add(
        ir::Op::Less, {builder.sizeValue(number), builder.sizeValue(ir::Size::symbol(ir::kReplaysSymbol))});
    const ir::Node& branch = *builder.branch(isReplayed, again.region(), kept.region());
    replayed_.map(stretch.dropped, branch.results);
    const analysis::Nesting replaying = nesting_.within(branch);
    for (const ir::Node* node : repeated) log_.noteWork(*node, replaying);
    for (ir::Value* value : stretch.dropped) {
      dropped_.insert(value);
      replayed_[value]->name = value->name;
      log_.noteBytes(*value, replaying);
    }
  }

  ir::Function& function_;
  ir::Region& region_;
  const analysis::Nesting& nesting_;
  analysis::RecomputationLog& log_;
  ir::NodeSet unplaced_;
  std::unordered_map<const ir::Node*, ir::Node*> own_;  // The region's nodes, by how the steps know them.
  ir::ValueSet dropped_;                                // By the stretches whose replays have been placed.
  ir::Cloner replayed_;
};

void replayIn(ir::Function& function, ir::Region& region, const analysis::Nesting& nesting,
              analysis::RecomputationLog& log, const Thresholds& thresholds) {
  for (const ir::Node* node : region.nodes) {
    // What a worker holds is bounded by the quota.
    if (node->op == ir::Op::Tile && node->get<ir::TileForm>().parallel) continue;
    for (int i = 0; i < node->regions.size(); ++i)
      replayIn(function, *node->regions[i], nesting.within(*node, i), log, thresholds);
  }
  if (std::ranges::none_of(region.nodes, [](const ir::Node* node) { return node->origin.derivative; }))
    return;
  const Timeline timeline =
      Timeline::of(region, nesting.repeats() ? ir::kTypicalDim : kBindingDim, thresholds);
  const std::vector<Stretch> stretches = chooseStretches(timeline, thresholds.leastReplayedBytes);
  if (!stretches.empty()) RegionReplayer(function, region, nesting, log).run(timeline, stretches);
}

}  // namespace

void replayStretches(ir::Function& function, const Target& target) {
  const analysis::TileBounds bounds(function);
  analysis::RecomputationLog log(function, bounds);
  replayIn(function, *function.body, {}, log, target.thresholds);
  if (function.stretchCount > 0) passes::removeDeadCode(function);
}

}  // namespace kiln::schedule
