// Inequalities between sizes.

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/ir/size.h"

namespace kiln::ir {
namespace {

using Atom = Size::Atom;
using Term = Size::Term;

/// Proves that a size is not negative by replacing its atoms, one at a time, with bounds on them.
class Prover {
 public:
  bool nonNegative(const Size& size) {
    if (size.isConstant()) return size.constantTerm() >= 0;
    if (--fuel_ < 0 || size.terms().size() > kMostTerms) return false;
    if (size.constantTerm() >= 0 &&
        std::all_of(size.terms().begin(), size.terms().end(),
                    [&](const Term& term) { return term.coefficient > 0 && nonNegative(term.factors); })) {
      return true;
    }
    for (const Term& term : size.terms()) {
      for (size_t i = 0; i < term.factors.size(); ++i) {
        if (term.factors[i]->kind != Atom::Kind::Symbol && nonNegativeByOpening(size, term, i)) return true;
      }
    }
    return false;
  }

 private:
  bool nonNegative(const Atom& atom) {
    if (atom.kind == Atom::Kind::Symbol) return true;
    if (atom.kind == Atom::Kind::Maximum) return nonNegative(atom.left) || nonNegative(atom.right);
    return nonNegative(atom.left) && nonNegative(atom.right);
  }

  bool nonNegative(const std::vector<Size::AtomPtr>& factors) {
    return std::all_of(factors.begin(), factors.end(), [&](const auto& atom) { return nonNegative(*atom); });
  }

  bool nonNegativeByOpening(const Size& size, const Term& term, size_t factor) {
    // size = rest + weight * atom, where the weight has the coefficient's sign.
    const Atom& atom = *term.factors[factor];
    Term others = term;
    others.factors.erase(others.factors.begin() + factor);
    if (!nonNegative(others.factors)) return false;
    const Size weight = others.factors.empty() ? Size(others.coefficient) : Size::fromTerms(0, {others});
    const Size rest = size - Size::fromTerms(0, {term});
    const bool grows = term.coefficient > 0;

    if (atom.kind != Atom::Kind::FloorDiv) {
      const bool eitherSuffices = grows == (atom.kind == Atom::Kind::Maximum);
      const bool withLeft = nonNegative(rest + weight * atom.left);
      return withLeft == eitherSuffices ? withLeft : nonNegative(rest + weight * atom.right);
    }
    if (nonNegative(atom.right - 1)) {
      // Scaled by the divisor d, a // d lies between a - d + 1 and a. Above -d is enough for a multiple of d.
      const Size scaledAtom = grows ? atom.left - atom.right + 1 : atom.left;
      return nonNegative(rest * atom.right + weight * scaledAtom + atom.right - 1);
    }
    return nonNegative(atom) && nonNegative(grows ? rest : rest + weight * atom.left);
  }

