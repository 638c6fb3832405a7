#pragma once

#include <unordered_map>

#include "compiler/ir/clone.h"
#include "compiler/ir/loop_slicing.h"

namespace kiln::batching {

/// Whether `StepBatch::add` takes this node, given the values that change from step to step.
bool canBatch(const ir::Node& node, const ir::ValueSet& varying);

/// Computes values of a loop's body for many steps at once, along a new leading axis.
class StepBatch {
 public:
  StepBatch(const ir::Builder& builder, ir::Size steps) : builder_(builder), steps_(std::move(steps)) {}

  void map(const ir::Value* value, ir::Value* batched) { batched_[value] = batched; }
  /// A value that has no batched form is the same at every step.
  ir::Value* batched(ir::Value* value);
  ir::Value* summed(ir::Value* value);

  /// Copies a node that gives the same at every step.
  void addInvariant(const ir::Node& node) { invariants_.clone(builder_, node); }
  void add(const ir::Node& node);
  /// Computes just the sum over the steps of a matrix product, or of a sum, negation or view of such.
  void addSum(const ir::Node& node);

 private:
  bool varies(const ir::Value* value) const { return batched_.contains(value); }
  ir::Value* mergeSteps(ir::Value* matrices);
  ir::Value* multiplyRows(ir::Value* matrices, ir::Value* matrix, ir::Guards guards);
  ir::Value* batchedResult(const ir::Node& node);

  ir::Builder builder_;
  ir::Size steps_;
  ir::Cloner invariants_;
  std::unordered_map<const ir::Value*, ir::Value*> batched_;
  std::unordered_map<const ir::Value*, ir::Value*> sums_;
};

}  // namespace kiln::batching
