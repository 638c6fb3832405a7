#pragma once

#include <algorithm>
#include <bit>

#include "compiler/ir/type.h"
#include "compiler/support/thresholds.h"

/// Where tensors live, by their size.
namespace kiln::schedule {

/// Shorter rows are quicker as scalars.
inline constexpr int64_t kMinVectorRow = 3;

inline bool fitsRegisters(const ir::Shape& shape, const Thresholds& thresholds) {
  return hasAtMost(shape, thresholds.maxRegisterElements);
}

/// The last size of a constant shape that is not 1.
inline int64_t rowLengthOf(const ir::Shape& shape) {
  const auto row = std::find_if(shape.rbegin(), shape.rend(), [](const ir::Size& size) { return size != 1; });
  return row == shape.rend() ? 1 : row->constantTerm();
}

/// The width of the vectors that hold a row of a tensor in registers.
inline int lanesForRow(int64_t length) {
  constexpr int64_t kMaxLanes = 16;
  return length < kMinVectorRow ? 1 : std::bit_ceil(static_cast<uint64_t>(std::min(length, kMaxLanes)));
}

}  // namespace kiln::schedule
