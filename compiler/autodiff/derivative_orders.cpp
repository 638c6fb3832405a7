#include "compiler/autodiff/derivative_orders.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/support/diagnostic.h"

namespace kiln::autodiff {

// docs/language.md lists these.
constexpr int kMaxUnlimitedOrder = 4;
constexpr int64_t kMaxHighOrderValues = 100'000;

void DerivativeOrders::noteExpansion(const ir::Node& request, const Activity& activity) {
  int order = 1;
  ir::forEachNode({.nodes = activity.nodes()}, [&](const ir::Node& node) {
    for (const ir::Value* result : node.results) {
      if (result->id < std::ssize(orders_) && activity.isActive(result))
        order = std::max(order, orders_[result->id] + 1);
    }
  });
  if (order > kMaxUnlimitedOrder) highOrderValues_ += graph_.valueCount() - std::ssize(orders_);
  orders_.resize(graph_.valueCount(), order);
  if (highOrderValues_ <= kMaxHighOrderValues) return;
  throw Diagnostic(request.origin.span,
                   "derivatives are nested too deeply: this one has order {}, and those above order {} "
                   "have passed the limit of {} values",
                   order, kMaxUnlimitedOrder, kMaxHighOrderValues)
      .note({}, "each order makes the program about three times as long");
}

}  // namespace kiln::autodiff
