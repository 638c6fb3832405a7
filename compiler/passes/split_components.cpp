#include "compiler/passes/split_components.h"

#include <utility>

#include "compiler/ir/control_flow.h"
#include "compiler/passes/components/choice.h"
#include "compiler/passes/simplify.h"

namespace kiln::passes {

using namespace ir;

namespace {

class Splitter {
 public:
  Splitter(Function& function, const Target& target)
      : graph_(function.graph), axes_(target.thresholds), choice_(chooseSplits(function, axes_, target)) {}

  /// Gives whether anything has changed.
  bool run(Region& body) {
    if (choice_.nodes.empty()) return false;
    append(body, std::exchange(body.nodes, {}));
    return true;
  }

 private:
  void resolve(Values& values) const {
    for (Value*& value : values)
      if (const auto found = joined_.find(value); found != joined_.end()) value = found->second;
  }

  void replace(const Value* original, Value* joined) {
    joined_[original] = joined;
    if (joined->name.empty()) joined->name = original->name;
  }

  void append(Region& region, const std::vector<Node*>& nodes) {
    for (Node* node : nodes) {
      resolve(node->operands);
      Builder builder(graph_, &region, node->origin);
      if (choice_.nodes.contains(node)) {
        replace(node->result(), components_.split(builder, *node));
      } else if (node->op == Op::Loop) {
        appendWithCarries<Loop>(builder, *node);
      } else if (node->op == Op::Tile) {
        appendWithCarries<Tile>(builder, *node);
      } else {
        for (Region* inner : node->regions) append(*inner, std::exchange(inner->nodes, {}));
        region.nodes.push_back(node);
      }
    }
    resolve(region.results);
  }

  /// The carries that are split stay too, until dead code drops them.
  template <class Steps>
  void appendWithCarries(Builder& outer, Node& node) {
    Region& body = *node.regions[0];
    Builder inner(graph_, &body, node.origin);
    const std::vector<Node*> nodes = std::exchange(body.nodes, {});
    std::vector<Carry> parts;
    for (const Carry& carry : carriesOf(node)) {
      if (!choice_.carries.contains(carry.current)) continue;
      Values currents;
      for (Value* initial : components_.of(outer, carry.initial))
        parts.push_back(
            {initial, currents.emplace_back(graph_.newValue(initial->type, carry.current->name))});
      replace(carry.current, components_.join(inner, currents, carry.current->shape()));
    }
    append(body, nodes);

    Steps loop = Steps::of(node);
    const std::vector<Carry> wholes = loop.carries;
    auto part = parts.begin();
    for (const Carry& carry : wholes) {
      if (!choice_.carries.contains(carry.current)) continue;
      for (Value* next : components_.of(inner, carry.next)) part++->next = next;
    }
    loop.carries.insert(loop.carries.end(), parts.begin(), parts.end());
    loop.storeIn(node, graph_);
    outer.region()->nodes.push_back(&node);

    const Values finals = each(loop.carries, &Carry::final);
    auto first = finals.begin() + wholes.size();
    for (const Carry& carry : wholes) {
      if (!choice_.carries.contains(carry.current)) continue;
      const auto begin = std::exchange(first, first + axes_.count(carry.final));
      replace(carry.final, components_.join(outer, {begin, first}, carry.final->shape()));
    }
  }

  Graph& graph_;
  const ShortAxes axes_;
  const SplitChoice choice_;
  Components components_{axes_};
  std::unordered_map<const Value*, Value*> joined_;
};

}  // namespace

void splitComponents(Function& function, const Target& target) {
  if (Splitter(function, target).run(*function.body)) simplify(function);
}

}  // namespace kiln::passes
