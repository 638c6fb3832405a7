#pragma once

#include <vector>

#include "compiler/ir/builder.h"

/// Runs one operation for many rows at once, by its axis rule.
namespace kiln::batching {

/// An operand for all rows: with a leading axis of rows if it `varies`, and otherwise as it is.
struct Batched {
  ir::Value* value;
  bool varies;
};

/// Gives each result with a leading axis of `rows`. The node has no regions, and some operand varies.
ir::Values batchOperation(ir::Builder& builder, const ir::Node& node, const std::vector<Batched>& operands,
                          const ir::Size& rows);

/// Whether the node is a product that sums along an index of all its operands. The rows can join that index.
bool isContraction(const ir::Node& node);

/// The sum over the rows of such a node, all of whose operands have the leading axis.
ir::Value* contractRows(ir::Builder& builder, const ir::Node& node, const ir::Values& operands);

}  // namespace kiln::batching
