#pragma once

#include "codegen_templates/cuda/device/builtins.h"
#include "codegen_templates/elementwise.h"

// The IR's transcendental operations, from CUDA's own library.

namespace kn {

#ifdef __CUDACC_RTC__
#define KN_FROM_CUDA(name, function) \
  template <class T, class... Rest>  \
  KN_INLINE T name(T x, Rest... y) { \
    return ::function(x, y...);      \
  }
#else
#define KN_FROM_CUDA(name, function) \
  template <class T, class... Rest>  \
  T name(T x, Rest... y);
#endif

KN_FROM_CUDA(exp, exp)
KN_FROM_CUDA(expm1, expm1)
KN_FROM_CUDA(log, log)
KN_FROM_CUDA(log1p, log1p)
KN_FROM_CUDA(sin, sin)
KN_FROM_CUDA(cos, cos)
KN_FROM_CUDA(tan, tan)
KN_FROM_CUDA(arcsin, asin)
KN_FROM_CUDA(arccos, acos)
KN_FROM_CUDA(arctan, atan)
KN_FROM_CUDA(arctan2, atan2)
KN_FROM_CUDA(sinh, sinh)
KN_FROM_CUDA(cosh, cosh)
KN_FROM_CUDA(tanh, tanh)
KN_FROM_CUDA(erf, erf)
KN_FROM_CUDA(erfc, erfc)
KN_FROM_CUDA(lgamma, lgamma)
KN_FROM_CUDA(floatPower, pow)

#undef KN_FROM_CUDA

template <class T>
KN_INLINE T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

template <class T>
KN_INLINE T softplus(T x) {
  return maximum(x, T{0}) + log1p(exp(-abs(x)));
}

template <class T>
KN_INLINE T pow(T x, T y) {
  if constexpr (kIsFloat<T>) {
    return floatPower(x, y);
  } else {
    return integerPower(x, y);
  }
}

}  // namespace kn
