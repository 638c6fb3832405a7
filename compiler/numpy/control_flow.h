#pragma once

#include <array>
#include <functional>

#include "compiler/numpy/builder.h"

namespace kiln::numpy {

/// What one step gives, or the whole loop, whose outputs are the steps' on a new first axis.
struct Scanned {
  Arrays carries;
  Arrays outputs;
  std::optional<Array> proceed;  // Where this is false, the step is the last.
};

using Step = std::function<Scanned(const Array& index, const Arrays& carries, const Arrays& elements)>;

/// A run-time loop along the first axes of `sequences`.
Scanned scan(Builder& b, const Size& length, const Arrays& carries, const Arrays& sequences, const Step& step,
             bool reverse = false);

/// The regions of an `If`: then, otherwise.
using Arms = std::array<ir::Region*, 2>;

/// Makes each value, in that kind, a result of its arm. The two must have a `commonShape`.
void addBranchResult(Builder& b, const Arms& arms, const std::array<Array, 2>& values, Kind kind);

}  // namespace kiln::numpy
