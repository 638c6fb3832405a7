#include <algorithm>

#include "compiler/passes/stabilize/forms.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// The exp(x) of 1 + exp(x).
std::optional<Formula> logisticPower(const Formula& sum) {
  const auto unitSum = UnitSum::of(sum);
  if (!unitSum || unitSum->isOneNegative || unitSum->other.isInverse) return std::nullopt;
  return unitSum->other.formula.isExponential() ? std::optional(unitSum->other.formula) : std::nullopt;
}

/// 1 / (1 + exp(x)) = sigmoid(-x)
bool absorbLogistics(const Site& site, Parts& factors) {
  bool hasChanged = false;
  for (Part& factor : factors) {
    const auto power = factor.isInverse ? logisticPower(factor.formula) : std::nullopt;
    if (power) factor = {power->of(apply(Op::Sigmoid, {-power->buildExponent(site.builder)}))};
    hasChanged |= power.has_value();
  }
  return hasChanged;
}

bool growsExponentially(const Formula& f) { return f.is(Op::Expm1) || f.is(Op::Sinh) || f.is(Op::Cosh); }
bool hasNormalTail(const Formula& f) { return f.is(Op::Erfc) || f.is(Op::Ndtr); }

/// Whether a factor is a `Scaled` function, with a tail that makes its product overflow, or else underflow.
bool leavesRange(const Part& factor, bool upwards) {
  return factor.isInverse == upwards ? hasNormalTail(factor.formula) : growsExponentially(factor.formula);
}

/// Takes an exponential out of each function whose overflow could meet an underflow, so that the two can be
/// merged: cosh(a) / cosh(b), or exp(x * x) * erfc(x). A divisor meets one in its own derivative.
bool splitScaled(const Site& site, Parts& factors) {
  const auto anyLeaves = [&](bool upwards) {
    return std::ranges::any_of(factors, [&](const Part& factor) {
      return factor.formula.is(Op::Exp) ? site.computesAfresh(factor.formula) : leavesRange(factor, upwards);
    });
  };
  const bool hasLarge = anyLeaves(true), hasSmall = anyLeaves(false);
  Parts powers;
  for (Part& factor : factors) {
    const auto [f, divides] = factor;
    if (!hasNormalTail(f) && !growsExponentially(f)) continue;
    if (!(divides && growsExponentially(f)) && !(leavesRange(factor, true) ? hasSmall : hasLarge)) continue;
    const auto scaled = [&](Builder& beside) {
      return Scaled::of(f.node()->op, {beside, f.node()->operand(0)});
    };
    factor.formula = f.of(site.redone(f, [&](Builder& beside) { return scaled(beside).mantissa; }));
    powers.push_back({f.of(site.redone(f, [&](Builder& beside) {
      const Expr exponent = scaled(beside).exponent;
      return apply(Op::Exp, {factor.isInverse ? -exponent : exponent});
    }))});
  }
  factors.insert(factors.end(), powers.begin(), powers.end());
  return !powers.empty();
}

/// 1 / exp(x) = exp(-x), whose derivative is not 0 * inf where the divisor overflows.
bool invertExponentials(const Site& site, Parts& factors) {
  bool hasChanged = false;
  for (Part& factor : factors) {
    const Formula power = factor.formula;
    if (!factor.isInverse || !power.is(Op::Exp)) continue;
    factor = {power.of(site.redone(
        power, [&](Builder& beside) { return apply(Op::Exp, {-Expr(beside, power.node()->operand(0))}); }))};
    hasChanged = true;
  }
  return hasChanged;
}

/// offset + scale * power, where the power is an exponential.
struct AffineExponential {
  static std::optional<AffineExponential> of(const Site& site, const Formula& sum) {
    const Parts terms = termsOf(sum, 2);
    for (size_t side = 0; side < 2 && terms.size() == 2; ++side) {
      Product scale(terms[side].formula);
      const auto power = scale.takeExponential([&](const Formula& x) { return site.computesAfresh(x); });
      if (!power) continue;
      scale.isNegative ^= terms[side].isInverse;
      const auto& [offset, isSubtracted] = terms[1 - side];
      const bool isOffsetNegative = isSubtracted != (offset.number().value_or(0) < 0);
      // 2 ** bits - 1 must stay exact.
      if (power->is(Op::Pow) && isOffsetNegative != scale.isNegative) continue;
      const Expr other = site.build(offset);
      return AffineExponential{isSubtracted ? -other : other, scale.build(other), *power};
    }
    return std::nullopt;
  }

  /// 1 or the power, over this. Where that power is large, it divides both.
  Expr quotient(const Site& site, bool ofPower) const {
    const Expr x = power.buildExponent(site.builder);
    const Expr isLarge = less(0, x);
    const Expr small = apply(Op::Exp, {where(isLarge, -x, x)});
    const Expr scaledOne = where(isLarge, small, 1), scaledPower = where(isLarge, 1, small);
    const Expr first = offset * scaledOne;
    return (ofPower ? scaledPower : scaledOne) / (first + scale * scaledPower);
  }

  Expr offset;
  Expr scale;
  Formula power;
};

/// The general logistic curve, k / (a + b * exp(x)), also with exp(x) for k.
bool absorbGrowthCurves(const Site& site, Parts& factors) {
  for (Part& factor : factors) {
    const auto divisor = factor.isInverse ? AffineExponential::of(site, factor.formula) : std::nullopt;
    if (!divisor) continue;
    const auto power = std::ranges::find_if(factors, [&](const Part& other) {
      return !other.isInverse && relation(other.formula, divisor->power) == 1;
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
  hasChanged |= splitScaled(site, product.factors);
  while (mergeAPair(site, product.factors)) hasChanged = true;
  hasChanged |= absorbGrowthCurves(site, product.factors);
  hasChanged |= invertExponentials(site, product.factors);
  return hasChanged ? Stable(product.build(site.build(formula))) : std::nullopt;
}

Stable stableRoot(const Site& site, const Formula& square) {
  const auto x = squareRootOf(square);
  return x ? Stable(apply(Op::Abs, {site.build(*x)})) : std::nullopt;
}

}  // namespace kiln::passes
