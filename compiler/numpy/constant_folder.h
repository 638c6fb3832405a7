#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/ir/graph.h"

namespace kiln::numpy {

/// Finds what a value holds when something asks, and leaves the IR alone: a derivative may yet pass through
/// it.
class ConstantFolder {
 public:
  /// Larger tensors, and costlier operations, are left to run time.
  static constexpr int64_t kMaxElements = int64_t{1} << 24;
  static constexpr int64_t kMaxMultiplications = int64_t{1} << 28;

  /// Gives nothing for a value that depends on a parameter, a dim, a derivative, a loop or a branch.
  std::optional<ir::Literal> fold(const ir::Value* value);

 private:
  std::unordered_map<const ir::Value*, bool> isConstant_;
  std::unordered_map<const ir::Value*, ir::Literal> literals_;
};

/// The result of one operation on known operands.
ir::Literal foldOperation(ir::Op op, const std::vector<ir::Literal>& operands, ir::Attribute attribute = {});

}  // namespace kiln::numpy
