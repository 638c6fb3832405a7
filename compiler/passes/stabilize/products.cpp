#include <algorithm>

#include "compiler/passes/stabilize/forms.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// The x of 1 + exp(x).
std::optional<Formula> logisticExponent(const Formula& sum) {
  const auto unitSum = UnitSum::of(sum);
  if (!unitSum || unitSum->isOneNegative || unitSum->other.isInverse) return std::nullopt;
  return unitSum->other.formula.argumentOf(Op::Exp);
}

/// 1 / (1 + exp(x)) = sigmoid(-x)
bool absorbLogistics(const Site& site, Parts& factors) {
  bool hasChanged = false;
  for (Part& factor : factors) {
    const auto x = factor.isInverse ? logisticExponent(factor.formula) : std::nullopt;
    if (x) factor = {x->of(apply(Op::Sigmoid, {-site.build(*x)}))};
    hasChanged |= x.has_value();
  }
  return hasChanged;
}

/// offset + scale * exp(exponent)
struct AffineExponential {
  static std::optional<AffineExponential> of(const Site& site, const Formula& sum) {
    const Parts terms = termsOf(sum, 2);
    for (size_t side = 0; side < 2 && terms.size() == 2; ++side) {
      Product scale(terms[side].formula);
      const auto exponent =
          scale.takeExponential([&](const Formula& power) { return site.computesAfresh(power); });
      if (!exponent) continue;
      scale.isNegative ^= terms[side].isInverse;
      const Expr other = site.build(terms[1 - side].formula);
      return AffineExponential{terms[1 - side].isInverse ? -other : other, scale.build(other), *exponent};
    }
    return std::nullopt;
  }

  /// 1 or exp(exponent), over this. Where that power is large, it divides both.
  Expr quotient(const Site& site, bool ofPower) const {
    const Expr x = site.build(exponent);
    const Expr isLarge = less(0, x);
    const Expr small = apply(Op::Exp, {where(isLarge, -x, x)});
    const Expr one = where(isLarge, small, 1), power = where(isLarge, 1, small);
    const Expr first = offset * one;
    return (ofPower ? power : one) / (first + scale * power);
  }

  Expr offset;
  Expr scale;
  Formula exponent;
};

/// The general logistic curve, k / (a + b * exp(x)), also with exp(x) for k.
bool absorbGrowthCurves(const Site& site, Parts& factors) {
  for (Part& factor : factors) {
    const auto divisor = factor.isInverse ? AffineExponential::of(site, factor.formula) : std::nullopt;
    if (!divisor) continue;
    const auto power = std::ranges::find_if(factors, [&](const Part& other) {
      const auto x = other.isInverse ? std::nullopt : other.formula.argumentOf(Op::Exp);
      return x && relation(*x, divisor->exponent) == 1;
    });
    factor = {factor.formula.of(divisor->quotient(site, power != factors.end()))};
    if (power != factors.end()) factors.erase(power);
    return true;
  }
  return false;
}

/// The y of y - max(y), with which a softmax by hand begins. `Softmax` does the same.
Formula unshifted(const Formula& x, const Axes& axes) {
  if (!x.is(Op::Sub)) return x;
  const Formula y = x.operand(0), shift = x.operand(1);
  const auto scores = shift.reducedBy(Combiner::Max);
  const bool isPeak = scores && shift.node()->get<Reduction>().axes == axes && shift.isSpreadBack(axes);
  return isPeak && relation(y, *scores) == 1 ? y : x;
}

/// exp(x) / sum(exp(y))
Stable share(const Site& site, const Formula& power, const Formula& total) {
  const Formula x = power.operand(0);
  const auto powers = total.reducedBy(Combiner::Sum);
  const auto y = powers ? powers->argumentOf(Op::Exp) : std::nullopt;
  if (!y) return std::nullopt;
  const Axes& axes = total.node()->get<Reduction>().axes;
  if (total.isSpreadBack(axes) && relation(x, *y) == 1)
    return Expr(site.builder, site.builder.add(Op::Softmax, {site.build(unshifted(x, axes)).value()}, axes));
  if (!site.computesAfresh(power) && total.repeats()) return std::nullopt;
  const Expr exponent = site.build(x);
  return apply(Op::Exp, {exponent - *exponentOf(site, total)});
}

