#pragma once

#include <vector>

#include "compiler/autodiff/activity.h"

namespace kiln::autodiff {

/// Knows how many derivatives deep each value is. Each order multiplies the code, so the high ones have a
/// limit.
class DerivativeOrders {
 public:
  explicit DerivativeOrders(const ir::Graph& graph) : graph_(graph), orders_(graph.valueCount()) {}

  /// Notes that the graph's new values come from this request. Throws a Diagnostic if they pass the limit.
  void noteExpansion(const ir::Node& request, const Activity& activity);

 private:
  const ir::Graph& graph_;
  std::vector<int> orders_;  // By `Value::id`.
  int64_t highOrderValues_ = 0;
};

}  // namespace kiln::autodiff
