#include "compiler/tiling/gpu/task_fit.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/nesting.h"
#include "compiler/ir/control_flow.h"
#include "compiler/passes/expand_small.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

/// Both leave room for what checkpointing, hoisting and spelling out add later.
constexpr size_t kMostTaskPorts = 192;
constexpr int kMostTaskOperations = 3000;

/// A task's work in all, by whether it is part of a step of at most so much.
struct WorkBySize {
  int64_t mostStepWork;
  Size small;
  Size large;

  void add(const Region& region, const Nesting& nesting) {
    Size fixed, open;
    for (const Node* node : region.nodes) {
      for (int i = 0; i < std::ssize(node->regions); ++i) add(*node->regions[i], nesting.within(*node, i));
      const Size work = node->regions.empty() ? workOf(*node) : 0;
      (work.isConstant() ? fixed : open) += work;
    }
    (fixed.constantTerm() <= mostStepWork ? small : large) += nesting.inAllRuns(fixed);
    large += nesting.inAllRuns(open);
  }

  /// Whichever dim turns out to be long. So a pass over a series may come before the loop over it.
  bool isMostlySmall() const {
    constexpr double kLongDim = 1 << 24;
    std::set<std::string> symbols{""};
    collectSymbols(large, symbols);
    return std::ranges::all_of(symbols, [&](const std::string& longest) {
      const auto valueOf = [&](const std::string& symbol) {
        return symbol == longest ? kLongDim : kTypicalDim;
      };
      return estimate(large, valueOf) <= estimate(small, valueOf);
    });
  }
};

bool hasStepsWithin(const Region& task, int64_t most) try {
  WorkBySize work{most};
  work.add(task, {});
  return work.isMostlySmall();
} catch (const SizeOverflow&) {
  return false;
}

Size carriedElements(const Node& node) {
  Size count;
  for (const Carry& carry : carriesOf(node)) count += elementCount(carry.current->shape());
  return count;
}

}  // namespace

bool runsInThread(const Node& node, const Thresholds& thresholds) {
  return infoOf(node.op).lowering != Lowering::Routine || passes::isSmallEnoughToExpand(node, thresholds);
}

bool fitsThread(const Region& task, const Thresholds& thresholds) {
  bool fits = true;
  forEachNode(task, [&](const Node& node) {
    fits = fits && runsInThread(node, thresholds) &&
           (node.op != Op::Loop || provablyAtMost(carriedElements(node), thresholds.mostRowElements));
  });
  return fits && hasStepsWithin(task, thresholds.mostRowWork);
}

bool fitsBlock(const Region& task, const Thresholds& thresholds) {
  return hasStepsWithin(task, thresholds.mostBlockWork);
}

bool fitsKernel(const Region& task) {
  std::set<int> devices;
  int operations = 0;
  forEachNode(task, [&](const Node& node) {
    if (isView(node) || kindOf(node.op) == OpKind::Source) return;
    devices.insert(node.origin.device);
    ++operations;
  });
  ValueSet ports(task.results.begin(), task.results.end());
  for (const Value* capture : capturesOf(task))
    if (!isFormula(capture)) ports.insert(behindViews(capture));
  return devices.size() <= 1 && operations <= kMostTaskOperations && ports.size() <= kMostTaskPorts;
}

NodeSet loopsInThreads(const Region& region) {
  NodeSet loops;
  forEachNode(region, [&](const Node& tile) {
    if (tile.op != Op::Tile || tile.get<TileForm>().runner != Runner::Thread) return;
    forEachNode(*tile.regions[0], [&](const Node& node) {
      if (node.op == Op::Loop) loops.insert(&node);
    });
  });
  return loops;
}

}  // namespace kiln::tiling
