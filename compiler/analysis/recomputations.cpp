#include "compiler/analysis/recomputations.h"

#include <algorithm>

#include "compiler/analysis/costs.h"

namespace kiln::analysis {

using namespace ir;

void noteWork(Function& function) try {
  for (const Node* node : function.body->nodes)
    function.work += choosesVariant(*node) ? workOf(*node->regions[1]) : workOf(*node);
} catch (const SizeOverflow&) {
  function.work = 0;
}

void RecomputationLog::noteWork(const Node& node, const Nesting& nesting) {
  add(node, &Recomputation::work, [&] { return nesting.inAllRuns(workOf(node)); });
}

void RecomputationLog::noteBytes(const Value& value, const Nesting& nesting) {
  add(*value.producer, &Recomputation::bytes,
      [&] { return nesting.isTaken() * bounds_.atMost(value.type.bytes()); });
}

void RecomputationLog::add(const Node& node, Size Recomputation::* field,
                           const std::function<Size()>& amount) try {
  const Size more = amount();
  if (more == 0) return;
  const std::string place = (node.origin.span.file ? node.origin.span : function_.span).place();
  auto& items = function_.recomputations;
  const auto found =
      std::ranges::find_if(items, [&](const Recomputation& item) { return item.place == place; });
  (found != items.end() ? *found : items.emplace_back(Recomputation{place})).*field += more;
} catch (const SizeOverflow&) {
  // No call can be that large.
}

}  // namespace kiln::analysis
