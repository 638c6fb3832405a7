#pragma once

#ifdef __CUDACC_RTC__

#include "codegen_templates/cuda/device/builtins.h"

#define KN_INLINE static __forceinline__
#define KN_UNROLLED _Pragma("unroll")
#define KN_ROLLED  // Unrolling a little lets a thread have several loads under way.

#else

// Vectors wider than the hardware's are passed only to local functions, where the calling convention is moot.
#pragma GCC diagnostic ignored "-Wpsabi"

/// Every function of the templates is local to its translation unit: one library can hold code for several
/// instruction sets, and the linker must not swap one for another.
#define KN_INLINE [[gnu::always_inline, maybe_unused]] static inline

/// Precedes a loop with a small constant count whose arrays must become registers.
#define KN_UNROLLED _Pragma("clang loop unroll(full)")

/// Precedes a loop that is best left as written, which also compiles faster.
#define KN_ROLLED _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")

#endif

/// Marks the few functions that are compiled once and called from a library's other translation units.
#define KN_SHARED [[gnu::visibility("hidden")]]

/// The inline namespace of shared functions that a library holds once for each instruction set.
#if defined(__AVX512F__)
#define KN_TARGET avx512
#elif defined(__AVX2__)
#define KN_TARGET avx2
#elif defined(__SSE4_2__)
#define KN_TARGET sse4
#else
#define KN_TARGET baseline
#endif

/// Compiles a shared function template for one dtype. Follows the template's `_impl.h` header, at global
/// scope.
#define KN_INSTANTIATE(function, T) template decltype(kn::function<T>) kn::function<T>

namespace kn {

using i64 = __INT64_TYPE__;
using i32 = __INT32_TYPE__;
using u64 = __UINT64_TYPE__;
using u32 = __UINT32_TYPE__;
using u16 = unsigned short;
using i8 = signed char;
using u8 = __UINT8_TYPE__;
using f32 = float;
using f64 = double;

KN_INLINE constexpr i64 minimum(i64 a, i64 b) { return a < b ? a : b; }
KN_INLINE constexpr i64 maximum(i64 a, i64 b) { return a > b ? a : b; }

/// Rounds down, as Python does. Never traps: division by zero gives 0, and overflow wraps.
KN_INLINE constexpr i64 floorDiv(i64 a, i64 b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<i64>(0 - static_cast<u64>(a));
  if (__builtin_constant_p(b) && b > 0 && (b & (b - 1)) == 0) return a >> __builtin_ctzll(b);
  const i64 remainder = a % b;
  return a / b - (remainder != 0 && (remainder ^ b) < 0 ? 1 : 0);
}

/// For a >= 0 and b > 0.
KN_INLINE constexpr i64 ceilDiv(i64 a, i64 b) { return (a + b - 1) / b; }
KN_INLINE constexpr i64 roundUp(i64 a, i64 multiple) { return ceilDiv(a, multiple) * multiple; }

}  // namespace kn
