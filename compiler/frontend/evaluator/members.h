#pragma once

#include "compiler/frontend/evaluator/context.h"

/// The parts of a value: `x[i]`, `x.name`, and its items one by one.
namespace kiln::frontend {

numpy::Indices evaluateIndices(Context& c, const ast::Subscript& subscript);

Value subscriptOf(Context& c, const Value& base, const numpy::Indices& indices);
Value attributeOf(Context& c, const Value& base, const ast::Name& name);

/// The place in a list that one integer index names.
size_t placeInList(Context& c, const Values& items, const numpy::Indices& indices);

/// The number of items of a list or a range, or of rows of a tensor.
ir::Size lengthOf(Context& c, const Value& sequence);
Value itemAt(Context& c, const Value& sequence, int64_t position);
/// The items of a sequence that must have `count` of them.
Values unpack(Context& c, const Value& sequence, size_t count);

}  // namespace kiln::frontend
