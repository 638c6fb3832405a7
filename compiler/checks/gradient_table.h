#pragma once

#include <cstdint>
#include <string>

namespace kiln::checks {

/// The columns of a gradient check's table. A row describes the worst comparison for one variable.
struct Column {
  enum : uint8_t {
    Error,       // Relative. It is infinite if either number is not finite.
    Derivative,  // As the program computes it.
    Difference,  // The finite difference.
    Element,     // The flat index that was moved, or -1 for a random direction through many.
    WasReached,  // 1, or 0 if the call never came to this derivative.
    Count,
  };
};

/// An error above this is a disagreement.
inline constexpr double kGradientTolerance = 1e-3;

/// What a row of the table is about.
struct CheckedGradient {
  std::string variable;
  std::string source;  // "model.kiln:12"
};

}  // namespace kiln::checks
