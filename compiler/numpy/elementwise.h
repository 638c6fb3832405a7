#pragma once

#include "compiler/numpy/builder.h"

namespace kiln::numpy {

/// An elementwise primitive of the IR, with promotion and broadcasting.
Array apply(Builder& b, Op op, const Array& x);
Array apply(Builder& b, Op op, const Array& x, const Array& y);
/// For operands that already have their dtypes. Literals give a literal: no derivative can be asked by one.
Array applyConverted(Builder& b, Op op, const Arrays& operands);

Array where(Builder& b, const Array& condition, const Array& then, const Array& otherwise);
/// `~x`
Array invert(Builder& b, const Array& x);
Array stopGradient(Builder& b, const Array& x);

inline Array add(Builder& b, const Array& x, const Array& y) { return apply(b, Op::Add, x, y); }
inline Array subtract(Builder& b, const Array& x, const Array& y) { return apply(b, Op::Sub, x, y); }
inline Array multiply(Builder& b, const Array& x, const Array& y) { return apply(b, Op::Mul, x, y); }
inline Array divide(Builder& b, const Array& x, const Array& y) { return apply(b, Op::Div, x, y); }
inline Array equal(Builder& b, const Array& x, const Array& y) { return apply(b, Op::Equal, x, y); }
inline Array less(Builder& b, const Array& x, const Array& y) { return apply(b, Op::Less, x, y); }
inline Array lessEqual(Builder& b, const Array& x, const Array& y) { return apply(b, Op::LessEqual, x, y); }
inline Array both(Builder& b, const Array& x, const Array& y) { return apply(b, Op::BitAnd, x, y); }
inline Array either(Builder& b, const Array& x, const Array& y) { return apply(b, Op::BitOr, x, y); }

inline Array square(Builder& b, const Array& x) { return multiply(b, x, x); }
Array rsqrt(Builder& b, const Array& x);
Array digamma(Builder& b, const Array& x);
Array relu(Builder& b, const Array& x);
Array gelu(Builder& b, const Array& x);
Array logAddExp(Builder& b, const Array& x, const Array& y);
Array clip(Builder& b, const Array& x, const std::optional<Array>& low, const std::optional<Array>& high);
Array isNan(Builder& b, const Array& x);
Array isInf(Builder& b, const Array& x);
Array isFinite(Builder& b, const Array& x);

}  // namespace kiln::numpy
