#include "compiler/ir/size.h"

#include <algorithm>
#include <numeric>

namespace kiln::ir {
namespace {

using Atom = Size::Atom;
using Factors = std::vector<Size::AtomPtr>;

int64_t checkedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw SizeOverflow();
  return sum;
}

int64_t checkedMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw SizeOverflow();
  return product;
}

int64_t quotientRoundedDown(int64_t a, int64_t positive) { return a / positive - (a % positive < 0 ? 1 : 0); }

std::strong_ordering compareAtoms(const Size::AtomPtr& a, const Size::AtomPtr& b) {
  return a == b ? std::strong_ordering::equal : *a <=> *b;
}

bool atomLess(const Size::AtomPtr& a, const Size::AtomPtr& b) { return compareAtoms(a, b) < 0; }

/// Higher degrees first. Multiplying by a factor keeps this order, which long division relies on.
std::strong_ordering compareFactors(const Factors& a, const Factors& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), compareAtoms);
}

Size ofAtom(Atom atom) { return Size::fromTerms(0, {{1, {std::make_shared<const Atom>(std::move(atom))}}}); }

Size ofTerm(Size::Term term) {
  return term.factors.empty() ? term.coefficient : Size::fromTerms(0, {std::move(term)});
}

Size::Term leadingTerm(const Size& size) {
  return size.isConstant() ? Size::Term{size.constantTerm(), {}} : size.terms()[0];
}

Size floorDivByConstant(const Size& a, int64_t divisor) {
  // a = divisor * whole + rest, where rest's coefficients lie in [0, divisor).
  std::vector<Size::Term> wholeTerms = a.terms();
  for (Size::Term& term : wholeTerms) term.coefficient = quotientRoundedDown(term.coefficient, divisor);
  const Size whole = Size::fromTerms(quotientRoundedDown(a.constantTerm(), divisor), std::move(wholeTerms));
  const Size rest = a - whole * divisor;
  if (rest.isConstant()) return whole;

  int64_t common = divisor;
  for (const Size::Term& term : rest.terms()) common = std::gcd(common, term.coefficient);
  if (common > 1) return whole + floorDivByConstant(floorDivByConstant(rest, common), divisor / common);

  // (x // c + k) // d is (x + k * c) // (c * d).
  const Size::Term& first = rest.terms()[0];
  const Atom& inner = *first.factors[0];
  if (rest.terms().size() == 1 && first.coefficient == 1 && first.factors.size() == 1 &&
      inner.kind == Atom::Kind::FloorDiv && inner.right.isConstant()) {
    return whole + floorDiv(inner.left + inner.right * rest.constantTerm(), inner.right * divisor);
  }
  return whole + ofAtom({Atom::Kind::FloorDiv, {}, rest, divisor});
}

/// Takes the smaller constant term out, so that minimum(N + 1, M + 1) equals minimum(N, M) + 1.
Size extremum(Atom::Kind kind, const Size& a, const Size& b) {
  const bool bothSymbolic = !a.isConstant() && !b.isConstant();
  const Size shift = bothSymbolic ? std::min(a.constantTerm(), b.constantTerm()) : 0;
  const Size left = a - shift;
  const Size right = b - shift;
  return ofAtom({kind, {}, std::min(left, right), std::max(left, right)}) + shift;
}

std::string grouped(const Size& size) {
  return size.isConstant() || size.asSymbol() ? size.str() : "(" + size.str() + ")";
}

std::string spell(const Atom& atom, bool standsAlone) {
  switch (atom.kind) {
    case Atom::Kind::Symbol: return atom.name;
    case Atom::Kind::Minimum: return "minimum(" + atom.left.str() + ", " + atom.right.str() + ")";
    case Atom::Kind::Maximum: return "maximum(" + atom.left.str() + ", " + atom.right.str() + ")";
    case Atom::Kind::FloorDiv: break;
  }
  const std::string quotient = grouped(atom.left) + " // " + grouped(atom.right);
  return standsAlone ? quotient : "(" + quotient + ")";
}

std::string magnitudeOf(int64_t number) { return std::to_string(number).substr(number < 0 ? 1 : 0); }

}  // namespace

