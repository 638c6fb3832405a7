#pragma once

#include <cstdint>

// Limits that hold for a model in any format. docs/language.md lists them.
namespace kiln::numpy {

/// Run-time loops and branches inside one another, once calls are expanded.
constexpr int kMaxRegionDepth = 128;

/// The expressions evaluated, list items made and operations emitted for one entry.
constexpr int64_t kMaxExpansionSteps = 4'000'000;

}  // namespace kiln::numpy
