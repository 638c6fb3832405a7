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
  bool operator==(const Predicate&) const = default;
};

/// The scalar behind the condition of a `Select`, if one scalar decides for all its elements; or null.
ir::Value* uniformConditionOf(const ir::Node& node);

/// The value where the predicate holds, and otherwise anything. A value that is stored so need not be
/// computed then.
ir::Value* onlyWhere(ir::Builder& builder, Predicate predicate, ir::Value* value);

/// Finds when the values of a region matter. In `select(p, exp(x), x)`, the `exp` matters only if `p` holds.
class Predicates {
 public:
  explicit Predicates(const ir::Region& region);

  /// All that must hold for a value to matter, the outermost first.
  const std::vector<Predicate>& of(const ir::Value* value) const;
  /// The same for any of a node's results. An effect always matters.
  const std::vector<Predicate>& of(const ir::Node& node) const { return nodes_.at(&node); }

 private:
  void use(const ir::Value* value, const std::vector<Predicate>& under);

  std::unordered_map<const ir::Value*, std::vector<Predicate>> values_;
  std::unordered_map<const ir::Node*, std::vector<Predicate>> nodes_;
  std::vector<Predicate> none_;
};

}  // namespace kiln::analysis
