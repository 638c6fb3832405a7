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
    switch (node.op) {
      case Op::Loop: return addLoop(Loop::of(node));
      case Op::Tile: return join(Tile::of(node));
      case Op::If:
        for (const Region* branch : node.regions) {
          for (size_t i = 0; i < node.results.size(); ++i) join(branch->results[i], node.results[i]);
        }
        return;
      case Op::Reshape:
      case Op::Transpose:
      case Op::Update:
      case Op::Scatter: return join(node.operand(0), node.result());
      case Op::Slice:
      case Op::Pack: return addEdge(node.operand(0), node.result());
      default: return;
    }
  }

  void addLoop(const Loop& loop) {
    join(loop);
    for (const auto& [whole, element] : loop.sequences) join(whole, element);
    if (loop.stepsRun->name.empty()) loop.stepsRun->name = "steps_run";
  }

  template <class Steps>
  void join(const Steps& steps) {
    for (const Carry& carry : steps.carries) {
      for (Value* other : {carry.final, carry.next, carry.initial}) join(carry.current, other);
    }
    for (const auto& [part, whole] : steps.outputs) join(part, whole);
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
