#pragma once

#include "compiler/numpy/builder.h"

/// Keeps integer arithmetic from silently wrapping or truncating where Python's would not.
namespace kiln::numpy {

/// Exact arithmetic on two weak integer constants, one or both of which, or whose result, may be too large
/// for an i64. Gives nothing for other operands, and for an operation whose result is no integer or bool.
std::optional<Array> applyExactly(const Builder& b, Op op, const Array& x, const Array& y);

/// Whether an integer exponent is known to be never positive and sometimes negative, as `-arange(N)` is.
bool givesFractions(const Array& exponent);

/// Fails a call in which an integer `power` has lost its fraction or, if it is weak, has wrapped.
void checkPower(Builder& b, const Array& base, const Array& exponent, const Array& power);

/// Fails a call in which an integer `result` is far from the same computation's in floats.
void checkUnwrapped(Builder& b, const Array& result, const Array& estimate, const std::string& message);

/// A formula of dims, which is right even where it is beyond i64, as `N * N * N * N` soon is.
ir::Value* sizeAsFloat(Builder& b, const Size& size, DType dtype);

}  // namespace kiln::numpy
