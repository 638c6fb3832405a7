#pragma once

#include <unordered_set>

#include "compiler/ir/graph.h"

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
  Dependencies(const ir::Value* value, Limits limits);

  bool contains(const ir::Value* value) const { return reached_.contains(value); }

 private:
  std::unordered_set<const ir::Value*> reached_;
};

}  // namespace kiln::frontend
