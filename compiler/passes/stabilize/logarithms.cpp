#include <algorithm>
#include <limits>
#include <numbers>

#include "compiler/passes/stabilize/forms.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// A quotient of products of roots is this deep. Going on would walk a long chain once for each logarithm.
constexpr int kDeepestLogarithm = 3;

Expr plainLog(const Expr& x) { return apply(Op::Log, {x}); }

bool isPositiveNumber(const Formula& x) { return x.number().value_or(0) > 0; }

/// The logarithm of what `isScaledExponential` accepts.
Expr logOfScaled(const Site& site, const Formula& x) {
  std::optional<Expr> total;
  for (const auto& [factor, divides] : Product(x).factors) {
    const Expr term = factor.number() ? plainLog(site.build(factor)) : *exponentOf(site, factor);
    total = !total ? (divides ? -term : term) : divides ? *total - term : *total + term;
  }
  return total ? *total : site.build(x).filled(0);
}

/// Builds logarithms of one value's parts.
class Logarithm {
 public:
  explicit Logarithm(const Site& site, int depth = 0) : site_(site), depth_(depth) {}

  Stable of(const Formula& x) const {
    if (Stable stable = ofPositive(x)) return stable;
    if (Stable stable = ofSum(x)) return stable;
    if (Stable stable = ofLongProduct(x)) return stable;
    if (Stable stable = ofMixture(x)) return stable;
    if (const auto y = x.argumentOf(Op::Expm1))
      return logOfDifference(site_.build(*y), site_.build(*y).filled(0));
    if (const auto y = x.argumentOf(Op::Sinh)) {
      const auto [mantissa, exponent] = Scaled::of(Op::Sinh, site_.build(*y));
      return plainLog(mantissa) + exponent;
    }
    if (const auto y = squareRootOf(x)) return 2 * orPlain(x.of(apply(Op::Abs, {site_.build(*y)})));
    return ofProduct(x);
  }

  /// log(1 ± x)
  Stable ofOnePlus(const Part& part) const {
    const auto& [x, isSubtracted] = part;
    if (x.isExponential() && isSubtracted) return apply(Op::Log1mexp, {x.buildExponent(site_.builder)});
    if (const Stable rest = isSubtracted ? complementOfCdf(site_, x) : std::nullopt)
      return logOfCdf(site_, x.of(*rest));
    if (const auto y = x.argumentOf(Op::Erf))
      return logErfc(isSubtracted ? site_.build(*y) : -site_.build(*y));
    if (const auto y = x.argumentOf(Op::Sigmoid); y && isSubtracted)
      return -apply(Op::Softplus, {site_.build(*y)});
    if (const auto y = x.argumentOf(Op::Expm1); y && !isSubtracted) return site_.build(*y);
    if (isSubtracted || x.number() || !isScaledExponential(x)) return std::nullopt;
    return apply(Op::Softplus, {logOfScaled(site_, x)});
  }

 private:
  Expr orPlain(const Formula& x) const {
    const Stable stable = depth_ < kDeepestLogarithm ? Logarithm(site_, depth_ + 1).of(x) : std::nullopt;
    return stable ? *stable : plainLog(site_.build(x));
  }

  /// For a function that is never negative, so that its logarithm can be split from those of other factors.
  Stable ofPositive(const Formula& x) const {
    if (Stable exponent = exponentOf(site_, x)) return exponent;
    if (const auto y = x.argumentOf(Op::Sigmoid)) return -apply(Op::Softplus, {-site_.build(*y)});
    if (const auto y = x.argumentOf(Op::Softplus)) return logSoftplus(site_.build(*y));
    if (const auto y = x.argumentOf(Op::Erfc)) return logErfc(site_.build(*y));
    if (const auto y = x.argumentOf(Op::Cosh)) return logCosh(site_.build(*y));
    if (Stable stable = logOfCdf(site_, x)) return stable;
    if (x.is(Op::Softmax)) {
      return site_.redone(x, [&](Builder& beside) {
        return Expr(beside, beside.add(Op::LogSoftmax, x.node()->operands, x.node()->attribute));
      });
    }
    if (const auto y = x.argumentOf(Op::Sqrt); y && depth_ < kDeepestLogarithm) {
      if (const Stable whole = Logarithm(site_, depth_ + 1).of(*y)) return 0.5 * *whole;
    }
    if (x.is(Op::Select) && depth_ < kDeepestLogarithm) {
      const Logarithm inner(site_, depth_ + 1);
      const Stable then = inner.ofPositive(x.operand(1)), otherwise = inner.ofPositive(x.operand(2));
      if (then && otherwise) return where(site_.build(x.operand(0)), *then, *otherwise);
    }
    const Parts terms = termsOf(x);
    const bool isPositiveSum = std::ranges::none_of(terms, &Part::isInverse) && terms.size() > 1;
    return isPositiveSum ? ofExponentials(terms) : std::nullopt;
  }