/// exp(x) / (exp(x) + exp(y)) = sigmoid(x - y)
Stable shareOfTwo(const Site& site, const Formula& x, const Formula& total) {
  const Parts terms = termsOf(total, 2);
  const auto isExponential = [](const Part& term) { return !term.isInverse && term.formula.is(Op::Exp); };
  if (terms.size() != 2 || !isExponential(terms[0]) || !isExponential(terms[1])) return std::nullopt;
  for (const int side : {0, 1}) {
    if (relation(x, terms[side].formula.operand(0)) != 1) continue;
    const Expr own = site.build(x);
    return apply(Op::Sigmoid, {own - site.build(terms[1 - side].formula.operand(0))});
  }
  return std::nullopt;
}

/// exp(x) / (1 + sum(exp(y))), and the like.
Stable shareBesideOthers(const Site& site, const Formula& power, const Formula& total) {
  if (!total.is(Op::Add) || !site.computesAfresh(power)) return std::nullopt;
  const Formula whole = total.of(total.node()->result());
  const Parts terms = termsOf(whole, 2);
  const auto isSum = [](const Part& term) { return isSumOfExponentials(term.formula); };
  const auto isPositive = [](const Part& term) {
    return !term.isInverse && isScaledExponential(term.formula);
  };
  if (std::ranges::none_of(terms, isSum) || !std::ranges::all_of(terms, isPositive)) return std::nullopt;
  const Expr exponent = site.build(power.operand(0));
  const Expr logOfTotal =
      site.redone(total, [&](Builder& beside) { return *stableLog({beside, site.parents}, whole); });
  return apply(Op::Exp, {exponent - logOfTotal});
}

/// exp(x) times, or over, another factor.
Stable withExponential(const Site& site, const Formula& power, const Part& factor) {
  const Formula x = power.operand(0);
  const auto& [other, divides] = factor;
  if (const auto y = other.argumentOf(Op::Exp)) {
    // An outer product, or one with a loop's invariant, would take many more exponentials than it does now.
    if (!site.computesAfresh(power) && !site.computesAfresh(other)) return std::nullopt;
    const Expr first = site.build(x);
    return apply(Op::Exp, {divides ? first - site.build(*y) : first + site.build(*y)});
  }
  if (!divides) {
    const auto y = other.argumentOf(Op::Sigmoid);
    return y && relation(x, *y) == -1 ? Stable(apply(Op::Sigmoid, {site.build(x)})) : std::nullopt;
  }
  if (const auto y = other.argumentOf(Op::Erfc)) {
    const auto [mantissa, exponent] = ScaledErfc::of(site.build(*y));
    return apply(Op::Exp, {site.build(x) - exponent}) / mantissa;
  }
  if (other.is(Op::Reduce)) return share(site, power, other);
  const Stable ofTwo = shareOfTwo(site, x, other);
  return ofTwo ? ofTwo : shareBesideOthers(site, power, other);
}

/// One factor for `first`, which multiplies, and `second`.
Stable merged(const Site& site, const Formula& first, const Part& second) {
  if (first.is(Op::Exp)) return withExponential(site, first, second);
  const auto x = first.argumentOf(Op::Sigmoid), y = second.formula.argumentOf(Op::Sigmoid);
  const bool isOdds = x && y && second.isInverse && relation(*x, *y) == -1;
  return isOdds ? Stable(apply(Op::Exp, {site.build(*x)})) : std::nullopt;
}

bool mergeAPair(const Site& site, Parts& factors) {
  for (Part& first : factors) {
    if (first.isInverse) continue;
    for (auto second = factors.begin(); second != factors.end(); ++second) {
      const Stable both = &*second != &first ? merged(site, first.formula, *second) : std::nullopt;
      if (!both) continue;
      first.formula = first.formula.of(*both);
      factors.erase(second);
      return true;
    }
  }
  return false;
}

}  // namespace

Stable stableProduct(const Site& site, const Formula& formula) {
  Product product(formula);
  bool hasChanged = absorbLogistics(site, product.factors);
  while (mergeAPair(site, product.factors)) hasChanged = true;
  hasChanged |= absorbGrowthCurves(site, product.factors);
  return hasChanged ? Stable(product.build(site.build(formula))) : std::nullopt;
}

Stable stableRoot(const Site& site, const Formula& square) {
  const auto x = squareRootOf(square);
  return x ? Stable(apply(Op::Abs, {site.build(*x)})) : std::nullopt;
}

}  // namespace kiln::passes
