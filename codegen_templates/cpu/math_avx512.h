#pragma once

#include "codegen_templates/common/elementwise.h"

// AVX-512's instructions for the exponent of a float. Each stands for several portable operations of
// math_kernels.h, and gives the same bits.

namespace kn::math::avx512 {

/// Whether these serve a V, which must fill whole registers.
template <class V>
constexpr bool kServes = kVectorBytes == 64 && sizeof(V) >= 64;

/// x 2^n, rounded once. It is zero, with no work done, where `test` is at most `bound`.
template <class V>
KN_INLINE V scaleAbove(V x, V n, V test, V bound);
/// floor(log2(|x|)), also of a subnormal x.
template <class V>
KN_INLINE V exponent(V x);
/// |x| / 2^exponent(x)
template <class V>
KN_INLINE V mantissa(V x);
/// A logarithm of x, which is `result` if x is positive and finite.
template <class V>
KN_INLINE V withLogEdges(V x, V result);

#ifdef KN_AVX512

/// Applies `f` to each register of its arguments.
template <class F, class V, class... Rest>
KN_INLINE V eachRegister(F f, V x, Rest... rest) {
  constexpr int kHalf = Shape<V>::kCount / 2;
  if constexpr (sizeof(V) == 64) {
    return f(x, rest...);
  } else {
    return pick<2 * kHalf>(eachRegister(f, pick<kHalf>(x), pick<kHalf>(rest)...),
                           eachRegister(f, pick<kHalf, kHalf>(x), pick<kHalf, kHalf>(rest)...));
  }
}

/// Calls the built-in for the element type of R, in the current rounding mode.
#define KN_BUILTIN(name, ...)                                   \
  [&]() __attribute__((always_inline)) {                        \
    if constexpr (sizeof(ElementOf<R>) == 4) {                  \
      return __builtin_ia32_##name##ps512_mask(__VA_ARGS__, 4); \
    } else {                                                    \
      return __builtin_ia32_##name##pd512_mask(__VA_ARGS__, 4); \
    }                                                           \
  }()

template <class V>
KN_INLINE V scaleAbove(V x, V n, V test, V bound) {
  const auto inRegister = []<class R>(R value, R power, R a, R b) -> R {
    constexpr int kNotLessOrEqual = 6;
    const auto isAbove = KN_BUILTIN(cmp, a, b, kNotLessOrEqual, -1);
    return KN_BUILTIN(scalef, value, power, R(0), isAbove);
  };
  return eachRegister(inRegister, x, n, test, bound);
}

template <class V>
KN_INLINE V exponent(V x) {
  return eachRegister([]<class R>(R value) -> R { return KN_BUILTIN(getexp, value, value, -1); }, x);
}

template <class V>
KN_INLINE V mantissa(V x) {
  constexpr int kUnsigned = 4;
  return eachRegister([]<class R>(R value) -> R { return KN_BUILTIN(getmant, value, kUnsigned, value, -1); },
                      x);
}

template <class V>
KN_INLINE V withLogEdges(V x, V result) {
  const auto inRegister = []<class R>(R argument, R finite) -> R {
    // A digit for each class of x: positive, negative, inf, -inf, 1, 0 and the two kinds of NaN. 0 keeps the
    // result, 3 gives NaN, 4 gives -inf and 5 gives inf.
    const decltype(R() < R()) responses = 0x03530433;
    return KN_BUILTIN(fixupimm, finite, argument, responses, 0, -1);
  };
  return eachRegister(inRegister, x, result);
}

#undef KN_BUILTIN
#endif

}  // namespace kn::math::avx512
