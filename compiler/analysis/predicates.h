#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/ir/builder.h"

namespace kiln::analysis {

/// That a bool scalar has some value.
struct Predicate {
  ir::Value* condition;
  bool holds;
  auto operator<=>(const Predicate&) const = default;
};

/// Predicates that all hold, the outermost first.
using Conjunction = std::vector<Predicate>;

/// The scalar behind the condition of a `Select`, if one scalar decides for all its elements; or null.
ir::Value* uniformConditionOf(const ir::Node& node);

/// The value where the predicate holds, and otherwise anything. A value that is stored so need not be
/// computed then.
ir::Value* onlyWhere(ir::Builder& builder, Predicate predicate, ir::Value* value);

/// Finds when the values of a region matter. In `select(p, exp(x), x)`, the `exp` matters only if `p` holds.
class Predicates {
 public:
  explicit Predicates(const ir::Region& region);

  /// All that must hold for a value to matter.
  const Conjunction& of(const ir::Value* value) const;
  /// The same for any of a node's results. An effect always matters.
  const Conjunction& of(const ir::Node& node) const { return nodes_.at(&node); }

 private:
  void use(const ir::Value* value, const Conjunction& under);

  std::unordered_map<const ir::Value*, Conjunction> values_;
  std::unordered_map<const ir::Node*, Conjunction> nodes_;
  Conjunction none_;
};

}  // namespace kiln::analysis