Size Size::symbol(std::string name) { return ofAtom({Atom::Kind::Symbol, std::move(name), {}, {}}); }

Size Size::fromTerms(int64_t constantTerm, std::vector<Size::Term> terms) {
  std::sort(terms.begin(), terms.end(), [](const Size::Term& a, const Size::Term& b) {
    return compareFactors(a.factors, b.factors) < 0;
  });
  std::vector<Size::Term> merged;
  for (Size::Term& term : terms) {
    if (!merged.empty() && compareFactors(merged.back().factors, term.factors) == 0) {
      merged.back().coefficient = checkedAdd(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Size::Term& term) { return term.coefficient == 0; });
  Size size = constantTerm;
  if (!merged.empty()) size.terms_ = std::make_shared<const std::vector<Size::Term>>(std::move(merged));
  return size;
}

const std::vector<Size::Term>& Size::terms() const {
  static const std::vector<Size::Term> kNone;
  return terms_ ? *terms_ : kNone;
}

std::optional<int64_t> Size::asConstant() const {
  return isConstant() ? std::optional(constantTerm_) : std::nullopt;
}

const std::string* Size::asSymbol() const {
  if (constantTerm_ != 0 || terms().size() != 1) return nullptr;
  const Size::Term& term = terms()[0];
  const bool plain = term.coefficient == 1 && term.factors.size() == 1;
  return plain && term.factors[0]->kind == Atom::Kind::Symbol ? &term.factors[0]->name : nullptr;
}

std::string Size::str() const {
  std::string text;
  const auto appendSign = [&](int64_t number) {
    if (text.empty()) {
      text = number < 0 ? "-" : "";
    } else {
      text += number < 0 ? " - " : " + ";
    }
  };
  for (const Size::Term& term : terms()) {
    const bool unit = term.coefficient == 1 || term.coefficient == -1;
    const bool standsAlone = unit && term.factors.size() == 1 && (term.coefficient > 0 || !text.empty());
    appendSign(term.coefficient);
    if (!unit) text += magnitudeOf(term.coefficient) + " * ";
    for (size_t i = 0; i < term.factors.size(); ++i)
      text += (i ? " * " : "") + spell(*term.factors[i], standsAlone);
  }
  if (constantTerm_ != 0 || text.empty()) {
    appendSign(constantTerm_);
    text += magnitudeOf(constantTerm_);
  }
  return text;
}

size_t Size::hash() const {
  size_t seed = constantTerm_;
  const auto mix = [&](size_t value) { seed = seed * 1'000'003 + value; };
  for (const Size::Term& term : terms()) {
    mix(term.coefficient);
    for (const AtomPtr& atom : term.factors) {
      mix(std::hash<std::string>()(atom->name) + atom->left.hash() + 31 * atom->right.hash());
    }
  }
  return seed;
}

Size operator+(const Size& a, const Size& b) {
  const int64_t constantTerm = checkedAdd(a.constantTerm_, b.constantTerm_);
  if (a.isConstant() || b.isConstant()) {
    Size sum = a.isConstant() ? b : a;
    sum.constantTerm_ = constantTerm;
    return sum;
  }
  std::vector<Size::Term> terms = a.terms();
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return Size::fromTerms(constantTerm, std::move(terms));
}

Size operator*(const Size& a, const Size& b) {
  if (a.asConstant() == 1) return b;
  if (b.asConstant() == 1) return a;
  std::vector<Size::Term> terms;
  for (const Size::Term& left : a.terms()) {
    terms.push_back({checkedMultiply(left.coefficient, b.constantTerm_), left.factors});
    for (const Size::Term& right : b.terms()) {
      Size::Term& product =
          terms.emplace_back(Size::Term{checkedMultiply(left.coefficient, right.coefficient), {}});
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(), right.factors.end(),
                 std::back_inserter(product.factors), atomLess);
    }
  }
  for (const Size::Term& right : b.terms()) {
    terms.push_back({checkedMultiply(right.coefficient, a.constantTerm_), right.factors});
  }
  return Size::fromTerms(checkedMultiply(a.constantTerm_, b.constantTerm_), std::move(terms));
}

