#pragma once

#include "compiler/analysis/parent_regions.h"
#include "compiler/passes/stabilize/formula.h"

/// The rules of `stabilize`. Each gives the stable form of a formula, or nothing.
namespace kiln::passes {

using Stable = std::optional<ir::Expr>;

/// Where a stable form is built.
struct Site {
  ir::Builder& builder;
  analysis::ParentRegions& parents;

  ir::Expr build(const Formula& x) const { return x.build(builder); }

  /// Whether the elements of x are computed once each, and as often as this site runs.
  bool computesAfresh(const Formula& x) const {
    parents.adopt(builder);
    return !x.repeats() && parents.of(*x.node()) == builder.region();
  }

  /// Picks the elements of `original` from what `redo` builds in place of the operation behind it.
  template <class Redo>
  ir::Expr redone(const Formula& original, Redo redo) const {
    parents.adopt(builder);
    ir::Builder beside = parents.beside(*original.node(), builder);
    const ir::Expr replacement = redo(beside);
    parents.adopt(beside);
    return original.pickFrom(builder, replacement.value());
  }
};

// sums.cpp

/// 1 - exp(x), 1 - sigmoid(x), 1 + erf(x) and the like, which cancel; and x - logsumexp(x).
Stable stableSum(const Site& site, const Formula& sum);

// products.cpp

/// Products and quotients of exponentials, in which an infinity would meet a zero or another infinity.
Stable stableProduct(const Site& site, const Formula& product);
/// sqrt(x * x)
Stable stableRoot(const Site& site, const Formula& square);

// logarithms.cpp

/// log(x), where x would overflow, underflow or round to 1.
Stable stableLog(const Site& site, const Formula& x);
Stable stableLog1p(const Site& site, const Formula& x);
/// log2(x) or log10(x), on the same terms.
Stable stableLogToBase(const Site& site, const Formula& logarithm);
/// Whether x is a product of exponentials, sums of them along axes, and positive constants.
bool isScaledExponential(const Formula& x);
bool isSumOfExponentials(const Formula& x);
/// The y of x = exp(y), also where x is a power of a constant, or a sum of exponentials along some axes.
Stable exponentOf(const Site& site, const Formula& x);

// distributions.cpp

/// 1 - f, where f is ndtr, gammainc, betainc or the complement of one.
Stable complementOfCdf(const Site& site, const Formula& f);
Stable logOfCdf(const Site& site, const Formula& f);
/// log(larger - smaller), for two such functions.
Stable logOfInterval(const Site& site, const Formula& larger, const Formula& smaller);

// tails.cpp

/// log(exp(a) - exp(b))
ir::Expr logOfDifference(const ir::Expr& a, const ir::Expr& b);
/// log(sum(weights * exp(x)))
ir::Expr logOfMixture(const ir::Expr& weights, const ir::Expr& x, const ir::Axes& axes);
ir::Expr logSoftplus(const ir::Expr& x);
ir::Expr logErfc(const ir::Expr& x);
ir::Expr logCosh(const ir::Expr& x);

/// f(x) = mantissa * exp(exponent), with a mantissa that neither overflows nor underflows. Outside the tails
/// the exponent is 0.
struct Scaled {
  /// For erfc, ndtr, expm1, sinh and cosh.
  static Scaled of(ir::Op f, const ir::Expr& x);

  ir::Expr mantissa;
  ir::Expr exponent;
};

}  // namespace kiln::passes
