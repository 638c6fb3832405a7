#include "compiler/autodiff/activity.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "compiler/autodiff/rules.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// A broadcast then comes just before its reader, however they were written. So in reverse a large cotangent
/// is summed at once, rather than held while all that the other operands come from is gone through.
Values broadcastsLast(const Values& inputs) {
  Values broadcasts, others;
  for (Value* input : inputs) (input->producerIf(Op::Broadcast) ? broadcasts : others).push_back(input);
  return others + broadcasts;
}

std::vector<Node*> nodesBetween(const Values& xs, const Values& ys, const ProgramOrder& order) {
  const int start = order.firstPlaceOf(xs);
  struct Visit {
    Node* node;
    Values inputs;
    size_t next = 0;
  };
  std::vector<Visit> stack;
  NodeSet seen;
  const auto enter = [&](const Value* value) {
    if (!value->producer || order.isBefore(value, start)) return;
    if (seen.insert(value->producer).second)
      stack.push_back({value->producer, broadcastsLast(inputsOf(*value->producer))});
  };

  std::vector<Node*> nodes;
  ValueSet dependent(xs.begin(), xs.end());
  for (auto y = ys.begin(); y != ys.end() || !stack.empty();) {
    if (stack.empty()) {
      enter(*y++);
      continue;
    }
    Visit& top = stack.back();
    if (top.next < top.inputs.size()) {
      enter(top.inputs[top.next++]);
      continue;
    }
    if (anyIn(top.inputs, dependent)) {
      nodes.push_back(top.node);
      dependent.insert(top.node->results.begin(), top.node->results.end());
    }
    stack.pop_back();
  }
  return nodes;
}

/// Which float values flow into which. A carry is a cycle here, so reachability is the fixpoint of activity.
class FlowGraph {
 public:
  void add(const Node& node) {
    if (!node.regions.empty() && !hasRule(node)) {
      for (const auto& [from, to] : flowsOf(node)) connect(from, to);
      return;
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (!isDifferentiable(node, i)) continue;
      for (const Value* result : node.results) connect(node.operand(i), result);
    }
  }

  ValueSet after(const Values& values) const { return reach(values, forwards_); }
  ValueSet before(const Values& values) const { return reach(values, backwards_); }

 private:
  using Edges = std::unordered_multimap<const Value*, const Value*>;

  void connect(const Value* from, const Value* to) {
    if (!isFloat(from->dtype()) || !isFloat(to->dtype())) return;
    forwards_.emplace(from, to);
    backwards_.emplace(to, from);
  }

  static ValueSet reach(const Values& starts, const Edges& edges) {
    ValueSet reached(starts.begin(), starts.end());
    std::vector<const Value*> pending(starts.begin(), starts.end());
    while (!pending.empty()) {
      const auto [begin, end] = edges.equal_range(pending.back());
      pending.pop_back();
      for (auto edge = begin; edge != end; ++edge) {
        if (reached.insert(edge->second).second) pending.push_back(edge->second);
      }
    }
    return reached;
  }

  Edges forwards_;
  Edges backwards_;
};

}  // namespace

ProgramOrder::ProgramOrder(const Function& function) : places_(function.graph.valueCount()) {
  int place = 0;
  const auto define = [&](const Values& values) {
    for (const Value* value : values) places_[value->id] = place;
  };
  forEachNode(*function.body, [&](const Node& node) {
    ++place;
    define(node.results);
    for (const Region* region : node.regions) define(region->parameters);
  });
}

ProgramOrder ProgramOrder::beforeNewValues(const Graph& graph) {
  ProgramOrder order;
  order.firstNewId_ = graph.valueCount();
  return order;
}

int ProgramOrder::firstPlaceOf(const Values& values) const {
  int first = std::numeric_limits<int>::max();
  for (const Value* value : values)
    first = std::min(first, value->id < places_.size() ? places_[value->id] : 0);
  return first;
}

bool ProgramOrder::isBefore(const Value* value, int place) const {
  return value->id < firstNewId_ || (value->id < places_.size() && places_[value->id] < place);
}

Activity::Activity(Values xs, Values ys, const ProgramOrder& order)
    : xs_(std::move(xs)), ys_(std::move(ys)), nodes_(nodesBetween(xs_, ys_, order)) {
  FlowGraph flow;
  for (const Node* node : nodes_) {
    flow.add(*node);
    for (const Region* region : node->regions)
      forEachNode(*region, [&](const Node& inner) { flow.add(inner); });
  }
  active_ = flow.after(xs_);
  const ValueSet useful = flow.before(ys_);
  std::erase_if(active_, [&](const Value* value) { return !useful.contains(value); });
}

bool Activity::isActive(const Node& node) const { return anyIn(node.results, active_); }

Values Activity::activeCaptures(const Node& node) const {
  Values captures;
  ValueSet seen;
  for (const Region* region : node.regions) {
    for (Value* value : capturesOf(*region)) {
      if (isActive(value) && seen.insert(value).second) captures.push_back(value);
    }
  }
  return captures;
}

}  // namespace kiln::autodiff
