#pragma once

#include <vector>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

/// Taking loops apart and putting pieces of them together.
namespace kiln::loops {

using ir::NodeSet;
using ir::ValueSet;

inline bool isView(const ir::Node& node) { return ir::kindOf(node.op) == ir::OpKind::View; }

/// One field of each item: `each(loop.carries, &Carry::final)`.
template <class Item>
ir::Values each(const std::vector<Item>& items, ir::Value* Item::* field) {
  ir::Values values;
  for (const Item& item : items) values.push_back(item.*field);
  return values;
}

inline ir::Values operator+(ir::Values front, const ir::Values& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// For a `LoopBuilder` or a `TileBuilder`.
template <class RegionBuilder>
ir::Values addCarries(RegionBuilder& builder, ir::Values initial) {
  for (ir::Value*& value : initial) value = builder.addCarry(value);
  return initial;
}

void setNext(std::vector<ir::Carry>& carries, const ir::Values& next);

/// The values that `roots` are computed from, in this step or through carries in earlier ones.
ValueSet ancestorsOf(const ir::Loop& loop, const ir::Values& roots);

/// The loop with its sequences sliced to the steps in [start, start + length).
ir::Loop cutSequences(ir::Builder& builder, ir::Loop loop, const ir::Size& start, const ir::Size& length);

/// Appends a copy of a loop that does not break, which starts from `initial` and runs only the steps in
/// [start, start + length). Its sequences must hold just those steps.
ir::Loop copySteps(ir::Builder& builder, const ir::Loop& loop, const ir::Size& start, const ir::Size& length,
                   const ir::Values& initial);

}  // namespace kiln::loops
