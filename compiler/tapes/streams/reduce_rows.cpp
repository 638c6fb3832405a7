#include "compiler/tapes/streams/reduce_rows.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/analysis/nesting.h"
#include "compiler/ir/clone.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tapes/streams/row_absorber.h"

namespace kiln::tapes {
namespace {

using namespace analysis;
using namespace ir;

class RowReducer {
 public:
  explicit RowReducer(Function& function)
      : function_(function),
        variables_(variablesIn(*function.body)),
        arguments_(function.body->parameters.begin(), function.body->parameters.end()) {}

  void reduceIn(Region& region, const Nesting& nesting) {
    for (const Node* node : region.nodes)
      for (int i = 0; i < node->regions.size(); ++i) reduceIn(*node->regions[i], nesting.within(*node, i));
    isFast_ = nesting.variant() == Variant::Fast;
    for (Node* node : std::vector(region.nodes)) {
      if (node->op != Op::Loop || std::ranges::count(region.nodes, node) == 0) continue;
      const Loop loop = Loop::of(*node);
      if (!loop.runsToCapacity() || provablyAtMost(loop.capacity, 1)) continue;
      // A loop that takes in another has that one's outputs too.
      for (size_t done = 0; done < Loop::of(*node).outputs.size();) {
        std::vector<Output> outputs = Loop::of(*node).outputs;
        const size_t first = std::exchange(done, outputs.size());
        outputs.erase(outputs.begin(), outputs.begin() + first);
        if (absorb(region, *node, outputs) || outputs.size() == 1) continue;
        for (const Output& output : outputs) absorb(region, *node, {output});
      }
    }
  }

 private:
  /// Gives whether these outputs are no longer needed.
  bool absorb(Region& region, Node& loop, const std::vector<Output>& outputs) {
    const auto place = std::ranges::find(region.nodes, &loop);
    std::vector<Node*> after(place + 1, region.nodes.end());
    const std::optional<RowWork> work = findRowWork(loop, outputs, after, region, variables_);
    if (!work || (isFast_ && work->isSlower())) return false;
    const NodeSet movable = usedOnlyBy(work->follows, region.nodes, Uses(region, Uses::Depth::Outermost));
    region.nodes.erase(place, region.nodes.end());
    moveNeededAhead(*work, after, region);

    const Cloner results = absorbRows(Builder(function_.graph, &region, loop.origin), loop, *work,
                                      {work->follows, movable, variables_, arguments_});
    region.nodes.insert(region.nodes.end(), after.begin(), after.end());
    replaceUses(region, [&](Value* value) { return results[value]; });
    variables_ = variablesIn(*function_.body);
    dropUnused(region, *work);
    return true;
  }

  /// What the work needs of the other nodes after the loop can run before it.
  static void moveNeededAhead(const RowWork& work, std::vector<Node*>& after, Region& region) {
    ValueSet wanted;
    NodeSet needed;
    for (const Node* node : std::views::reverse(after)) {
      if (anyIn(node->results, wanted) && !anyIn(node->results, work.late)) needed.insert(node);
      if (!needed.contains(node) && !work.follows.contains(node)) continue;
      for (const Value* input : inputsOf(*node)) wanted.insert(input);
    }
    const auto isNeeded = [&](const Node* node) { return needed.contains(node); };
    std::ranges::copy_if(after, std::back_inserter(region.nodes), isNeeded);
    std::erase_if(after, isNeeded);
  }

  /// The next loop must not take the work that has moved for a use of its own rows.
  static void dropUnused(Region& region, const RowWork& work) {
    ValueSet used(region.results.begin(), region.results.end());
    NodeSet unused;
    for (const Node* node : std::views::reverse(region.nodes)) {
      if (work.follows.contains(node) && !anyIn(node->results, used)) {
        unused.insert(node);
      } else {
        for (const Value* input : inputsOf(*node)) used.insert(input);
      }
    }
    std::erase_if(region.nodes, [&](const Node* node) { return unused.contains(node); });
  }

  Function& function_;
  ValueSet variables_;
  ValueSet arguments_;
  bool isFast_ = false;  // The region at hand has a lean variant beside it.
};

}  // namespace

void reduceRowsInLoops(Function& function) {
  RowReducer(function).reduceIn(*function.body, {});
  passes::removeDeadCode(function);
}

}  // namespace kiln::tapes
