#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/support/thresholds.h"

namespace kiln::passes {

/// Says which axes of a tensor are short. Its *components* are its parts at each position along those.
class ShortAxes {
 public:
  explicit ShortAxes(const Thresholds& thresholds) : thresholds_(thresholds) {}

  /// The first of the short axes, which come last. It is the rank unless there are long ones before them.
  int firstOf(const ir::Value* value) const;
  bool has(const ir::Value* value) const { return firstOf(value) < value->rank(); }
  ir::Shape longShape(const ir::Value* value) const;
  ir::Shape shortShape(const ir::Value* value) const;
  int64_t count(const ir::Value* value) const { return elementCount(shortShape(value)).constantTerm(); }

  /// Whether the node has short axes, and each component of its result follows from components of its
  /// operands.
  bool splits(const ir::Node& node) const;

 private:
  const Thresholds& thresholds_;
};

/// Builds components, and knows those of the values that have been split.
class Components {
 public:
  explicit Components(const ShortAxes& axes) : axes_(axes) {}

  /// Computes a node by components, and gives them joined. Dead code drops the join if no reader needs it.
  ir::Value* split(ir::Builder& builder, const ir::Node& node);
  /// In row-major order.
  ir::Values of(ir::Builder& builder, ir::Value* value);
  ir::Value* join(ir::Builder& builder, const ir::Values& components, const ir::Shape& shape);

 private:
  using Position = std::vector<int64_t>;  // Along the last axes.

  ir::Value* at(ir::Builder& builder, ir::Value* value, const Position& position);
  ir::Value* compute(ir::Builder& builder, const ir::Node& node, const Position& position);
  ir::Value* broadcast(ir::Builder& builder, const ir::Node& node, const Position& position);
  ir::Value* reduce(ir::Builder& builder, const ir::Node& node, const Position& position);
  ir::Value* update(ir::Builder& builder, const ir::Node& node, Position position);
  ir::Value* denseAt(ir::Builder& builder, ir::Value* value, const Position& position);

  const ShortAxes& axes_;
  std::unordered_map<const ir::Value*, ir::Values> known_;
};

}  // namespace kiln::passes