  Stable ofExponentials(const Parts& terms) const {
    const auto isNumber = [](const Part& term) { return term.formula.number().has_value(); };
    const auto isScaled = [](const Part& term) { return isScaledExponential(term.formula); };
    if (std::ranges::all_of(terms, isNumber) || !std::ranges::all_of(terms, isScaled)) return std::nullopt;
    if (terms.size() == 2 && terms[0].isInverse != terms[1].isInverse) {
      const int minuend = terms[0].isInverse ? 1 : 0;
      if (isNumber(terms[minuend])) return std::nullopt;
      const Expr larger = logOfScaled(site_, terms[minuend].formula);
      return logOfDifference(larger, logOfScaled(site_, terms[1 - minuend].formula));
    }
    if (std::ranges::any_of(terms, &Part::isInverse)) return std::nullopt;
    for (size_t side = 0; side < 2 && terms.size() == 2; ++side)
      if (terms[side].formula.number() == 1) return ofOnePlus(terms[1 - side]);
    Expr total = logOfScaled(site_, terms.front().formula);
    for (size_t i = 1; i < terms.size(); ++i) total = logOfSum(total, logOfScaled(site_, terms[i].formula));
    return total;
  }

  Stable ofSum(const Formula& x) const {
    if (const auto sum = UnitSum::of(x); sum && !sum->isOneNegative) {
      if (Stable stable = ofOnePlus(sum->other)) return stable;
      const Expr small = site_.build(sum->other.formula);
      return apply(Op::Log1p, {sum->other.isInverse ? 0 - small : small});
    }
    const Parts terms = termsOf(x);
    if (terms.size() == 1) {
      const auto y = terms[0].isInverse ? terms[0].formula.argumentOf(Op::Expm1) : std::nullopt;
      return y ? Stable(apply(Op::Log1mexp, {site_.build(*y)})) : std::nullopt;
    }
    if (Stable stable = ofExponentials(terms)) return stable;
    if (terms.size() == 2 && terms[0].isInverse != terms[1].isInverse) {
      const int minuend = terms[0].isInverse ? 1 : 0;
      if (Stable stable = logOfInterval(site_, terms[minuend].formula, terms[1 - minuend].formula))
        return stable;
    }
    return ofOneAmongTerms(x, terms);
  }

  /// log(1 + a + b …). Where the rest is not small, the user's order stands: in log(1 - p + epsilon), adding
  /// the last two first would lose the epsilon.
  Stable ofOneAmongTerms(const Formula& x, Parts terms) const {
    const auto one = std::ranges::find_if(
        terms, [](const Part& term) { return term.formula.number() == (term.isInverse ? -1 : 1); });
    if (one == terms.end()) return std::nullopt;
    terms.erase(one);
    const Expr whole = site_.build(x);
    Expr rest = whole.filled(0);
    for (const auto& [term, isSubtracted] : terms)
      rest = isSubtracted ? rest - site_.build(term) : rest + site_.build(term);
    const Expr isSmall = less(apply(Op::Abs, {rest}), 0.5);
    const Expr near = apply(Op::Log1p, {where(isSmall, rest, 0)});
    return where(isSmall, near, plainLog(where(isSmall, 1, whole)));
  }

  Stable ofProduct(const Formula& x) const {
    Product rest(x);
    if (rest.factors.size() == 1 && !rest.factors[0].isInverse) return std::nullopt;
    std::optional<Expr> total;
    std::erase_if(rest.factors, [&](const Part& factor) {
      const Stable term = ofPositive(factor.formula);
      if (term && total) total = factor.isInverse ? *total - *term : *total + *term;
      if (term && !total) total = factor.isInverse ? -*term : *term;
      return term.has_value();
    });
    if (!total || (rest.factors.empty() && !rest.isNegative)) return total;
    return *total + orPlain(x.of(rest.build(*total)));
  }

