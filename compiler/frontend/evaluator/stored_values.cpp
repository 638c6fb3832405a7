#include "compiler/frontend/evaluator/stored_values.h"

#include <ranges>

namespace kiln::frontend {

ir::Value* StoredValues::initial(int index) {
  ir::Value*& value = initial_[index];
  if (!value) value = function_.graph.newValue(module_.stored[index].type, module_.stored[index].name);
  return value;
}

ir::Value* StoredValues::current(int index) {
  for (const Updates& region : std::views::reverse(regions_))
    if (const auto found = region.find(index); found != region.end()) return found->second.back();
  return initial(index);
}

ir::Values StoredValues::history(int index) const {
  ir::Values values;
  for (const Updates& region : std::views::reverse(regions_))
    if (const auto found = region.find(index); found != region.end())
      values.insert(values.end(), found->second.rbegin(), found->second.rend());
  if (const auto found = initial_.find(index); found != initial_.end()) values.push_back(found->second);
  return values;
}

StoredValues::Updates StoredValues::leaveRegion() {
  Updates updates = std::move(regions_.back());
  regions_.pop_back();
  return updates;
}

void StoredValues::finish() {
  for (const auto& [index, values] : regions_.front()) {
    initial(index);
    function_.writes.push_back(index);
    function_.body->results.push_back(values.back());
  }
  for (const auto& [index, value] : initial_) {
    function_.reads.push_back(index);
    function_.body->parameters.push_back(value);
  }
}

}  // namespace kiln::frontend
