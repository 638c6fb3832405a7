#pragma once

#include <functional>

#include "compiler/ir/builder.h"

/// What the passes' rewrite rules share.
namespace kiln::passes {

/// Builds what replaces a node with one result, or gives null to keep it.
using Rule = std::function<ir::Value*(ir::Builder&, const ir::Node&)>;

/// Offers each node with one result to `rule`, as `ir::rewriteNodes` does.
void applyRule(ir::Graph& graph, ir::Region& region, const Rule& rule);

/// Without the sizes that are the constant 1.
inline ir::Shape squeezed(const ir::Shape& shape) { return ir::sizesAt(shape, longAxes(shape)); }

/// The same operation on other operands.
ir::Value* rebuild(ir::Builder& builder, const ir::Node& node, ir::Values operands);
/// The same operation with another first operand.
ir::Value* rebuildOn(ir::Builder& builder, const ir::Node& node, ir::Value* first);

/// The indices with which a `Scatter` would do what a write does, for so many leading axes.
ir::Values indicesWrittenBy(ir::Builder& builder, const ir::Node& write, int axes);

/// Whether each element of an index is its own position along an axis.
bool holdsPositions(const ir::Value* index, int axis);

/// What `x` transposes, if it swaps the last two axes and no others; or null.
ir::Value* untransposed(const ir::Value* x);

/// Where the summed axis stands among a product's rows and columns.
enum class InnerAxis : uint8_t { First, Between, Last };

/// a @ b as a sum over a broadcast product.
ir::Value* sumOfProducts(ir::Builder& builder, ir::Value* a, ir::Value* b,
                         InnerAxis place = InnerAxis::Between, ir::Guards guards = {});

}  // namespace kiln::passes
