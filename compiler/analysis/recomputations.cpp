#include "compiler/analysis/recomputations.h"

#include <algorithm>

#include "compiler/analysis/costs.h"

namespace kiln::analysis {

using namespace ir;

void noteWork(Function& function) try {
  function.work = workOf(*function.body);
} catch (const SizeOverflow&) {
  function.work = 0;
}

Nesting Nesting::within(const Node& node) const {
  Nesting inner = *this;
  inner.nodes_.insert(inner.nodes_.begin(), &node);
  return inner;
}

bool Nesting::repeats() const {
  return std::ranges::any_of(nodes_, [](const Node* node) { return node->op != Op::If; });
}

Size Nesting::inAllRuns(Size work) const {
  for (const Node* node : nodes_) work = workOfRuns(*node, work);
  return work;
}

void RecomputationLog::noteWork(const Node& node, const Nesting& nesting, int stretch) {
  add(node, stretch, &Recomputation::work, [&] { return nesting.inAllRuns(workOf(node)); });
}

void RecomputationLog::noteBytes(const Value& value, int stretch) {
  add(*value.producer, stretch, &Recomputation::bytes, [&] { return bounds_.atMost(value.type.bytes()); });
}

void RecomputationLog::add(const Node& node, int stretch, Size Recomputation::* field,
                           const std::function<Size()>& amount) try {
  const Size more = amount();
  if (more == 0) return;
  const std::string place = (node.origin.span.file ? node.origin.span : function_.span).place();
  auto& items = function_.recomputations;
  const auto found = std::ranges::find_if(
      items, [&](const Recomputation& item) { return item.stretch == stretch && item.place == place; });
  (found != items.end() ? *found : items.emplace_back(Recomputation{place, stretch})).*field += more;
} catch (const SizeOverflow&) {
  // No call can be that large.
}

}  // namespace kiln::analysis
