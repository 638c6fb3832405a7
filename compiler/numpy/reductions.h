#pragma once

#include "compiler/numpy/builder.h"

namespace kiln::numpy {

/// Reductions drop their axes, which are given in increasing order.
Array sum(Builder& b, const Array& x, const Axes& axes);
Array prod(Builder& b, const Array& x, const Axes& axes);
Array mean(Builder& b, const Array& x, const Axes& axes);
Array max(Builder& b, const Array& x, const Axes& axes);
Array min(Builder& b, const Array& x, const Axes& axes);
Array all(Builder& b, const Array& x, const Axes& axes);
Array any(Builder& b, const Array& x, const Axes& axes);
/// Over several axes, the place is counted in row-major order.
Array argmax(Builder& b, const Array& x, const Axes& axes);
Array argmin(Builder& b, const Array& x, const Axes& axes);
Array logSumExp(Builder& b, const Array& x, const Axes& axes);
Array norm(Builder& b, const Array& x, const Axes& axes);
Array variance(Builder& b, const Array& x, const Axes& axes, const Array& ddof);
Array standardDeviation(Builder& b, const Array& x, const Axes& axes, const Array& ddof);

/// `Builder::assertThat`, for every element of a condition.
void assertAll(Builder& b, const Array& condition, const std::string& message, std::string_view suffix = {},
               const Arrays& details = {});

/// Puts back the axes that a reduction dropped, with size 1.
Array keepDims(Builder& b, const Array& reduced, const Axes& axes);

Array cumulative(Builder& b, const Array& x, ir::Combiner combiner, int axis);
Array softmax(Builder& b, const Array& x, const Axes& axes);
Array logSoftmax(Builder& b, const Array& x, const Axes& axes);
Array argsort(Builder& b, const Array& x, int axis);
Array sort(Builder& b, const Array& x, int axis);

}  // namespace kiln::numpy
