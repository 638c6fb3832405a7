#pragma once

#include "compiler/analysis/nesting.h"
#include "compiler/tiling/rows/row_groups.h"

namespace kiln::tiling {

/// What phases compute again.
struct Repeats {
  std::vector<const ir::Node*> nodes;  // Each once for every phase after the first that has it.
  ir::Values notKept;                  // The values for whose sake they are.
  bool wereCostly = false;             // Some other value is stored only to save time.
};

/// Weighs the oversized values that a phase shares with earlier ones.
class RepeatLedger {
 public:
  /// Adds to `stored` the values that would cost too much to compute again, or must not change at all.
  RepeatLedger(analysis::Variant variant, const ir::ValueSet& oversized, ir::ValueSet& stored)
      : variant_(variant), oversized_(oversized), stored_(stored) {}

  void add(const RowGroup& phase);
  bool hasMade(const ir::Node& node) const { return timesMade_.contains(&node); }

  Repeats repeats;

 private:
  /// The repeated nodes that lead to one value.
  struct Cone {
    ir::NodeSet nodes;
    bool isOfPairs = false;
  };

  void keepComparisonExact(const ir::Node& comparison, const ir::NodeSet& phase);
  bool mayRoundAnew(const ir::Value* value, ir::ValueSet& visited) const;
  void weigh(ir::Value* value, const Cone& cone);

  analysis::Variant variant_;
  const ir::ValueSet& oversized_;
  ir::ValueSet& stored_;
  std::unordered_map<const ir::Node*, int> timesMade_;
};

}  // namespace kiln::tiling
