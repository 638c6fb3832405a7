#pragma once

#include <functional>
#include <optional>
#include <unordered_set>

#include "compiler/ir/graph.h"

namespace kiln::ir {

using ValueSet = std::unordered_set<const Value*>;
using NodeSet = std::unordered_set<const Node*>;

bool anyIn(const Values& values, const ValueSet& set);

/// Visits each node of a region and of the regions inside it, a node before its regions.
void forEachNode(const Region& region, const std::function<void(Node&)>& visit);

/// The outer values that a region uses, once each, in order of first use.
Values capturesOf(const Region& region);
/// A node's operands, then the captures of its regions.
Values inputsOf(const Node& node);
/// What a `Vjp` or a `Jvp` differentiates by. Other nodes have nothing.
Values variablesOf(const Node& node);
/// What any of them in a region differentiates by. Work must not be moved past these.
ValueSet variablesIn(const Region& region);
bool takesDerivatives(const Region& region);

/// Replaces each use in a region and in those inside it.
void replaceUses(Region& region, const std::function<Value*(Value*)>& replacement);

/// Whether the node is a `Loop` or holds one.
bool holdsLoop(const Node& node);
/// Whether the node is an effect or holds one.
bool hasEffect(const Node& node);
/// Whether the node is a `Check` or a `Require`, or holds one.
bool mayFail(const Node& node);

/// Whether the node might be unsafe without the `Require`s of its region, because a size might be negative or
/// a window might not fit. If its region has any, such a node must not move out.
bool reliesOnRequirements(const Node& node);

/// Whether the node's attribute is free of symbols.
bool statesOnlyConstantSizes(const Node& node);

/// The value that a chain of views starts from, or `value` if it is no view.
const Value* behindViews(const Value* value);
/// The value of every element, if `value` is a scalar constant or a view of one.
const Literal* uniformConstant(const Value* value);
bool isUniformly(const Value* value, double number);
/// The size that an i64 scalar holds, if it is a constant or a `SizeValue`.
std::optional<Size> knownSize(const Value* value);

}  // namespace kiln::ir
