#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/ir/loop_slicing.h"
#include "compiler/ir/module.h"

namespace kiln::tapes {

/// The same for every loop that is derived from one loop in the source.
using SourcePlace = std::pair<const SourceFile*, uint32_t>;
inline SourcePlace sourcePlaceOf(const ir::Node& node) {
  return {node.origin.span.file, node.origin.span.begin};
}

/// Whether `reader` runs through exactly the steps of `writer`, the other way. Every pass pairs loops by
/// this.
bool retraces(const ir::Loop& reader, const ir::Loop& writer);

/// Where a loop stands.
struct LoopPlace {
  const ir::Region* region = nullptr;
  ir::Size offset;       // The sum of the starts of the tiles around it.
  ir::Size runs = 1;     // The product of the capacities of the loops around it.
  ir::Size copies = 1;   // How many of a worker's threads run it at once, each with a tape.
  ir::Size isTaken = 1;  // 0 in the calls whose dims do not take the branches around it.
  std::vector<std::pair<const ir::Node*, int>> arms;  // Those branches, and its arm in each.

  /// Whether the dims of a call reach at most one of the two.
  bool excludes(const LoopPlace& other) const;
};

/// How a function's derivatives run back through its loops.
struct TapeSurvey {
  std::unordered_map<const ir::Node*, LoopPlace> places;
  /// The forward loops that have a derivative, in order.
  std::vector<const ir::Node*> differentiated;
  /// The stacks of forward loops that some derivative steps along.
  ir::ValueSet stacks;
  /// Those that need not exist, since only reverse loops over the same steps read them. No loop reads such
  /// stacks of two writers.
  ir::ValueSet replayable;
};

TapeSurvey surveyTapes(const ir::Function& function);

}  // namespace kiln::tapes
