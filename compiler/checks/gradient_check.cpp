#include "compiler/checks/gradient_check.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/checks/gradient_probe.h"
#include "compiler/checks/widen.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::checks {

using namespace ir;

namespace {

/// Carries the table through loops and branches to each derivative.
class GradientChecker {
 public:
  explicit GradientChecker(Function& function) : graph_(function.graph) {
    addProbes(*function.body, autodiff::ProgramOrder(function));
  }

  /// Gives the table as the region leaves it.
  Value* instrument(Region& region, Value* table) {
    for (Node* node : std::exchange(region.nodes, {})) {
      region.nodes.push_back(node);
      if (const auto probe = probes_.find(node); probe != probes_.end()) {
        Builder builder(graph_, &region, node->origin);
        table = probe->second.emit(builder, table);
      } else if (holdsProbe(*node)) {
        table = node->op == Op::Loop ? throughLoop(*node, table) : throughBranches(*node, table);
      }
    }
    return table;
  }

  std::vector<CheckedGradient> rows;

 private:
  /// Derivatives inside a rule or inside the library are checked through those that they serve.
  void addProbes(const Region& region, const autodiff::ProgramOrder& order) {
    for (const Node* node : region.nodes) {
      for (const Region* inner : hasRule(*node) ? armsOf(*node) : node->regions) addProbes(*inner, order);
      if (kindOf(node->op) != OpKind::Request || node->origin.inLibrary) continue;
      const GradientProbe& probe = probes_.try_emplace(node, *node, order, rows.size()).first->second;
      for (const Value* x : probe.variables())
        rows.push_back({x->name.empty() ? "(unnamed)" : x->name, node->origin.span.place()});
    }
  }

  bool holdsProbe(const Node& node) const {
    bool found = false;
    for (const Region* region : node.regions)
      forEachNode(*region, [&](const Node& inner) { found |= probes_.contains(&inner); });
    return found;
  }

  Value* throughLoop(Node& node, Value* table) {
    Loop loop = Loop::of(node);
    Value* current = graph_.newValue(table->type);
    loop.carries.push_back({table, current, instrument(*loop.body, current)});
    loop.storeIn(node, graph_);
    return loop.carries.back().final;
  }

  Value* throughBranches(Node& node, Value* table) {
    for (Region* branch : node.regions) branch->results.push_back(instrument(*branch, table));
    node.results.emplace_back(graph_.newValue(table->type))->producer = &node;
    return node.results.back();
  }

  Graph& graph_;
  std::unordered_map<const Node*, GradientProbe> probes_;
};

}  // namespace

std::vector<CheckedGradient> checkGradients(Function& function) {
  widenFloats(function);
  GradientChecker checker(function);
  Region& body = *function.body;
  Builder start(function.graph, function.graph.newRegion(), {function.span});
  Value* empty = start.zeros({DType::F64, {std::ssize(checker.rows), int64_t{Column::Count}}});
  body.nodes.insert(body.nodes.begin(), start.region()->nodes.begin(), start.region()->nodes.end());

  body.results = {checker.instrument(body, empty)};
  function.results = {{"comparisons", empty->type, std::nullopt, function.span}};
  function.writes.clear();
  return std::move(checker.rows);
}

}  // namespace kiln::checks
