#pragma once

#include "codegen_templates/common/types.h"

// Which partial derivative an operation of `KN_TAYLOR_TABLE` stands for. Its first operand is a code, with
// one digit for each argument, the first argument's lowest.

namespace kn::special {

constexpr int kOrderBase = 16;
constexpr int kMaxOrder = 8;
/// The most coefficients that `kMaxOrder` can ask for: those of the orders 3, 3 and 2.
constexpr int kMaxCoefficients = 48;

/// How often to differentiate by each argument.
struct Orders {
  int by[3];
};

/// The code of one derivative by an argument.
KN_INLINE constexpr int codeOfSlope(int argument) {
  return argument == 0 ? 1 : argument == 1 ? kOrderBase : kOrderBase * kOrderBase;
}

KN_INLINE Orders ordersOf(int code) {
  return {{code % kOrderBase, code / kOrderBase % kOrderBase, code / kOrderBase / kOrderBase}};
}

KN_INLINE int degreeOf(Orders orders) { return orders.by[0] + orders.by[1] + orders.by[2]; }

/// How many coefficients a series needs for that derivative.
KN_INLINE int sizeOf(Orders orders) { return (orders.by[0] + 1) * (orders.by[1] + 1) * (orders.by[2] + 1); }

KN_INLINE bool isCodeOfOrders(f64 code, int arity) {
  const bool hasItsDigits = code >= 0 && code < kOrderBase * codeOfSlope(arity - 1);
  return hasItsDigits && degreeOf(ordersOf(static_cast<int>(code))) <= kMaxOrder;
}

}  // namespace kn::special
