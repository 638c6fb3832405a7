#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ir/literal.h"

// The copies of a layer give kernels that are equal but for some numbers. They become one function, which
// takes the numbers that differ as arguments:
//
//   Timer(frame, 4); ... frame.buffer<f32>(10) ... Timer(frame, 5); ... x * 0.5f
//   Timer(frame, 9); ... frame.buffer<f32>(32) ... Timer(frame, 10); ... x * 0.5f
//
//   Timer(frame, number); ... frame.buffer<f32>(number_1) ... Timer(frame, number + 1); ... x * 0.5f

namespace kiln::codegen {

/// A number in a function's text that the C++ compiler gains little from knowing.
struct Number {
  enum class Kind : uint8_t {
    Ordinal,   // Which buffer, timer or check is meant.
    Size,      // A coefficient in a size or an address.
    Constant,  // An operand of arithmetic.
  };

  static Number ordinal(int number) { return {Kind::Ordinal, ir::DType::I32, number}; }
  static Number size(int64_t coefficient) { return {Kind::Size, ir::DType::I64, coefficient}; }
  static Number constant(const ir::Literal& scalar);

  ir::Literal literal() const;
  /// The 32-bit words that it takes in a script.
  int words() const { return ir::bytesOf(dtype) > 4 ? 2 : 1; }

  Kind kind;
  ir::DType dtype;
  int64_t bits;
};

/// Those of one function, in the order in which they are printed.
using Numbers = std::vector<Number>;

/// How the numbers of a function follow from its parameters.
struct Variation {
  struct Use {
    int parameter;
    int64_t difference;
  };

  /// What a caller passes to get these numbers.
  Numbers argumentsFor(const Numbers& numbers) const;

  std::vector<size_t> parameters;        // The place of each among the numbers.
  std::vector<std::optional<Use>> uses;  // For each number; nothing if all callers agree on it.
};

/// The kernels that share one function.
struct Family {
  std::vector<size_t> members;  // In ascending order.
  Variation variation;
};

/// Sorts kernels that have the same text apart from their numbers into families. Ordinals may always
/// differ within one. Sizes and constants take registers, so they may only if at most `mostConstants`
/// parameters do the work of at least `fewestVariants` functions.
std::vector<Family> familiesOf(const std::vector<Numbers>& kernels, int64_t fewestVariants,
                               int64_t mostConstants);

}  // namespace kiln::codegen