  /// A product along an axis or a determinant, or the magnitude of either.
  Stable ofLongProduct(const Formula& signedOrNot) const {
    const bool isMagnitude = signedOrNot.is(Op::Abs);
    const Formula x = isMagnitude ? signedOrNot.operand(0) : signedOrNot;
    if (!x.is(Op::Det) && !x.reducedBy(Combiner::Product)) return std::nullopt;
    const Node& node = *x.node();
    const Expr magnitude = site_.redone(x, [&](Builder& beside) {
      const Expr operand(beside, node.operand(0));
      if (node.op == Op::Det) return operand.with(beside.add(Op::LogDet, node.operands));
      const Site there{beside, site_.parents};
      const Stable terms = Logarithm(there, depth_ + 1).ofPositive(x.of(operand));
      return sum(terms ? *terms : plainLog(apply(Op::Abs, {operand})), node.get<Reduction>().axes);
    });
    if (isMagnitude) return magnitude;
    // Underflow and overflow keep the sign, which the reciprocal shows even of a zero.
    const Expr product = site_.build(x);
    const Expr hasSign = less(product + 1 / product, 0);
    const Expr isNegative = hasSign & notEqual(magnitude, -std::numeric_limits<double>::infinity());
    return magnitude + where(isNegative, std::numeric_limits<double>::quiet_NaN(), magnitude.filled(0));
  }

  /// sum(w * exp(y)), for weights of any sign.
  Stable ofMixture(const Formula& x) const {
    const auto terms = x.reducedBy(Combiner::Sum);
    if (!terms) return std::nullopt;
    Product weights(*terms);
    const auto power = weights.takeExponential([](const Formula& factor) { return !factor.repeats(); });
    if (!power) return std::nullopt;
    return site_.redone(x, [&](Builder& beside) {
      const Expr y = power->buildExponent(beside);
      return logOfMixture(weights.build(y), y, x.node()->get<Reduction>().axes);
    });
  }

  const Site& site_;
  int depth_;
};

}  // namespace

bool isSumOfExponentials(const Formula& x) {
  const auto terms = x.reducedBy(Combiner::Sum);
  return terms && !terms->number() && isScaledExponential(*terms);
}

bool isScaledExponential(const Formula& x) {
  const Product product(x);
  return !product.isNegative && std::ranges::all_of(product.factors, [](const Part& factor) {
    return isPositiveNumber(factor.formula) || factor.formula.isExponential() ||
           isSumOfExponentials(factor.formula);
  });
}

Stable exponentOf(const Site& site, const Formula& x) {
  if (x.isExponential()) return x.buildExponent(site.builder);
  if (!isSumOfExponentials(x)) return std::nullopt;
  return site.redone(x, [&](Builder& beside) {
    const Expr exponents = logOfScaled({beside, site.parents}, *x.reducedBy(Combiner::Sum));
    return exponents.with(beside.add(Op::LogSumExp, {exponents.value()}, x.node()->get<Reduction>().axes));
  });
}

Stable stableLog(const Site& site, const Formula& x) { return Logarithm(site).of(x); }

Stable stableLog1p(const Site& site, const Formula& x) {
  return Logarithm(site).ofOnePlus(termsOf(x, 1).front());
}

Stable stableLogToBase(const Site& site, const Formula& logarithm) {
  const Formula x = logarithm.operand(0);
  const Stable natural = stableLog(site, x);
  if (!natural) return std::nullopt;
  // Only the written form is exact at powers of the base, so it stays where x is normal and not near 1.
  const Expr power = site.build(x);
  const bool isNarrow = isSingle(power->dtype());
  const Expr isAboveLeast =
      lessEqual(isNarrow ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min(), power);
  const Expr isNormal = isAboveLeast & less(power, std::numeric_limits<double>::infinity());
  const Expr isSound = isNormal & lessEqual(0.5, apply(Op::Abs, {power - 1}));
  const Op op = logarithm.node()->op;
  const Expr written = apply(op, {where(isSound, power, 1)});
  return where(isSound, written, *natural * (op == Op::Log2 ? std::numbers::log2e : std::numbers::log10e));
}

}  // namespace kiln::passes
