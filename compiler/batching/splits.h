#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph.h"

/// The ways in which a node's work falls into independent pieces.
namespace kiln::batching {

/// What one piece holds of a value.
struct Sharding {
  enum class Kind : uint8_t {
    Replicated,
    Rows,     // Its part of `axis`.
    Partial,  // A value of the same shape; those of all the pieces combine into the true one.
  };
  Kind kind = Kind::Replicated;
  int axis = 0;
  ir::Combiner combiner = ir::Combiner::Sum;

  static Sharding rows(int axis) { return {Kind::Rows, axis}; }
  static Sharding partial(ir::Combiner combiner = ir::Combiner::Sum) { return {Kind::Partial, 0, combiner}; }

  bool isReplicated() const { return kind == Kind::Replicated; }
  bool isRows() const { return kind == Kind::Rows; }
  bool isPartial() const { return kind == Kind::Partial; }
  bool operator==(const Sharding&) const = default;
};

/// One way to cut a node, along an axis of size `extent`. A partial input is what the result is added to.
struct Split {
  ir::Size extent;
  std::vector<Sharding> inputs;  // As in `ir::inputsOf`.
  std::vector<Sharding> results;
  /// The operand, if any, that indexes the cut axis, and so counts from the piece's start.
  int localIndex = -1;
  /// For a loop, how its body's nodes are cut. The others are copied as they are.
  std::shared_ptr<const std::unordered_map<const ir::Node*, Split>> body;
  bool checksWithoutRows = false;  // The loop could fail even if the axis were empty.
};

/// Outer axes come first.
std::vector<Split> splitsOf(const ir::Node& node);

}  // namespace kiln::batching
