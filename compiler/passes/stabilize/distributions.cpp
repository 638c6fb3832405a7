#include "compiler/passes/stabilize/forms.h"

// Distribution functions, each of which has operations of its own for its complement and its logarithm.

namespace kiln::passes {

using namespace ir;

namespace {

struct CdfForms {
  Op plain;
  Op complement;
  Op logarithm;
};

constexpr CdfForms kCdfForms[] = {{Op::Gammainc, Op::Gammaincc, Op::LogGammainc},
                                  {Op::Gammaincc, Op::Gammainc, Op::LogGammaincc},
                                  {Op::Betainc, Op::Betaincc, Op::LogBetainc},
                                  {Op::Betaincc, Op::Betainc, Op::LogBetaincc}};

/// Another form of `f`, on the same operands.
Stable otherForm(const Site& site, const Formula& f, Op CdfForms::* form) {
  for (const CdfForms& forms : kCdfForms) {
    if (!f.is(forms.plain)) continue;
    return site.redone(
        f, [&](Builder& beside) { return Expr(beside, beside.add(forms.*form, f.node()->operands)); });
  }
  return std::nullopt;
}

}  // namespace

Stable complementOfCdf(const Site& site, const Formula& f) {
  if (const auto x = f.argumentOf(Op::Ndtr)) return apply(Op::Ndtr, {-site.build(*x)});
  return otherForm(site, f, &CdfForms::complement);
}

Stable logOfCdf(const Site& site, const Formula& f) {
  if (const auto x = f.argumentOf(Op::Ndtr)) return apply(Op::LogNdtr, {site.build(*x)});
  return otherForm(site, f, &CdfForms::logarithm);
}

Stable logOfInterval(const Site& site, const Formula& larger, const Formula& smaller) {
  const auto high = larger.argumentOf(Op::Ndtr), low = smaller.argumentOf(Op::Ndtr);
  if (high && low) {
    // An interval right of the mean is mirrored to the left, where the logarithms do not underflow.
    const Expr from = site.build(*low), to = site.build(*high);
    const Expr isRight = less(0, from);
    const Expr upper = apply(Op::LogNdtr, {where(isRight, -from, to)});
    return logOfDifference(upper, apply(Op::LogNdtr, {where(isRight, -to, from)}));
  }
  const Stable upper = logOfCdf(site, larger);
  const Stable lower = upper ? logOfCdf(site, smaller) : std::nullopt;
  return lower ? Stable(logOfDifference(*upper, *lower)) : std::nullopt;
}

}  // namespace kiln::passes