std::strong_ordering operator<=>(const Size& a, const Size& b) {
  if (a.terms_ != b.terms_) {
    const auto order = std::lexicographical_compare_three_way(
        a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
        [](const Size::Term& x, const Size::Term& y) {
          const auto byFactors = compareFactors(x.factors, y.factors);
          return byFactors != 0 ? byFactors : x.coefficient <=> y.coefficient;
        });
    if (order != 0) return order;
  }
  return a.constantTerm_ <=> b.constantTerm_;
}

Size floorDiv(const Size& a, const Size& b) {
  if (a == 0 || b == 0) return 0;
  if (const auto divisor = b.asConstant())
    return *divisor > 0 ? floorDivByConstant(a, *divisor) : floorDiv(-a, -b);
  if (provablyAtMost(1, b)) {
    if (const auto quotient = exactQuotient(a, b)) return *quotient;
  }
  return ofAtom({Atom::Kind::FloorDiv, {}, a, b});
}

// This form names the divisor once, so nested quotients stay small.
Size ceilDiv(const Size& a, const Size& b) { return floorDiv(a - 1, b) + 1; }

Size minimum(const Size& a, const Size& b) {
  if (provablyAtMost(a, b)) return a;
  if (provablyAtMost(b, a)) return b;
  return extremum(Atom::Kind::Minimum, a, b);
}

Size maximum(const Size& a, const Size& b) {
  if (provablyAtMost(a, b)) return b;
  if (provablyAtMost(b, a)) return a;
  return extremum(Atom::Kind::Maximum, a, b);
}

std::optional<Size> exactQuotient(const Size& a, const Size& b) {
  if (b == 0) return std::nullopt;
  if (b == -1) return -a;
  const Size::Term divisor = leadingTerm(b);
  Size quotient;
  for (Size rest = a; rest != 0;) {
    const Size::Term leading = leadingTerm(rest);
    if (leading.coefficient % divisor.coefficient != 0 ||
        !std::includes(leading.factors.begin(), leading.factors.end(), divisor.factors.begin(),
                       divisor.factors.end(), atomLess)) {
      return std::nullopt;
    }
    Size::Term term{leading.coefficient / divisor.coefficient, {}};
    std::set_difference(leading.factors.begin(), leading.factors.end(), divisor.factors.begin(),
                        divisor.factors.end(), std::back_inserter(term.factors), atomLess);
    const Size step = ofTerm(std::move(term));
    quotient += step;
    rest = rest - step * b;
  }
  return quotient;
}

Size substitute(const Size& size, const std::function<std::optional<Size>(const std::string&)>& replacement) {
  const auto substituted = [&](const Size::AtomPtr& atom) {
    if (atom->kind == Atom::Kind::Symbol) {
      auto replaced = replacement(atom->name);
      return replaced ? *replaced : ofTerm({1, {atom}});
    }
    const Size left = substitute(atom->left, replacement);
    const Size right = substitute(atom->right, replacement);
    if (left == atom->left && right == atom->right) return ofTerm({1, {atom}});
    if (atom->kind == Atom::Kind::FloorDiv) return floorDiv(left, right);
    return atom->kind == Atom::Kind::Minimum ? minimum(left, right) : maximum(left, right);
  };
  Size sum = size.constantTerm();
  for (const Size::Term& term : size.terms()) {
    Size product = term.coefficient;
    for (const Size::AtomPtr& atom : term.factors) product *= substituted(atom);
    sum += product;
  }
  return sum;
}

Size substitute(const Size& size, const std::string& symbol, const Size& replacement) {
  return substitute(size, [&](const std::string& name) {
    return name == symbol ? std::optional(replacement) : std::nullopt;
  });
}

void collectSymbols(const Size& size, std::set<std::string>& symbols) {
  for (const Size::Term& term : size.terms()) {
    for (const Size::AtomPtr& atom : term.factors) {
      if (atom->kind == Atom::Kind::Symbol) symbols.insert(atom->name);
      collectSymbols(atom->left, symbols);
      collectSymbols(atom->right, symbols);
    }
  }
}

bool mentions(const Size& size, const std::string& symbol) {
  std::set<std::string> symbols;
  collectSymbols(size, symbols);
  return symbols.contains(symbol);
}

}  // namespace kiln::ir
