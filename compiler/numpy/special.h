#pragma once

#include "compiler/numpy/builder.h"

namespace kiln::numpy {

/// The value of a row of `KN_TAYLOR_TABLE`, with promotion and broadcasting.
Array applyWithOrders(Builder& b, Op op, Arrays arguments);

/// x log(y), which is 0 where x is.
Array xlogy(Builder& b, const Array& x, const Array& y);

}  // namespace kiln::numpy
