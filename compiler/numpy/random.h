#pragma once

#include "compiler/ir/module.h"
#include "compiler/numpy/builder.h"

/// Each number is a function of an i64 key and its own position, so that neither threads nor replays change
/// it.
namespace kiln::numpy {

/// The state that holds the instance's seed, and the count of the calls that drew random numbers.
inline constexpr const char* kRandomStream = "kiln.random";
ir::StoredTensor randomStream();
Array keyOfCall(Builder& b, const Array& stream);
/// What a call that drew from the stream leaves in it.
Array advancedStream(Builder& b, const Array& stream);

/// A key that is unrelated to `key`, and to those for other counters.
Array deriveKey(Builder& b, const Array& key, const Array& counter);

Array randomUniform(Builder& b, const Array& key, const Shape& shape, DType dtype);
Array randomNormal(Builder& b, const Array& key, const Shape& shape, DType dtype);
/// From `low` to just below `high`, which are broadcast to the shape.
Array randomInteger(Builder& b, const Array& key, const Shape& shape, const Array& low, const Array& high);
Array randomGamma(Builder& b, const Array& key, const Array& alpha);
Array randomPoisson(Builder& b, const Array& key, const Array& rate);
/// An index along the last axis.
Array randomCategorical(Builder& b, const Array& key, const Array& logits);
Array dropout(Builder& b, const Array& key, const Array& x, const Array& rate);

}  // namespace kiln::numpy
