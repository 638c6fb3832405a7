#pragma once

#include "compiler/ir/size.h"

namespace kiln::ir {

/// What a symbol is taken to be when a choice cannot wait for the call. Only speed may depend on it.
inline constexpr double kTypicalDim = 256;

/// A size's value, roughly, for given values of its symbols.
double estimate(const Size& size, const std::function<double(const std::string& symbol)>& valueOf);
/// The same, if every symbol is `kTypicalDim`, or larger where that would leave next to nothing.
double typical(const Size& size);

}  // namespace kiln::ir
