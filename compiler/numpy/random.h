#pragma once

#include "compiler/numpy/builder.h"

/// Each number is a function of an i64 key and its own position, so that neither threads nor replays change
/// it.
namespace kiln::numpy {

/// A key that is unrelated to `key`, and to those for other counters.
Array deriveKey(Builder& b, const Array& key, const Array& counter);

Array randomUniform(Builder& b, const Array& key, const Shape& shape, DType dtype);
Array randomNormal(Builder& b, const Array& key, const Shape& shape, DType dtype);
Array dropout(Builder& b, const Array& key, const Array& x, const Array& rate);

}  // namespace kiln::numpy
