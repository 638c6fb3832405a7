#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/walk.h"

namespace kiln::frontend {

/// The values that one value was computed from, itself included. The carries and elements of the loops that
/// are still being built come from nothing, as a derivative inside those loops sees them.
class Dependencies {
 public:
  struct Limits {
    bool throughStopGradient = true;
    int oldestId = 0;  // Values older than this are of no interest.
  };

  explicit Dependencies(const ir::Value* value) : Dependencies(value, Limits{}) {}
  Dependencies(const ir::Value* value, Limits limits) : limits_(limits), reached_{value}, pending_{value} {}

  /// Searches the nearest values first, and only until it finds this one, so that many derivatives in a long
  /// function do not each walk all of it.
  bool contains(const ir::Value* value);

 private:
  /// The values that one is directly computed from.
  const ir::Values& sourcesOf(const ir::Value* value);
  /// For the operations in which a result need not depend on every operand.
  void addSourcesOfResults(const ir::Node& node);

  Limits limits_;
  std::unordered_set<const ir::Value*> reached_;
  std::deque<const ir::Value*> pending_;
  std::unordered_map<const ir::Value*, ir::Values> sources_;
};

/// Whether `value` comes from one of `sources` through floats alone, and so may have a derivative by it.
bool followsThroughFloats(const ir::Value* value, const ir::ValueSet& sources);

}  // namespace kiln::frontend
