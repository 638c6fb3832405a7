#include "compiler/passes/stabilize/formula.h"

#include <algorithm>
#include <cmath>

#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// Every node of a long chain is read in turn, so each reading must be short.
constexpr size_t kMostFactors = 8;
constexpr int kMostComparisons = 200;
constexpr double kLargestRepeatedPower = 3;

bool picksElements(Op op) { return kindOf(op) == OpKind::View || op == Op::Gather; }

/// Takes off each sign, however it is written: -x, -1 * x, x / -1, 0 - x. It also takes off 1 * x and x + 0.
Part withoutSigns(Part part) {
  while (true) {
    const Formula& x = part.formula;
    const auto isUnit = [&](int side) { return std::abs(x.operand(side).number().value_or(0)) == 1; };
    const auto isZero = [&](int side) { return x.operand(side).number() == 0; };
    if (x.is(Op::Neg)) {
      part = {x.operand(0), !part.isInverse};
    } else if ((x.is(Op::Mul) && (isUnit(0) || isUnit(1))) || (x.is(Op::Div) && isUnit(1))) {
      const int unit = isUnit(1) ? 1 : 0;
      part = {x.operand(1 - unit), part.isInverse != (x.operand(unit).number() == -1)};
    } else if ((x.is(Op::Add) || x.is(Op::Sub)) && (isZero(0) || isZero(1))) {
      part = isZero(1) ? Part{x.operand(0), part.isInverse}
                       : Part{x.operand(1), part.isInverse != x.is(Op::Sub)};
    } else {
      return part;
    }
  }
}

}  // namespace

Formula::Formula(Value* value, const ValueSet& barriers) : source_(value), barriers_(&barriers) {
  skipPicks();
}

void Formula::skipPicks() {
  while (node() && picksElements(node()->op)) {
    picks_.push_back(node());
    source_ = node()->operand(0);
  }
}

Formula Formula::operand(int index) const {
  Formula operand = *this;
  operand.source_ = node()->operand(index);
  operand.skipPicks();
  return operand;
}

std::optional<Formula> Formula::argumentOf(Op op) const {
  return is(op) ? std::optional(operand(0)) : std::nullopt;
}

bool Formula::isExponential() const {
  if (!is(Op::Pow)) return is(Op::Exp);
  const double base = operand(0).number().value_or(0);
  return base > 0 && base != 1 && std::isfinite(base);
}

Expr Formula::buildExponent(Builder& builder) const {
  if (is(Op::Exp)) return operand(0).build(builder);
  return operand(1).build(builder) * std::log(*operand(0).number());
}

std::optional<Formula> Formula::reducedBy(Combiner combiner) const {
  if (!is(Op::Reduce) || node()->get<Reduction>().combiner != combiner) return std::nullopt;
  return of(node()->operand(0));
}

std::optional<double> Formula::number() const {
  if (is(Op::Cast) && isFloat(source_->dtype())) return operand(0).number();
  const Literal* literal = is(Op::Constant) ? uniformConstant(source_) : nullptr;
  return literal ? std::optional(literal->floatAt(0)) : std::nullopt;
}

bool Formula::repeats() const {
  return std::ranges::any_of(
      picks_, [](const Node* pick) { return pick->op == Op::Broadcast || pick->op == Op::Gather; });
}

bool Formula::isSpreadBack(const Axes& axes) const {
  const Shape& whole = node()->operand(0)->shape();
  if (picks_.empty() || picks_.front()->op != Op::Broadcast || picks_.front()->result()->shape() != whole)
    return false;
  const auto keepsOrder = [](const Node* pick) {
    return pick->op == Op::Reshape &&
           squeezed(pick->operand(0)->shape()) == squeezed(pick->result()->shape());
  };
  const auto withoutUnits = [&](Axes kept) {
    std::erase_if(kept, [&](int axis) { return whole[axis] == 1; });
    return kept;
  };
  return std::all_of(picks_.begin() + 1, picks_.end(), keepsOrder) &&
         withoutUnits(picks_.front()->get<Broadcasting>().axes) ==
             withoutUnits(otherAxes(axes, whole.size()));
}

Expr Formula::pickFrom(Builder& builder, Value* source) const {
  for (auto pick = picks_.rbegin(); pick != picks_.rend(); ++pick)
    source = rebuildOn(builder, **pick, source);
  return {builder, source};
}

/// Nothing is merged before differentiation, so equal formulas are compared node by node.
class Formula::Comparison {
 public:
  int relate(const Formula& first, const Formula& second) {
    if (--budget_ < 0) return 0;
    const Part a = withoutSigns({first}), b = withoutSigns({second});
    const int sign = relateUnsigned(a.formula, b.formula);
    return a.isInverse == b.isInverse ? sign : -sign;
  }

