#pragma once

#include "codegen_templates/common/types.h"

namespace kn {

/// The order in which `argTopK` takes elements. The default is that of `top_k`.
struct Ranking {
  bool ascends = false;
  bool isNanLast = false;     ///< Otherwise NaN is first.
  bool reversesTies = false;  ///< Of equal elements, the later one is first.
};

/// That of `sort` and `argsort`.
KN_INLINE constexpr Ranking sortedOrder() { return {true, true, false}; }

}  // namespace kn
