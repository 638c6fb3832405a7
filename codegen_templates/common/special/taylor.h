#pragma once

#include "codegen_templates/common/special/orders.h"

// Arithmetic on truncated Taylor series in up to three variables. A function that is written once with these
// gives its value, or any of its partial derivatives.

// NVRTC would repeat each function at every call, and take minutes. Clang's own choice is sound.
#ifdef __CUDACC_RTC__
#define KN_OUTLINED __attribute__((noinline)) static
#else
#define KN_OUTLINED static
#endif

namespace kn::special {

/// `c` has a coefficient for each product of powers up to `orders`, with the first variable's power changing
/// fastest. The capacities 1 and 2 are always full, so that a value or a slope costs no bookkeeping.
template <int kCapacity>
struct Taylor {
  f64 c[kCapacity];
  Orders orders;
};

template <int K>
KN_INLINE int sizeOf(const Taylor<K>& x) {
  return K <= 2 ? K : sizeOf(x.orders);
}

template <int K>
KN_INLINE int degreeOf(const Taylor<K>& x) {
  return K <= 2 ? K - 1 : degreeOf(x.orders);
}

template <int K>
KN_INLINE f64 valueOf(const Taylor<K>& x) {
  return x.c[0];
}

/// Each operation on a long series is one call of this, or a kernel would take long to compile.
template <int K, class F>
KN_OUTLINED void fill(Taylor<K>& x, F coefficient) {
  for (int m = 0; m < sizeOf(x); ++m) x.c[m] = coefficient(m);
}

/// The series with the orders of `like` whose m-th coefficient is `coefficient(m)`.
template <int K, class F>
KN_INLINE Taylor<K> tabulate(const Taylor<K>& like, F coefficient) {
  Taylor<K> result;
  result.orders = like.orders;
  if constexpr (K <= 2) {
    for (int m = 0; m < K; ++m) result.c[m] = coefficient(m);
  } else {
    fill(result, coefficient);
  }
  return result;
}

template <int K>
KN_INLINE Taylor<K> constant(const Taylor<K>& like, f64 value) {
  return tabulate(like, [=](int m) { return m == 0 ? value : 0; });
}

/// What a function gives outside its domain.
template <int K>
KN_INLINE Taylor<K> undefined(const Taylor<K>& like) {
  return tabulate(like, [](int) { return __builtin_nan(""); });
}

/// The derivatives of `x`, with another value.
template <int K>
KN_INLINE Taylor<K> withValue(const Taylor<K>& x, f64 value) {
  return tabulate(x, [&x, value](int m) { return m == 0 ? value : x.c[m]; });
}

KN_INLINE f64 guardedProduct(f64 a, f64 b) { return a == 0 || b == 0 ? 0 : a * b; }

/// The m-th coefficient of a * b, from the coefficients of `a` before `end`.
template <int K>
KN_OUTLINED f64 convolve(const Taylor<K>& a, const Taylor<K>& b, int m, int end) {
  const int row = a.orders.by[0] + 1, plane = row * (a.orders.by[1] + 1);
  f64 sum = 0;
  for (int k = 0; k <= m; k += plane) {
    for (int j = k; j <= k + m % plane; j += row) {
      for (int i = j; i <= j + m % row && i < end; ++i) sum += guardedProduct(a.c[i], b.c[m - i]);
    }
  }
  return sum;
}

/// a * b, where an infinite coefficient, such as the slope of log(x) at 0, may meet one that is zero.
template <int K>
KN_INLINE Taylor<K> guardedProduct(const Taylor<K>& a, const Taylor<K>& b) {
  return tabulate(a, [&](int m) {
    if constexpr (K > 2) return convolve(a, b, m, m + 1);
    return guardedProduct(a.c[0], b.c[m]) + (m == 0 ? 0 : guardedProduct(a.c[m], b.c[0]));
  });
}

template <int K>
KN_INLINE Taylor<K> operator*(const Taylor<K>& a, const Taylor<K>& b) {
  if constexpr (K > 2) return guardedProduct(a, b);
  return tabulate(a, [&](int m) { return m == 0 ? a.c[0] * b.c[0] : a.c[0] * b.c[m] + a.c[m] * b.c[0]; });
}

template <int K>
KN_INLINE Taylor<K> operator/(const Taylor<K>& a, const Taylor<K>& b) {
  if constexpr (K <= 2) {
    const f64 value = a.c[0] / b.c[0];
    return tabulate(a, [&](int m) { return m == 0 ? value : (a.c[m] - value * b.c[m]) / b.c[0]; });
  } else {
    Taylor<K> quotient;
    quotient.orders = a.orders;
    fill(quotient, [&](int m) { return (a.c[m] - convolve(quotient, b, m, m)) / b.c[0]; });
    return quotient;
  }
}

template <int K>
KN_INLINE Taylor<K> operator+(const Taylor<K>& a, const Taylor<K>& b) {
  return tabulate(a, [&](int m) { return a.c[m] + b.c[m]; });
}
template <int K>
KN_INLINE Taylor<K> operator-(const Taylor<K>& a, const Taylor<K>& b) {
  return tabulate(a, [&](int m) { return a.c[m] - b.c[m]; });
}
template <int K>
KN_INLINE Taylor<K> operator*(f64 a, const Taylor<K>& b) {
  return tabulate(b, [a, &b](int m) { return a * b.c[m]; });
}
template <int K>
KN_INLINE Taylor<K> operator-(const Taylor<K>& a) {
  return -1.0 * a;
}
template <int K>
KN_INLINE Taylor<K> operator+(const Taylor<K>& a, f64 b) {
  return withValue(a, a.c[0] + b);
}
template <int K>
KN_INLINE Taylor<K> operator-(const Taylor<K>& a, f64 b) {
  return a + -b;
}
template <int K>
KN_INLINE Taylor<K> operator-(f64 a, const Taylor<K>& b) {
  return -b + a;
}
template <int K>
KN_INLINE Taylor<K> operator/(f64 a, const Taylor<K>& b) {
  return constant(b, a) / b;
}

/// Whether adding `term` has stopped changing `sum`. Every coefficient counts, since a series can end while
/// its derivatives go on. A NaN ends it too.
template <int K>
KN_INLINE bool isNegligible(const Taylor<K>& term, const Taylor<K>& sum) {
  for (int m = 0; m < sizeOf(sum); ++m)
    if (__builtin_fabs(term.c[m]) > 0x1p-55 * __builtin_fabs(sum.c[m])) return false;
  return true;
}

/// The sum of `coefficient(k)` times the k-th power of x - valueOf(x).
template <int K, class F>
KN_INLINE Taylor<K> compose(const Taylor<K>& x, F coefficient) {
  const Taylor<K> step = withValue(x, 0);
  Taylor<K> sum = constant(x, coefficient(degreeOf(x)));
  for (int k = degreeOf(x) - 1; k >= 0; --k) sum = withValue(guardedProduct(sum, step), coefficient(k));
  return sum;
}

KN_INLINE f64 factorial(int n) {
  f64 product = 1;
  for (int k = 2; k <= n; ++k) product *= k;
  return product;
}

template <int K>
KN_OUTLINED Taylor<K> exp(const Taylor<K>& x) {
  const f64 value = __builtin_exp(valueOf(x));
  return value == 0 ? constant(x, 0) : compose(x, [&](int k) { return value / factorial(k); });
}

template <int K>
KN_OUTLINED Taylor<K> expm1(const Taylor<K>& x) {
  return withValue(K == 1 ? x : exp(x), __builtin_expm1(valueOf(x)));
}

/// The derivatives of log(x), with the given value.
template <int K>
KN_INLINE Taylor<K> logWithValue(const Taylor<K>& x, f64 value) {
  const Taylor<K> relative = tabulate(x, [&](int m) { return x.c[m] == 0 ? 0 : x.c[m] / x.c[0]; });
  return compose(relative, [&](int k) { return k == 0 ? value : (k % 2 == 0 ? -1.0 : 1.0) / k; });
}

template <int K>
KN_OUTLINED Taylor<K> log(const Taylor<K>& x) {
  return logWithValue(x, __builtin_log(valueOf(x)));
}

template <int K>
KN_OUTLINED Taylor<K> log1p(const Taylor<K>& x) {
  return logWithValue(x + 1, __builtin_log1p(valueOf(x)));
}

/// By the binomial series, which ends for a whole exponent, and so holds at x = 0.
template <int K>
KN_OUTLINED Taylor<K> pow(const Taylor<K>& x, f64 exponent) {
  return compose(x, [&](int k) {
    f64 binomial = 1;
    for (int i = 0; i < k; ++i) binomial *= (exponent - i) / (i + 1);
    return binomial == 0 ? 0 : binomial * __builtin_pow(valueOf(x), exponent - k);
  });
}

template <int K>
KN_OUTLINED Taylor<K> pow(const Taylor<K>& x, const Taylor<K>& exponent) {
  const Taylor<K> power = pow(x, valueOf(exponent));
  return K == 1 ? power : guardedProduct(power, exp(guardedProduct(withValue(exponent, 0), log(x))));
}

/// No series or continued fraction needs this many terms where it is used; the limit is for safety.
constexpr int kMaxTerms = 500;

template <class N>
struct Fraction {
  N numerator;
  N denominator;
};

/// first + a(1) / (b(1) + a(2) / (b(2) + …)), where `link(n)` is a(n) over b(n), by Steed's method.
template <class N, class F>
KN_INLINE N continuedFraction(const N& first, F link) {
  N sum = first, term = constant(first, 1), ratio = constant(first, 0);
  for (int n = 1; n <= kMaxTerms; ++n) {
    const Fraction<N> next = link(n);
    const N correction = next.numerator * ratio;
    ratio = 1 / (next.denominator + correction);
    term = term * ((n == 1 ? next.numerator : -correction) * ratio);
    sum = sum + term;
    if (isNegligible(term, sum)) break;
  }
  return sum;
}

/// The partial derivative of `function` that `code` names, which series of capacity K must be able to hold.
template <int K, int kArity, class F>
KN_INLINE f64 partial(F function, f64 code, const f64* at) {
  if (!isCodeOfOrders(code, kArity)) return __builtin_nan("");
  const Orders orders = ordersOf(static_cast<int>(code));
  Taylor<K> variables[kArity] = {};
  int stride = 1;
  f64 factorials = 1;
  for (int i = 0; i < kArity; ++i) {
    if (!(at[i] <= __builtin_inf())) return at[i];
    variables[i].orders = orders;
    variables[i].c[0] = at[i];
    if (K > 1 && orders.by[i] > 0) variables[i].c[stride] = 1;
    stride *= orders.by[i] + 1;
    factorials *= factorial(orders.by[i]);
  }
  const int last = stride - 1;
  if constexpr (kArity == 1) return factorials * function(variables[0]).c[last];
  if constexpr (kArity == 2) return factorials * function(variables[0], variables[1]).c[last];
  if constexpr (kArity == 3) return factorials * function(variables[0], variables[1], variables[2]).c[last];
}

}  // namespace kn::special
