#pragma once

#include "codegen_templates/cpu/routines/matmul_parts.h"

namespace kn::product {

/// Fetches the next block of an operand into the second-level cache, a little with each step of the tiles
/// that multiply this one. So main memory and the multipliers work at the same time.
struct Lookahead {
  const u8* next;
  const u8* end;  ///< Of the row at hand.
  i64 rows;       ///< Those that are left.
  i64 rowBytes;
  i64 pitch;
  i64 pace;  ///< The bytes of a step.
};

/// Spreads b[k, n] over about so many steps, and preferably fewer.
template <class B>
KN_INLINE Lookahead lookaheadOver(i64 k, i64 n, Matrix<const B> b, i64 steps) {
  constexpr i64 kSize = sizeof(B);
  const bool byRows = b.columnStride == 1;
  if (!byRows && b.rowStride != 1) return {};
  const auto* const first = reinterpret_cast<const u8*>(b.data);
  const i64 rowBytes = (byRows ? n : k) * kSize;
  return {.next = first,
          .end = first + rowBytes,
          .rows = byRows ? k : n,
          .rowBytes = rowBytes,
          .pitch = (byRows ? b.rowStride : b.columnStride) * kSize,
          .pace = minimum(ceilDiv(k * n * kSize, steps * 3 / 4 + 1), kCacheLine)};
}

KN_INLINE void advance(Lookahead& ahead) {
  __builtin_prefetch(ahead.next, 0, 2);
  ahead.next += ahead.pace;
  if (__builtin_expect(ahead.next < ahead.end, 1)) return;
  __builtin_prefetch(ahead.end - 1, 0, 2);
  ahead.end += --ahead.rows > 0 ? ahead.pitch : 0;
  ahead.next = ahead.end - ahead.rowBytes;
}

}  // namespace kn::product
