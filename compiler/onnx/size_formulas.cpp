#include "compiler/onnx/size_formulas.h"

#include <cmath>
#include <limits>
#include <utility>

namespace kiln::onnx {
namespace {

using ir::Size;

constexpr int kFloatDigits = std::numeric_limits<float>::digits;

int countAtoms(const Size& size) {
  int count = 0;
  for (const Size::Term& term : size.terms())
    for (const Size::AtomPtr& atom : term.factors)
      count += 1 + countAtoms(atom->left) + countAtoms(atom->right);
  return count;
}

/// The exact value of an f32 from 2^-23 to 2^23, whose numerator has all its digits.
Ratio exactRatio(float number) {
  int exponent = 0;
  const float mantissa = std::frexp(number, &exponent);
  return {static_cast<int64_t>(std::ldexp(mantissa, kFloatDigits)), int64_t{1} << (kFloatDigits - exponent)};
}

/// Whether rounding `size * factor` to f32 makes up for the factor's own rounding, for sizes up to 2^18.
bool roundsAsRatio(float factor, const Ratio& ratio) {
  constexpr int64_t kMaxNumerator = 32, kMaxExactDenominator = 4096;
  const double shortfall = 1 - static_cast<double>(factor) * static_cast<double>(ratio.denominator) /
                                   static_cast<double>(ratio.numerator);
  if (shortfall == 0) return ratio.denominator <= kMaxExactDenominator;
  return ratio.numerator <= kMaxNumerator && shortfall <= std::ldexp(1.0, -kFloatDigits - 1);
}

/// Rounds the exact product by adding half a unit in its last place. That unit doubles at each power of two,
/// which is followed for sizes up to 2^20.
Size flooredFloatProduct(const Size& size, float factor) {
  constexpr int kDoublings = 20;
  const auto [mantissa, denominator] = exactRatio(factor);
  Size unit = 1;
  for (int i = 0; i < kDoublings; ++i)
    unit += minimum(floorDiv(size, ir::ceilDiv(int64_t{1} << (kFloatDigits + i), mantissa)), 1) *
            (int64_t{1} << i);
  return floorDiv(size * (2 * mantissa) + unit, 2 * denominator);
}

}  // namespace

bool isShortFormula(const Size& size) {
  constexpr int kMaxAtoms = 32;
  return countAtoms(size) <= kMaxAtoms;
}

std::optional<Ratio> ratioOf(float number) {
  if (std::isnan(number) || number < 0x1p-23F || number > 0x1p23F) return std::nullopt;
  // The first convergent of its continued fraction that rounds to it.
  Ratio rest = exactRatio(number), previous{0, 1}, current{1, 0};
  do {
    const int64_t whole = rest.numerator / rest.denominator;
    rest = {rest.denominator, rest.numerator % rest.denominator};
    previous = std::exchange(current, {whole * current.numerator + previous.numerator,
                                       whole * current.denominator + previous.denominator});
  } while (static_cast<float>(static_cast<double>(current.numerator) /
                              static_cast<double>(current.denominator)) != number);
  return current;
}

std::optional<Size> scaledSize(const Size& size, float factor) {
  const std::optional<Ratio> ratio = ratioOf(factor);
  if (!ratio) return std::nullopt;
  if (roundsAsRatio(factor, *ratio)) return floorDiv(size * ratio->numerator, ratio->denominator);
  if (const std::optional<int64_t> known = size.asConstant()) {
    const float product = static_cast<float>(*known) * factor;
    return product < 0x1p62F ? std::optional<Size>(static_cast<int64_t>(product)) : std::nullopt;
  }
  if (!isShortFormula(size)) return std::nullopt;
  return flooredFloatProduct(size, factor);
}

}  // namespace kiln::onnx
