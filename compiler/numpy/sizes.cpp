#include "compiler/numpy/sizes.h"

#include <algorithm>
#include <cmath>

namespace kiln::numpy {
namespace {

using AtomKind = Size::Atom::Kind;

/// Repeated arithmetic on dims could grow a formula without end. Past this many factors it is left to run
/// time.
constexpr int kMaxFactors = 128;

int countFactors(const Size& size) {
  int count = 0;
  for (const Size::Term& term : size.terms())
    for (const Size::AtomPtr& atom : term.factors)
      count += 1 + countFactors(atom->left) + countFactors(atom->right);
  return count;
}

/// The value when every dim is large, and `largest` far larger.
double valueAtLarge(const Size& size, const std::string& largest) {
  auto total = static_cast<double>(size.constantTerm());
  for (const Size::Term& term : size.terms()) {
    auto product = static_cast<double>(term.coefficient);
    for (const Size::AtomPtr& atom : term.factors) {
      const double left = valueAtLarge(atom->left, largest), right = valueAtLarge(atom->right, largest);
      switch (atom->kind) {
        case AtomKind::Symbol: product *= atom->name == largest ? 0x1p50 : 0x1p36; break;
        case AtomKind::FloorDiv: product *= right == 0 ? 0 : std::floor(left / right); break;
        case AtomKind::Minimum: product *= std::min(left, right); break;
        case AtomKind::Maximum: product *= std::max(left, right); break;
      }
    }
    total += product;
  }
  return total;
}

/// Drops each lower limit that stops mattering once the dims are large.
Size unclamped(const Size& size) {
  Size total = size.constantTerm();
  for (const Size::Term& term : size.terms()) {
    Size product = term.coefficient;
    for (const Size::AtomPtr& atom : term.factors) {
      const Size left = unclamped(atom->left), right = unclamped(atom->right);
      if (atom->kind == AtomKind::Maximum && left.isConstant() != right.isConstant()) {
        product *= negativeForLargeDims(left - right) ? right : left;
      } else if (atom->kind == AtomKind::FloorDiv) {
        product *= floorDiv(left, right);
      } else {
        product *= Size::fromTerms(0, {{1, {atom}}});
      }
    }
    total += product;
  }
  return total;
}

std::optional<Size> power(const Size& base, const Size& exponent) {
  constexpr int64_t kMaxExponent = 4;
  if (!exponent.isConstant() || exponent.constantTerm() > kMaxExponent || base.terms().size() > kMaxExponent)
    return std::nullopt;
  Size product = 1;
  for (int64_t i = 0; i < exponent.constantTerm(); ++i) product *= base;
  return product;
}

std::optional<Size> arithmetic(Op op, const Size& a, const Size& b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::FloorDiv: return floorDiv(a, b);
    case Op::Mod: return b.isConstant() && b != 0 ? std::optional(a - b * floorDiv(a, b)) : std::nullopt;
    case Op::Pow: return power(a, b);
    case Op::Minimum: return minimum(a, b);
    case Op::Maximum: return maximum(a, b);
    case Op::Less: return b - a - 1;
    case Op::LessEqual: return b - a;
    case Op::Equal: return minimum(a - b, b - a);
    case Op::NotEqual: return maximum(a - b, b - a) - 1;
    default: return std::nullopt;
  }
}

std::optional<Size> logic(Op op, const Size& a, const Size& b) {
  switch (op) {
    case Op::BitAnd: return minimum(a, b);
    case Op::BitOr: return maximum(a, b);
    case Op::BitXor: return b == 0 ? std::optional(-a - 1) : std::nullopt;
    default: return std::nullopt;
  }
}

/// Gives nothing where a formula overflows or grows too large.
template <class Compute>
std::optional<Size> ifManageable(Compute compute) {
  try {
    std::optional<Size> size = compute();
    return size && countFactors(*size) <= kMaxFactors ? size : std::nullopt;
  } catch (const ir::SizeOverflow&) {
    return std::nullopt;
  }
}

std::optional<Bounds> combine(Op op, const Bounds& a, const Size& forLow, const Size& forHigh) {
  const std::optional<Size> low = ifManageable([&] { return arithmetic(op, a.low, forLow); });
  const std::optional<Size> high = ifManageable([&] { return arithmetic(op, a.high, forHigh); });
  return low && high ? std::optional(Bounds{*low, *high}) : std::nullopt;
}

bool isPositiveConstant(const Array& x) { return x.size() && x.size()->asConstant() > 0; }

}  // namespace

bool negativeForLargeDims(const Size& size) {
  std::set<std::string> symbols{""};
  collectSymbols(size, symbols);
  return std::all_of(symbols.begin(), symbols.end(),
                     [&](const std::string& largest) { return valueAtLarge(size, largest) < 0; });
}

std::optional<Size> commonSize(const Size& a, const Size& b) {
  if (a == b) return a;
  if (a.isConstant() || b.isConstant()) return std::nullopt;
  Size common = unclamped(a);
  return common == unclamped(b) ? std::optional(std::move(common)) : std::nullopt;
}

bool isPolynomial(const Size& size) {
  for (const Size::Term& term : size.terms())
    for (const Size::AtomPtr& atom : term.factors)
      if (atom->kind != AtomKind::Symbol) return false;
  return true;
}

std::optional<Array> applyToSizes(Op op, const Array& a, const Array& b) {
  const std::optional<Size> result = ifManageable([&]() -> std::optional<Size> {
    if (a.margin() && b.margin()) return logic(op, *a.margin(), *b.margin());
    return a.size() && b.size() ? arithmetic(op, *a.size(), *b.size()) : std::nullopt;
  });
  if (!result) return std::nullopt;
  return a.margin() || isComparison(op) ? Array::ofCondition(*result) : Array::ofSize(*result, a.kind());
}

std::optional<Bounds> boundsOf(Op op, const Array& a, const Array& b) {
  if (op == Op::Mod && isPositiveConstant(b)) return Bounds{0, *b.size() - 1};
  const std::optional<Bounds> left = a.bounds(), right = b.bounds();
  if (!left || !right) return std::nullopt;
  if (op == Op::Add) return combine(op, *left, right->low, right->high);
  if (op == Op::Sub) return combine(op, *left, right->high, right->low);
  if ((op == Op::Mul || op == Op::FloorDiv) && isPositiveConstant(b))
    return combine(op, *left, right->low, right->low);
  if (op == Op::Mul && isPositiveConstant(a)) return combine(op, *right, left->low, left->low);
  return std::nullopt;
}

}  // namespace kiln::numpy
