#include "compiler/onnx/size_folder.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "compiler/numpy/sizes.h"
#include "compiler/onnx/size_formulas.h"

namespace kiln::onnx {
namespace {

using ir::Op;
using ir::Size;

constexpr int64_t kMaxFoldedElements = 1024;
constexpr int kMaxFoldingDepth = 1024;
constexpr int64_t kMaxDenominator = 1 << 12;

/// Exporters scale sizes as floats, so a float is followed for as long as it is a simple fraction. A bool is
/// 0 or 1.
struct Fraction {
  Size numerator;
  int64_t denominator = 1;
  /// An f32 such as 0.7 that multiplies it. The product is rounded, so only its floor is followed.
  float scale = 1;
};

using Fractions = std::vector<Fraction>;

/// Thrown on reaching a value that only a call knows.
struct Unfoldable {};

template <class T>
T orUnfoldable(std::optional<T> value) {
  return value ? std::move(*value) : throw Unfoldable();
}

std::optional<Fraction> fractionOf(double number) {
  for (int64_t denominator = 1; denominator <= kMaxDenominator && std::abs(number) < 0x1p48; denominator *= 2)
    if (const double scaled = number * static_cast<double>(denominator); scaled == std::floor(scaled))
      return Fraction{static_cast<int64_t>(scaled), denominator};
  return std::nullopt;
}

Fraction fractionOfElement(const ir::Literal& literal, int64_t place) {
  if (!isFloat(literal.dtype())) return {literal.integerAt(place)};
  const double number = literal.floatAt(place);
  if (const std::optional<Fraction> fraction = fractionOf(number)) return *fraction;
  if (literal.dtype() != ir::DType::F32) throw Unfoldable();
  return {1, 1, static_cast<float>(number)};
}

bool isScaled(const Fraction& x) { return x.scale != 1; }

Size wholeNumber(const Fraction& x) {
  if (isScaled(x)) throw Unfoldable();
  return x.denominator == 1 ? x.numerator : orUnfoldable(exactQuotient(x.numerator, x.denominator));
}

Size combineSizes(Op op, const Size& x, const Size& y) {
  return *orUnfoldable(applyToSizes(op, numpy::Array::ofSize(x), numpy::Array::ofSize(y))).size();
}

Fraction multiplyFractions(const Fraction& x, const Fraction& y) {
  if (y.denominator > kMaxDenominator * kMaxDenominator / x.denominator) throw Unfoldable();
  return {combineSizes(Op::Mul, x.numerator, y.numerator), x.denominator * y.denominator};
}

std::vector<int64_t> shortShape(const ir::Value& value) {
  std::vector<int64_t> shape;
  for (const Size& size : value.shape()) shape.push_back(orUnfoldable(size.asConstant()));
  if (elementCount(value.shape()).constantTerm() > kMaxFoldedElements) throw Unfoldable();
  return shape;
}

class SizeFolder {
 public:
  explicit SizeFolder(numpy::Builder& b) : b_(b) {}

  const Fractions& fold(ir::Value* value) {
    if (const auto known = known_.find(value); known != known_.end()) return known->second;
    if (++depth_ > kMaxFoldingDepth) throw Unfoldable();
    Fractions elements = compute(value);
    --depth_;
    return known_[value] = std::move(elements);
  }

 private:
  Fractions compute(ir::Value* value) {
    const int64_t count = ir::Literal(ir::DType::Bool, shortShape(*value)).size();
    Fractions elements;
    if (const std::optional<ir::Literal> literal = b_.constantOf(numpy::Array(value))) {
      for (int64_t i = 0; i < count; ++i) elements.push_back(fractionOfElement(*literal, i));
      return elements;
    }
    if (!value->producer) throw Unfoldable();
    const ir::Node& node = *value->producer;
    if (node.op == Op::SizeValue) return {{node.get<Size>()}};
    if (node.op == Op::Reduce && count == 1) return {{reduceAll(node)}};
    if (kindOf(node.op) != ir::OpKind::Elementwise) return rearrange(node);
    for (int64_t i = 0; i < count; ++i) {
      Fractions operands;
      for (ir::Value* operand : node.operands) operands.push_back(fold(operand)[i]);
      elements.push_back(std::ranges::any_of(operands, isScaled) ? applyToScaled(node, operands)
                                                                 : applyElementwise(node, operands));
    }
    return elements;
  }

  /// 1 where the size is not negative, and 0 elsewhere.
  Size holds(const Size& margin) const {
    if (b_.knownNonNegative(margin)) return 1;
    return b_.knownNonNegative(-margin - 1) ? 0 : minimum(maximum(margin + 1, 0), 1);
  }

  Size isZero(const Size& size) const { return combineSizes(Op::Mul, holds(size), holds(-size)); }

  Fraction convert(const Fraction& x, ir::DType dtype) const {
    if (dtype == ir::DType::U8 || dtype == ir::DType::I8 || isHalf(dtype)) throw Unfoldable();
    if (dtype == ir::DType::Bool) return {1 - isZero(x.numerator)};
    if (isFloat(dtype)) return x;
    return {b_.knownNonNegative(x.numerator) ? floorDiv(x.numerator, x.denominator) : wholeNumber(x)};
  }

