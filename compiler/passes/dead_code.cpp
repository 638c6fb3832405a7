#include "compiler/passes/dead_code.h"

#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/control_flow.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// A count of steps matters only if the steps do, and a recomputed requirement repeats one that stays.
bool keepsItsRegionAlive(const Node& effect) {
  return effect.op == Op::Check || (effect.op == Op::Require && !effect.origin.derivative);
}

class Liveness {
 public:
  explicit Liveness(const Function& function) : values_(function.graph.valueCount()) {
    survey(*function.body, nullptr);
    pending_.insert(pending_.end(), function.body->results.begin(), function.body->results.end());
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      if (values_[value->id]) continue;
      values_[value->id] = true;
      if (value->producer) keep(*value->producer);
      const auto [begin, end] = sources_.equal_range(value);
      for (auto source = begin; source != end; ++source) pending_.push_back(source->second);
    }
  }

  bool isLive(const Value* value) const { return values_[value->id]; }
  bool isLive(const Node& node) const { return kindOf(node.op) == OpKind::Effect || nodes_.contains(&node); }

 private:
  /// Notes what each value and region needs, and gives whether the region must run for its effects.
  bool survey(const Region& region, const Node* owner) {
    bool mustRun = false;
    for (const Node* node : region.nodes) {
      if (kindOf(node->op) == OpKind::Effect) {
        mustRun |= keepsItsRegionAlive(*node);
        Values& needs = owner ? controls_[owner] : pending_;
        needs.insert(needs.end(), node->operands.begin(), node->operands.end());
      }
      if (node->regions.empty()) continue;
      link(*node);
      bool hasEffect = false;
      for (const Region* inner : node->regions) hasEffect |= survey(*inner, node);
      if (hasEffect) keep(*node);
      mustRun |= hasEffect;
    }
    return mustRun;
  }

  void link(const Node& node) {
    const Values controls = controlsOf(node);
    controls_[&node].insert(controls_[&node].end(), controls.begin(), controls.end());
    for (const auto& [from, to] : flowsOf(node)) sources_.emplace(to, from);
  }

  void keep(const Node& node) {
    if (!nodes_.insert(&node).second) return;
    const Values& needs = node.regions.empty() ? node.operands : controls_[&node];
    pending_.insert(pending_.end(), needs.begin(), needs.end());
  }

  std::vector<bool> values_;
  std::unordered_set<const Node*> nodes_;
  std::unordered_multimap<const Value*, Value*> sources_;  // Across the edges of regions.
  std::unordered_map<const Node*, Values> controls_;       // What a node with regions needs to run at all.
  Values pending_;
};

/// Keeps the items whose counterpart in `keys` is live.
template <class T>
void keepLive(std::vector<T>& items, const Values& keys, const Liveness& liveness) {
  std::vector<T> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (liveness.isLive(keys[i])) kept.push_back(items[i]);
  }
  items = std::move(kept);
}

template <class View>
void trimAndStore(View& view, Node& node, Graph& graph, const Liveness& liveness) {
  std::erase_if(view.carries, [&](const Carry& carry) { return !liveness.isLive(carry.current); });
  std::erase_if(view.outputs, [&](const Output& output) { return !liveness.isLive(output.whole); });
  view.storeIn(node, graph);
}

void trim(Node& node, Graph& graph, const Liveness& liveness) {
  if (node.op == Op::If || node.op == Op::Call) {
    for (Region* arm : armsOf(node)) keepLive(arm->results, node.results, liveness);
    keepLive(node.results, node.results, liveness);
  } else if (node.op == Op::Loop) {
    Loop loop = Loop::of(node);
    std::erase_if(loop.sequences,
                  [&](const Sequence& sequence) { return !liveness.isLive(sequence.element); });
    trimAndStore(loop, node, graph, liveness);
  } else if (node.op == Op::Tile) {
    Tile tile = Tile::of(node);
    keepLive(tile.form.outputAxes, each(tile.outputs, &Output::whole), liveness);
    trimAndStore(tile, node, graph, liveness);
  }
}

void sweep(Region& region, Graph& graph, const Liveness& liveness) {
  std::erase_if(region.nodes, [&](const Node* node) { return !liveness.isLive(*node); });
  for (Node* node : region.nodes) {
    trim(*node, graph, liveness);
    for (Region* inner : node->regions) sweep(*inner, graph, liveness);
  }
}

}  // namespace

void removeDeadCode(Function& function) { sweep(*function.body, function.graph, Liveness(function)); }

}  // namespace kiln::passes
