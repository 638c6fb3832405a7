#pragma once

#include "codegen_templates/common/types.h"

// Sizes are computed by a straight-line program over numbered slots. The first slots hold the symbols, and
// each step fills the next one.

namespace kn {

/// What a size becomes, and then stays, once it leaves 64 bits. Downwards it becomes the negation.
constexpr i64 kTooLarge = __INT64_MAX__;

using Slot = i32;

enum class SizeOp : i32 { Constant, Add, Multiply, FloorDivide, Minimum, Maximum, RoundUp };

struct SizeStep {
  SizeOp op;
  Slot left;
  i64 right;  ///< A slot; or for Constant, the value.
};

KN_INLINE bool hasOverflowed(i64 size) { return size == kTooLarge || size <= -kTooLarge; }

KN_INLINE i64 addSizes(i64 a, i64 b) {
  if (a == kTooLarge || b == kTooLarge) return kTooLarge;
  if (hasOverflowed(a) || hasOverflowed(b)) return -kTooLarge;
  i64 sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a > 0 ? kTooLarge : -kTooLarge;
  return sum;
}

KN_INLINE i64 multiplySizes(i64 a, i64 b) {
  i64 product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? kTooLarge : -kTooLarge;
  return product;
}

KN_INLINE i64 applySizeOp(SizeOp op, i64 a, i64 b) {
  switch (op) {
    case SizeOp::Constant: return b;
    case SizeOp::Add: return addSizes(a, b);
    case SizeOp::Multiply: return multiplySizes(a, b);
    case SizeOp::FloorDivide: return hasOverflowed(a) ? multiplySizes(a, b) : floorDiv(a, b);
    case SizeOp::Minimum: return minimum(a, b);
    case SizeOp::Maximum: return maximum(a, b);
    case SizeOp::RoundUp: return a > kTooLarge - b ? kTooLarge : roundUp(a, b);
  }
  return 0;
}

/// Fills the slots from `first` up to `end`. The program's first step is that of the slot after the symbols.
KN_INLINE void runSizeProgram(const SizeStep* program, Slot symbolCount, Slot first, Slot end, i64* slots) {
  for (Slot slot = first; slot < end; ++slot) {
    const SizeStep& step = program[slot - symbolCount];
    slots[slot] =
        step.op == SizeOp::Constant ? step.right : applySizeOp(step.op, slots[step.left], slots[step.right]);
  }
}

}  // namespace kn
