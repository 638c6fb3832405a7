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
  return estimate(size, [](const std::string&) { return kTypicalDim; });
}

}  // namespace kiln::ir
