#pragma once

#include <functional>
#include <unordered_map>

#include "compiler/passes/rules.h"

/// The rules of `simplify`. Each sees operands that are already simplified, and what it builds is simplified
/// in turn, so no rule may undo another. None depends on how often a value is used: a step and its
/// recomputation must come out alike.
namespace kiln::passes {

/// The capacity of the loop that each index belongs to.
using IndexLimits = std::unordered_map<const ir::Value*, ir::Size>;

// These are `Rule`s.
ir::Value* foldConstants(ir::Builder& builder, const ir::Node& node);
ir::Value* foldIndexComparison(ir::Builder& builder, const ir::Node& node, const IndexLimits& limits);
ir::Value* simplifyArithmetic(ir::Builder& builder, const ir::Node& node);
/// Does elementwise work before the views of its operands, where that makes it smaller or plainer.
ir::Value* sinkViews(ir::Builder& builder, const ir::Node& node);
ir::Value* simplifyView(ir::Builder& builder, const ir::Node& node);
ir::Value* simplifyStructured(ir::Builder& builder, const ir::Node& node);

using Replace = std::function<void(const ir::Value* original, ir::Value* replacement)>;

/// For an effect or a node with regions. If anything applies, it appends all that stands for the node, which
/// may include the node itself, and gives true.
bool simplifyControl(ir::Builder& builder, ir::Node& node, const Replace& replace);

}  // namespace kiln::passes
