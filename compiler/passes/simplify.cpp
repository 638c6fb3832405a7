#include "compiler/passes/simplify.h"

#include "compiler/analysis/value_table.h"
#include "compiler/ir/control_flow.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/simplify/rules.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

class Simplifier {
 public:
  explicit Simplifier(Graph& graph) : graph_(graph) {}

  void run(Region& region) {
    const size_t outerCount = table_.size();
    std::vector<Node*> pending(region.nodes.rbegin(), region.nodes.rend());
    region.nodes.clear();
    while (!pending.empty()) {
      Node& node = *pending.back();
      pending.pop_back();
      resolve(node.operands);
      Region fresh;
      Builder builder(graph_, &fresh, node.origin);
      if (ValueTable::accepts(node) ? replaceValue(builder, node) : replaceControl(builder, node)) {
        pending.insert(pending.end(), fresh.nodes.rbegin(), fresh.nodes.rend());
      } else {
        region.nodes.push_back(&node);
      }
    }
    resolve(region.results);
    table_.shrinkTo(outerCount);
  }

 private:
  void resolve(Values& values) const {
    for (Value*& value : values) {
      for (auto found = replacements_.find(value); found != replacements_.end();
           found = replacements_.find(value)) {
        value = found->second;
      }
    }
  }

  void replace(const Value* original, Value* replacement) {
    replacements_[original] = replacement;
    if (replacement->name.empty()) replacement->name = original->name;
  }

  bool replaceValue(Builder& builder, Node& node) {
    if (Node* twin = table_.find(node)) {
      twin->origin.asWritten |= node.origin.asWritten;
      for (size_t i = 0; i < node.results.size(); ++i) replace(node.results[i], twin->results[i]);
      return true;
    }
    if (Value* simpler = node.results.size() == 1 ? applyRules(builder, node) : nullptr) {
      replace(node.result(), simpler);
      return true;
    }
    table_.add(node);
    return false;
  }

  Value* applyRules(Builder& builder, const Node& node) const {
    if (Value* folded = foldConstants(builder, node)) return folded;
    switch (kindOf(node.op)) {
      case OpKind::Elementwise:
        if (Value* known = foldIndexComparison(builder, node, limits_)) return known;
        if (Value* sunk = sinkViews(builder, node)) return sunk;
        return simplifyArithmetic(builder, node);
      case OpKind::View: return simplifyView(builder, node);
      case OpKind::Structured: return simplifyStructured(builder, node);
      default: return nullptr;
    }
  }

  bool replaceControl(Builder& builder, Node& node) {
    if (node.op == Op::Loop) {
      const Loop loop = Loop::of(node);
      limits_.insert_or_assign(loop.index, loop.capacity);
    }
    for (Region* inner : node.regions) run(*inner);
    return simplifyControl(builder, node,
                           [&](const Value* original, Value* value) { replace(original, value); });
  }

  Graph& graph_;
  ValueTable table_;
  IndexLimits limits_;
  std::unordered_map<const Value*, Value*> replacements_;
};

}  // namespace

void simplify(Function& function) {
  removeDeadCode(function);
  Simplifier(function.graph).run(*function.body);
  removeDeadCode(function);
}

}  // namespace kiln::passes
