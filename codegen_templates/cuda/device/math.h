#pragma once

#include "codegen_templates/common/elementwise.h"
#include "codegen_templates/common/function_table.h"
#include "codegen_templates/common/logarithm.h"
#include "codegen_templates/common/special/operations.h"
#include "codegen_templates/cuda/device/builtins.h"

// The IR's transcendental operations, from CUDA's own library.

namespace kn {

#ifdef __CUDACC_RTC__
#define KN_FROM_CUDA(name, function) \
  template <class T, class... Rest>  \
  KN_INLINE T name(T x, Rest... y) { \
    return ::function(x, y...);      \
  }
#define KN_UNARY_FROM_CUDA(name, function) \
  template <class T>                       \
  KN_INLINE T name(T x) {                  \
    return ::function(x);                  \
  }
#else
#define KN_FROM_CUDA(name, function) \
  template <class T, class... Rest>  \
  T name(T x, Rest... y);
#define KN_UNARY_FROM_CUDA(name, function) \
  template <class T>                       \
  T name(T x);
#endif

#define KN_BY_SHARED(name, function)
#define KN_BY_VECTOR KN_UNARY_FROM_CUDA
#define KN_FROM_TABLE(op, name, function, cost, form) KN_BY_##form(name, function)

KN_FUNCTION_TABLE(KN_FROM_TABLE)
KN_FROM_CUDA(arctan2, atan2)
KN_FROM_CUDA(lgamma, lgamma)
KN_UNARY_FROM_CUDA(positiveErfcx, erfcx)
KN_FROM_CUDA(floatPower, pow)
KN_FROM_CUDA(mantissaOf, frexp)

#undef KN_FROM_TABLE
#undef KN_BY_VECTOR
#undef KN_BY_SHARED
#undef KN_UNARY_FROM_CUDA
#undef KN_FROM_CUDA

template <class V>
KN_INLINE math::LogTerms<V> math::logTerms(V x) {
  int exponent = 0;
  const V mantissa = mantissaOf(x, &exponent);
  const bool isLow = mantissa < V(kSqrtHalf);
  return {V(isLow ? exponent - 1 : exponent), log(isLow ? 2 * mantissa : mantissa)};
}

template <class T>
KN_INLINE T sigmoid(T x) {
  const T small = exp(-abs(x));
  return (x < 0 ? small : T{1}) / (1 + small);
}

template <class T>
KN_INLINE T sigmoidSlope(T x) {
  const T decay = exp(-abs(x));
  return decay / ((1 + decay) * (1 + decay));
}

template <class T>
KN_INLINE T tanhSlope(T x) {
  const T decay = exp(-abs(x));
  const T secant = 2 * decay / (1 + decay * decay);
  return secant * secant;
}

template <class T>
KN_INLINE T softplus(T x) {
  return maximum(x, T{0}) + log1p(exp(-abs(x)));
}

template <class T>
KN_INLINE T polygamma(T n, T x) {
  return static_cast<T>(special::polygamma(n, x));
}

template <class T>
KN_INLINE T pow(T x, T y) {
  if constexpr (kIsFloat<T>) {
    return floatPower(x, y);
  } else {
    return integerPower(x, y);
  }
}

template <class T>
KN_INLINE T loweredPow(T above, T x, T y) {
  return lowersByDividing(above, x) ? above / x : floatPower(x, y);
}

}  // namespace kn
