#pragma once

#include "codegen_templates/cuda/device/builtins.h"
#include "codegen_templates/elementwise.h"
#include "codegen_templates/function_table.h"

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

#define KN_FROM_TABLE(op, name, function, ...) KN_FROM_CUDA(name, function)

KN_FUNCTION_TABLE(KN_FROM_TABLE)
KN_FROM_CUDA(arctan2, atan2)
KN_FROM_CUDA(lgamma, lgamma)
KN_FROM_CUDA(floatPower, pow)

#undef KN_FROM_TABLE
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
