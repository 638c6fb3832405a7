#pragma once

#include <unordered_set>
#include <vector>

#include "compiler/ir/module.h"

namespace kiln::autodiff {

/// Where each value of the original program is defined. It lets a search stop early, since nothing depends on
/// what comes after it.
class ProgramOrder {
 public:
  ProgramOrder() = default;  // It knows no value.
  explicit ProgramOrder(const ir::Function& function);
  /// For a derivative of code that is about to be built, by variables of its own.
  static ProgramOrder beforeNewValues(const ir::Graph& graph);

  /// A value that was made after this order could be anywhere, so both answers are cautious for it.
  int firstPlaceOf(const ir::Values& values) const;
  bool isBefore(const ir::Value* value, int place) const;

 private:
  std::vector<int> places_;
  int firstNewId_ = 0;
};

/// The part of a program that the derivative of `ys` by `xs` involves. Values are traced back to their
/// definitions, as far as the parameters of the regions around them.
class Activity {
 public:
  Activity(ir::Values xs, ir::Values ys, const ProgramOrder& order);

  const ir::Values& xs() const { return xs_; }
  const ir::Values& ys() const { return ys_; }
  /// The nodes that lie between an x and a y, in an order in which they can run.
  const std::vector<ir::Node*>& nodes() const { return nodes_; }

  /// Whether a derivative flows from an x through this value to a y. It may lie in a region of one of the
  /// nodes.
  bool isActive(const ir::Value* value) const { return active_.contains(value); }
  bool isActive(const ir::Node& node) const;
  /// The active outer values that the node's regions use.
  ir::Values activeCaptures(const ir::Node& node) const;

 private:
  ir::Values xs_;
  ir::Values ys_;
  std::vector<ir::Node*> nodes_;
  std::unordered_set<const ir::Value*> active_;
};

}  // namespace kiln::autodiff
