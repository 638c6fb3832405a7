#pragma once

#include "compiler/numpy/builder.h"

/// How operands come to have one dtype and one shape.
namespace kiln::numpy {

/// The kind of an operation on both. Two floats are an error, unless they are equal, or a half and an f32.
Kind promote(const Builder& b, Kind first, Kind second);
Kind commonKind(const Builder& b, const Arrays& arrays);
/// Whether `from` is a bool or an integer that can be stored in `to` without a cast.
bool widensTo(DType from, DType to);
/// The kind that a float function gives.
inline Kind floatKind(Kind kind) { return isFloat(kind.dtype) ? kind : kWeakFloat; }

/// The kind that arithmetic on this one is done in.
inline Kind workingKind(Kind kind) { return {computedIn(kind.dtype), kind.weak}; }

/// Whether `x` is weak and can take that dtype without losing a fraction.
bool canTake(const Array& x, DType dtype);

/// Whether `x` has that dtype, can take it, or is a half that widens to it.
bool suits(const Array& x, DType dtype);

/// An explicit cast: integers wrap, and floats truncate.
Array cast(Builder& b, const Array& x, Kind kind);
/// An implicit one: integer literals must fit, alone or in a list.
Array convert(Builder& b, const Array& x, Kind kind);
/// Whether `convert` may wrap a weak `x` without an error.
bool mayWrap(const Array& x, DType dtype);
inline Array asFloat(Builder& b, const Array& x) { return cast(b, x, floatKind(x.kind())); }
/// A half as an f32, and anything else as it is.
inline Array widen(Builder& b, const Array& x) { return cast(b, x, workingKind(x.kind())); }
/// Converts `x` to be stored in `destination`, a tensor of that kind, which does not change.
Array convertToStore(Builder& b, const Array& x, Kind kind, std::string_view destination);

/// The size that two axes share. A builder that equates sizes accepts any that might be equal, and gives the
/// simpler.
std::optional<Size> commonSize(const Builder& b, const Size& first, const Size& second);
std::optional<Shape> commonShape(const Builder& b, const Shape& first, const Shape& second);

/// `x` with a shape that `commonShape` accepts in place of its own.
Array fit(Builder& b, const Array& x, const Shape& shape);

/// The same as `commonSize`, but the constant 1 stretches.
std::optional<Size> broadcastSize(const Builder& b, const Size& first, const Size& second);
Shape broadcastShapes(const Builder& b, const Shape& first, const Shape& second);
Array broadcastTo(Builder& b, const Array& x, const Shape& shape);

/// "`N` and `M` are not known to be equal", or "3 is not 4".
std::string describeMismatch(const Size& first, const Size& second);

}  // namespace kiln::numpy
