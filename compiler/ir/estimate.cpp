#include "compiler/ir/estimate.h"

#include <algorithm>

namespace kiln::ir {

double estimate(const Size& size, const std::function<double(const std::string&)>& valueOf) {
  const auto ofAtom = [&](const Size::Atom& atom) {
    if (atom.kind == Size::Atom::Kind::Symbol) return valueOf(atom.name);
    const double left = estimate(atom.left, valueOf);
    const double right = estimate(atom.right, valueOf);
    if (atom.kind == Size::Atom::Kind::FloorDiv) return right == 0 ? 0 : left / right;
    return atom.kind == Size::Atom::Kind::Minimum ? std::min(left, right) : std::max(left, right);
  };
  double sum = size.constantTerm();
  for (const Size::Term& term : size.terms()) {
    double product = term.coefficient;
    for (const Size::AtomPtr& atom : term.factors) product *= ofAtom(*atom);
    sum += product;
  }
  return sum;
}

double typical(const Size& size) {
  const auto withDims = [&](double value) {
    return estimate(size, [=](const std::string&) { return value; });
  };
  // A count such as that of the frames of a signal, T // 256 - 3, tells that its dim is larger.
  constexpr double kLargeDim = 64 * kTypicalDim;
  const double usual = withDims(kTypicalDim);
  return usual > 1 ? usual : std::max(usual, std::min(withDims(kLargeDim), kTypicalDim));
}

}  // namespace kiln::ir
