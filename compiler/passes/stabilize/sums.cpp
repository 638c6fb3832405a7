#include "compiler/passes/stabilize/forms.h"

namespace kiln::passes {

using namespace ir;

namespace {

Expr tanhPlusOne(const Expr& x) { return 2 * apply(Op::Sigmoid, {2 * x}); }

/// 1 + f
Stable onePlus(const Site& site, const Formula& f) {
  if (const auto x = f.argumentOf(Op::Erf)) return apply(Op::Erfc, {-site.build(*x)});
  if (const auto x = f.argumentOf(Op::Tanh)) return tanhPlusOne(site.build(*x));
  if (const auto x = f.argumentOf(Op::Expm1)) return apply(Op::Exp, {site.build(*x)});
  return std::nullopt;
}

/// 1 - f
Stable oneMinus(const Site& site, const Formula& f) {
  if (const auto x = f.argumentOf(Op::Sigmoid)) return apply(Op::Sigmoid, {-site.build(*x)});
  if (const auto x = f.argumentOf(Op::Erf)) return apply(Op::Erfc, {site.build(*x)});
  if (const auto x = f.argumentOf(Op::Erfc)) return apply(Op::Erf, {site.build(*x)});
  if (const auto x = f.argumentOf(Op::Tanh)) return tanhPlusOne(-site.build(*x));
  return complementOfCdf(site, f);
}

Stable complement(const Site& site, const UnitSum& sum) {
  const auto& [f, isSubtracted] = sum.other;
  const bool cancels = isSubtracted != sum.isOneNegative;
  // The sign is changed by subtraction, so that a sum that cancels is +0, as it was.
  if (const auto x = f.argumentOf(Op::Exp); x && cancels) {
    const Expr excess = apply(Op::Expm1, {site.build(*x)});
    return isSubtracted ? 0 - excess : excess;
  }
  const Stable stable = cancels ? oneMinus(site, f) : onePlus(site, f);
  return stable && sum.isOneNegative ? 0 - *stable : stable;
}

/// x - logsumexp(x), whose second term has lost the low bits of a large x.
Stable logProbabilities(const Site& site, const Part& x, const Part& total) {
  if (x.isInverse || !total.isInverse || !total.formula.is(Op::LogSumExp)) return std::nullopt;
  const Node& node = *total.formula.node();
  if (!total.formula.isSpreadBack(node.get<Axes>()) ||
      relation(x.formula, x.formula.of(node.operand(0))) != 1)
    return std::nullopt;
  return Expr(site.builder, site.builder.add(Op::LogSoftmax, node.operands, node.attribute));
}

}  // namespace

Stable stableSum(const Site& site, const Formula& sum) {
  if (const auto unitSum = UnitSum::of(sum)) return complement(site, *unitSum);
  const Parts terms = termsOf(sum, 2);
  if (terms.size() != 2) return std::nullopt;
  return terms[0].isInverse ? logProbabilities(site, terms[1], terms[0])
                            : logProbabilities(site, terms[0], terms[1]);
}

}  // namespace kiln::passes