 private:
  int relateUnsigned(const Formula& a, const Formula& b) {
    if (a.source_->dtype() != b.source_->dtype()) return 0;
    if (const auto x = a.number(), y = b.number(); x && y) return *x == *y ? 1 : *x == -*y ? -1 : 0;
    if (a.source_ == b.source_ && pickAlike(a, b)) return 1;
    if (!a.node() || !b.is(a.node()->op) || a.node()->attribute != b.node()->attribute) return 0;
    const Node& node = *a.node();
    if (kindOf(node.op) != OpKind::Elementwise) {
      const bool isPlain = node.regions.empty() && node.results.size() == 1;
      return isPlain && pickAlike(a, b) && operandsAlike(a, node, *b.node(), 0) ? 1 : 0;
    }
    const auto pair = [&](int i, int j) { return relate(a.operand(i), b.operand(j)); };
    const auto common = [](int x, int y) { return x == y ? x : 0; };
    const auto either = [](int x, int y) { return x != 0 ? x : y; };
    switch (node.op) {
      case Op::Add: return either(common(pair(0, 0), pair(1, 1)), common(pair(0, 1), pair(1, 0)));
      case Op::Sub: return either(common(pair(0, 0), pair(1, 1)), -common(pair(0, 1), pair(1, 0)));
      case Op::Mul: return either(pair(0, 0) * pair(1, 1), pair(0, 1) * pair(1, 0));
      case Op::Div: return pair(0, 0) * pair(1, 1);
      default:
        for (size_t i = 0; i < node.operands.size(); ++i)
          if (pair(i, i) != 1) return 0;
        return 1;
    }
  }

  bool pickAlike(const Formula& a, const Formula& b) {
    return std::ranges::equal(a.picks_, b.picks_, [&](const Node* x, const Node* y) {
      return x == y || (x->op == y->op && x->attribute == y->attribute && operandsAlike(a, *x, *y, 1));
    });
  }

  bool operandsAlike(const Formula& context, const Node& a, const Node& b, int first) {
    return std::equal(
        a.operands.begin() + first, a.operands.end(), b.operands.begin() + first, b.operands.end(),
        [&](Value* x, Value* y) { return x->type == y->type && relate(context.of(x), context.of(y)) == 1; });
  }

  int budget_ = kMostComparisons;
};

int relation(const Formula& a, const Formula& b) { return Formula::Comparison().relate(a, b); }

Parts termsOf(const Formula& sum, size_t limit) {
  Parts terms{withoutSigns({sum})};
  for (size_t i = 0; i < terms.size() && terms.size() < limit;) {
    const auto [term, isNegative] = terms[i];
    if (term.is(Op::Add) || term.is(Op::Sub)) {
      terms[i] = withoutSigns({term.operand(0), isNegative});
      terms.insert(terms.begin() + i + 1, withoutSigns({term.operand(1), isNegative != term.is(Op::Sub)}));
    } else {
      ++i;
    }
  }
  return terms;
}

Product::Product(const Formula& formula) : factors{{formula}} {
  for (size_t i = 0; i < factors.size();) {
    const auto [factor, hasSign] = withoutSigns({factors[i].formula});
    const bool divides = factors[i].isInverse;
    isNegative ^= hasSign;
    factors[i].formula = factor;
    const double power = factor.is(Op::Pow) ? factor.operand(1).number().value_or(0) : 0;
    Parts inner;
    if (factor.is(Op::Mul) || factor.is(Op::Div)) {
      inner = {{factor.operand(0), divides}, {factor.operand(1), divides != factor.is(Op::Div)}};
    } else if (power != 0 && power == std::trunc(power) && std::abs(power) <= kLargestRepeatedPower) {
      inner.assign(std::abs(power), {factor.operand(0), divides != (power < 0)});
    }
    if (inner.empty() || factors.size() >= kMostFactors) {
      ++i;
    } else {
      factors.insert(factors.erase(factors.begin() + i), inner.begin(), inner.end());
    }
  }
  std::erase_if(factors, [](const Part& factor) { return factor.formula.number() == 1; });
}

Expr Product::build(const Expr& like) const {
  std::optional<Expr> product;
  for (const auto& [formula, divides] : factors) {
    const Expr factor = formula.build(like.builder());
    if (product) {
      product = divides ? *product / factor : *product * factor;
    } else {
      product = divides ? 1 / factor : factor;
    }
  }
  if (!product) return like.filled(isNegative ? -1 : 1);
  return isNegative ? -*product : *product;
}

std::optional<Formula> squareRootOf(const Formula& square) {
  const bool isSquare = (square.is(Op::Pow) && square.operand(1).number() == 2) ||
                        (square.is(Op::Mul) && relation(square.operand(0), square.operand(1)) == 1);
  return isSquare ? std::optional(square.operand(0)) : std::nullopt;
}

std::optional<UnitSum> UnitSum::of(const Formula& sum) {
  const Parts terms = termsOf(sum, 2);
  for (size_t side = 0; side < 2 && terms.size() == 2; ++side) {
    const double number = terms[side].formula.number().value_or(0);
    if (std::abs(number) == 1) return UnitSum{terms[side].isInverse != (number < 0), terms[1 - side]};
  }
  return std::nullopt;
}

}  // namespace kiln::passes
