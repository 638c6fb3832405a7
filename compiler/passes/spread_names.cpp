#include "compiler/passes/spread_names.h"

#include <deque>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::passes {

using namespace ir;

namespace {

class NamePropagation {
 public:
  explicit NamePropagation(const Function& function) : successors_(function.graph.valueCount()) {
    forEachNode(*function.body, [&](const Node& node) { add(node); });
  }

  void spread() {
    for (; !named_.empty(); named_.pop_front()) {
      for (Value* successor : successors_[named_.front()->id]) {
        if (!successor->name.empty()) continue;
        successor->name = named_.front()->name;
        named_.push_back(successor);
      }
    }
  }

 private:
  void add(const Node& node) {
    for (const auto& [from, to] : flowsOf(node)) join(from, to);
    if (node.op == Op::Loop && node.result()->name.empty()) node.result()->name = "steps_run";
    if (node.op == Op::Slice || node.op == Op::Pack) addEdge(node.operand(0), node.result());
    if (node.op == Op::Reshape || node.op == Op::Transpose || infoOf(node.op).lowering == Lowering::Write)
      join(node.operand(0), node.result());
  }

  void join(Value* a, Value* b) {
    addEdge(a, b);
    addEdge(b, a);
  }

  /// One constant may start many carries that have nothing else in common.
  void addEdge(Value* from, Value* to) {
    if (uniformConstant(from) || uniformConstant(to)) return;
    if (!from->name.empty() && successors_[from->id].empty()) named_.push_back(from);
    successors_[from->id].push_back(to);
  }

  std::vector<Values> successors_;
  std::deque<const Value*> named_;
};

}  // namespace

void spreadNames(Function& function) { NamePropagation(function).spread(); }

}  // namespace kiln::passes