  static constexpr size_t kMostTerms = 64;  // Each divisor that is opened multiplies them.
  int fuel_ = 200;                          // The search is exponential in the number of atoms.
};

/// The value of a size where each symbol has a scrambled value below `range`. Exact, or else NaN.
double sample(const Size& size, uint32_t range) {
  constexpr double kExact = 0x1p52;
  const auto sampleAtom = [&](const Atom& atom) -> double {
    if (atom.kind == Atom::Kind::Symbol) {
      uint32_t bits = range;
      for (const char letter : atom.name) bits = (bits ^ letter) * 0x9e3779b1U;
      return (bits >> 4U) % range;
    }
    const double a = sample(atom.left, range);
    const double b = sample(atom.right, range);
    if (std::isnan(a + b) || b < 0) return NAN;
    if (atom.kind == Atom::Kind::FloorDiv) return b == 0 ? 0 : std::floor(a / b);
    return atom.kind == Atom::Kind::Minimum ? std::min(a, b) : std::max(a, b);
  };
  double sum = size.constantTerm();
  double magnitude = std::abs(sum);
  for (const Term& term : size.terms()) {
    double product = term.coefficient;
    for (const Size::AtomPtr& atom : term.factors) product *= sampleAtom(*atom);
    sum += product;
    magnitude += std::abs(product);
  }
  return magnitude < kExact ? sum : NAN;
}

/// Most inequalities that are asked about are false, and a counterexample is far cheaper than a failed proof.
bool isSometimesNegative(const Size& size) {
  constexpr uint32_t kRanges[] = {1, 5, 61, 997, 65521, 16777213};
  return std::any_of(std::begin(kRanges), std::end(kRanges),
                     [&](uint32_t range) { return sample(size, range) < 0; });
}

struct Interval {
  Size low;
  Size high;
};

using Limit = std::function<std::optional<Size>(const std::string&)>;

bool varies(const Size& size, const Limit& limit) {
  const auto atomVaries = [&](const Size::AtomPtr& atom) {
    if (atom->kind == Atom::Kind::Symbol) return limit(atom->name).has_value();
    return varies(atom->left, limit) || varies(atom->right, limit);
  };
  return std::ranges::any_of(size.terms(),
                             [&](const Term& term) { return std::ranges::any_of(term.factors, atomVaries); });
}

Interval intervalOf(const Size& size, const Limit& limit);

Interval intervalOf(const Size::AtomPtr& atom, const Limit& limit) {
  if (atom->kind == Atom::Kind::Symbol) {
    if (const auto high = limit(atom->name)) return {0, intervalOf(*high, limit).high};
    const Size itself = Size::symbol(atom->name);
    return {itself, itself};
  }
  const Interval a = intervalOf(atom->left, limit);
  const Interval b = intervalOf(atom->right, limit);
  if (a.low == atom->left && a.high == a.low && b.low == atom->right && b.high == b.low) {
    const Size itself = Size::fromTerms(0, {{1, {atom}}});
    return {itself, itself};
  }
  if (atom->kind == Atom::Kind::Minimum) return {minimum(a.low, b.low), minimum(a.high, b.high)};
  if (atom->kind == Atom::Kind::Maximum) return {maximum(a.low, b.low), maximum(a.high, b.high)};
  // Kiln makes no size with a negative divisor that varies within a call.
  if (b.low == b.high) return {floorDiv(a.low, b.low), floorDiv(a.high, b.low)};
  return {minimum(a.low, 0), floorDiv(maximum(a.high, 0), maximum(b.low, 1))};
}

Interval intervalOf(const Size& size, const Limit& limit) {
  if (!varies(size, limit)) return {size, size};
  Interval sum{size.constantTerm(), size.constantTerm()};
  for (const Term& term : size.terms()) {
    // The factors of a product are sizes of tensors, which are not negative where it matters.
    Interval product{term.coefficient, term.coefficient};
    for (const Size::AtomPtr& atom : term.factors) {
      const Interval factor = intervalOf(atom, limit);
      product = {product.low * factor.low, product.high * factor.high};
    }
    if (term.coefficient < 0) std::swap(product.low, product.high);
    sum = {sum.low + product.low, sum.high + product.high};
  }
  return sum;
}

thread_local ProofMemory* proofMemory = nullptr;

}  // namespace

ProofMemory::ProofMemory() : outer_(std::exchange(proofMemory, this)) {}

ProofMemory::~ProofMemory() { proofMemory = outer_; }

bool provablyAtMost(const Size& a, const Size& b) {
  if (a.isConstant() && b.isConstant()) return a.constantTerm() <= b.constantTerm();
  try {
    const Size difference = b - a;
    if (difference.isConstant()) return difference.constantTerm() >= 0;
    if (isSometimesNegative(difference)) return false;
    if (!proofMemory) return Prover().nonNegative(difference);
    // One that overflows stays false.
    const auto [known, isNew] = proofMemory->isNonNegative_.try_emplace(difference, false);
    if (isNew) known->second = Prover().nonNegative(difference);
    return known->second;
  } catch (const SizeOverflow&) {
    return false;
  }
}

Size upperBound(const Size& size, const Limit& limit) { return intervalOf(size, limit).high; }

}  // namespace kiln::ir