  Fraction applyToScaled(const ir::Node& node, const Fractions& operands) const {
    const Fraction &x = operands.front(), &y = operands.back();
    const Fraction &scaled = isScaled(x) ? x : y, &other = isScaled(x) ? y : x;
    if (node.op == Op::Mul && scaled.numerator == 1) return {wholeNumber(other), 1, scaled.scale};
    const ir::DType dtype = node.result()->dtype();
    const bool floors = node.op == Op::Floor || dtype == ir::DType::I64 || dtype == ir::DType::I32;
    if (!floors || !b_.knownNonNegative(x.numerator)) throw Unfoldable();
    return {orUnfoldable(scaledSize(x.numerator, x.scale))};
  }

  Fraction applyElementwise(const ir::Node& node, const Fractions& operands) const {
    const Fraction &x = operands.front(), &y = operands.back();
    const auto difference = [&] { return y.numerator * x.denominator - x.numerator * y.denominator; };
    const bool onBools = node.result()->dtype() == ir::DType::Bool;
    switch (node.op) {
      case Op::Cast: return convert(x, node.result()->dtype());
      case Op::Neg: return {-x.numerator, x.denominator};
      case Op::Abs: return {combineSizes(Op::Maximum, x.numerator, -x.numerator), x.denominator};
      case Op::Floor: return {floorDiv(x.numerator, x.denominator)};
      case Op::Ceil: return {ceilDiv(x.numerator, x.denominator)};
      case Op::Mul: return multiplyFractions(x, y);
      case Op::Div:
        if (y.numerator.asConstant() < 1) throw Unfoldable();
        return multiplyFractions(x, {y.denominator, y.numerator.constantTerm()});
      case Op::Add:
      case Op::Sub:
      case Op::Minimum:
      case Op::Maximum:
        return multiplyFractions(
            {combineSizes(node.op, x.numerator * y.denominator, y.numerator * x.denominator), x.denominator},
            {1, y.denominator});
      case Op::FloorDiv:
      case Op::Mod: return {combineSizes(node.op, wholeNumber(x), wholeNumber(y))};
      case Op::Equal: return {isZero(difference())};
      case Op::NotEqual: return {1 - isZero(difference())};
      case Op::Less: return {holds(difference() - 1)};
      case Op::LessEqual: return {holds(difference())};
      case Op::BitAnd: return onBools ? multiplyFractions(x, y) : throw Unfoldable();
      case Op::BitOr:
        return {onBools ? combineSizes(Op::Maximum, x.numerator, y.numerator) : throw Unfoldable()};
      case Op::BitXor: return {onBools ? 1 - isZero(difference()) : throw Unfoldable()};
      case Op::Select:
        return {wholeNumber(y) +
                combineSizes(Op::Mul, x.numerator, wholeNumber(operands[1]) - wholeNumber(y))};
      default: throw Unfoldable();
    }
  }

  Size reduceAll(const ir::Node& node) {
    constexpr Op kOpOfCombiner[] = {Op::Add, Op::Mul, Op::Maximum, Op::Minimum};
    const Op op = kOpOfCombiner[static_cast<int>(node.get<ir::Reduction>().combiner)];
    std::optional<Size> total;
    for (const Fraction& element : fold(node.operand(0)))
      total = total ? combineSizes(op, *total, wholeNumber(element)) : wholeNumber(element);
    return orUnfoldable(total);
  }

  /// How many of the operands hold elements that the node only moves. The others are indices.
  static size_t countMoved(const ir::Node& node) {
    if (kindOf(node.op) == ir::OpKind::View || kindOf(node.op) == ir::OpKind::Identity ||
        node.op == Op::Gather)
      return 1;
    if (node.op == Op::Concat) return node.operands.size();
    if (node.op == Op::Scatter && node.get<ir::Write>() == ir::Write::Set) return 2;
    if (node.op == Op::Update && node.get<ir::WindowWrite>().write == ir::Write::Set) return 2;
    throw Unfoldable();
  }

  /// The interpreter moves a number for each element, which shows where the element goes.
  Fractions rearrange(const ir::Node& node) {
    const size_t moved = countMoved(node);
    ir::Attribute attribute = node.attribute;
    forEachSize(attribute, [](const Size& size) { orUnfoldable(size.asConstant()); });
    Fractions pool{{0}};  // What an index that is out of range reads.
    std::vector<ir::Literal> literals;
    for (ir::Value* operand : node.operands) {
      const bool isMoved = literals.size() < moved;
      ir::Literal& literal = literals.emplace_back(ir::DType::I64, shortShape(*operand));
      int64_t place = 0;
      for (const Fraction& element : fold(operand)) {
        literal.setInteger(place++,
                           isMoved ? std::ssize(pool) : orUnfoldable(element.numerator.asConstant()));
        if (isMoved) pool.push_back(element);
      }
    }
    const ir::Literal sources = numpy::foldOperation(node.op, literals, attribute);
    Fractions elements;
    for (int64_t i = 0; i < sources.size(); ++i) elements.push_back(pool[sources.integerAt(i)]);
    return elements;
  }

  numpy::Builder& b_;
  std::unordered_map<const ir::Value*, Fractions> known_;
  int depth_ = 0;
};

}  // namespace

std::optional<ir::Shape> foldSizes(numpy::Builder& b, const numpy::Array& x) try {
  SizeFolder folder(b);
  ir::Shape sizes;
  for (const Fraction& element : folder.fold(b.emit(x))) sizes.push_back(wholeNumber(element));
  return sizes;
} catch (const Unfoldable&) {
  return std::nullopt;
} catch (const ir::SizeOverflow&) {
  return std::nullopt;
}

}  // namespace kiln::onnx
