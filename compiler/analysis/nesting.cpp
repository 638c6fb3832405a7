#include "compiler/analysis/nesting.h"

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/size_conditions.h"
#include "compiler/ir/module.h"

namespace kiln::analysis {

using namespace ir;

bool choosesVariant(const Node& node) { return choiceOf(node) == Size::symbol(kLeanSymbol); }

Nesting Nesting::within(const Node& node, int region) const {
  Nesting inner = *this;
  inner.regions_.emplace(inner.regions_.begin(), &node, region);
  return inner;
}

bool Nesting::repeats() const {
  return std::ranges::any_of(regions_, [](const auto& region) { return region.first->op != Op::If; });
}

Variant Nesting::variant() const {
  for (const auto& [node, arm] : regions_)
    if (choosesVariant(*node)) return arm == 0 ? Variant::Lean : Variant::Fast;
  return Variant::Only;
}

Size Nesting::isTaken() const {
  Size isTaken = 1;
  for (const auto& [node, arm] : regions_) isTaken = minimum(isTaken, indicatorOf(*node, arm).value_or(1));
  return isTaken;
}

Size Nesting::inAllRuns(Size work) const {
  for (const auto& [node, arm] : regions_) work = workOfRuns(*node, work);
  return isTaken() * work;
}

}  // namespace kiln::analysis
