#pragma once

#include "tests/generator/writing/draft.h"

namespace kiln::generator {

/// A random expression of exactly that type, with operations at most `depth` deep. Whatever its variables
/// hold, it stays within the domain of each function and the bounds of each axis.
Code expression(Draft& draft, const Type& type, int depth);

/// Indices into an axis, which must not be empty. They may repeat, and may count from the end.
Code indices(Draft& draft, const Size& axis, const Shape& shape, int depth);

/// `:, :, ` for an index at axis 2.
std::string skippingTo(int axis);

/// The shape with other sizes in place of one axis.
Shape replacing(Shape shape, int axis, const Shape& sizes);
Shape inserting(Shape shape, int axis, const Shape& sizes);

/// An expression that is wanted, with the means to make its operands.
struct Request {
  Draft& draft;
  DType dtype;
  Shape shape;
  int depth;

  int rank() const { return shape.size(); }
  int anyAxis() const { return draft.below(rank()); }

  Code operand() const { return operand(dtype, shape); }
  Code operand(const Shape& other) const { return operand(dtype, other); }
  Code operand(DType otherDtype, const Shape& other) const {
    return expression(draft, {otherDtype, other}, depth - 1 - draft.percent(30));
  }
  /// An operand that broadcasts to the shape.
  Code stretchedOperand() const;
  Code index(const Size& axis, const Shape& other = {}) const {
    return indices(draft, axis, other, depth - 1);
  }
};

/// One way to make an expression. It gives nothing for a type that it cannot make.
struct Form {
  std::optional<Code> (*write)(const Request&);
  int weight;
};

std::span<const Form> elementwiseForms();
std::span<const Form> movingForms();
std::span<const Form> combiningForms();
/// One of the combining forms, which chooses among those of matrix_forms.cpp.
std::optional<Code> matrixFunction(const Request& r);

}  // namespace kiln::generator
