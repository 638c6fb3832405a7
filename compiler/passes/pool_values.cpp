#include "compiler/passes/pool_values.h"

#include <algorithm>

#include "compiler/analysis/uses.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

const Value* beforeReshapes(const Value* value) {
  while (value->producerIf(Op::Reshape)) value = value->producer->operand(0);
  return value;
}

/// Whether every window has a pixel, and its neighbours along a row lie close enough to share vectors.
bool suitsWindowMax(const Convolution& form) {
  return form.strides.back() <= 2 && std::ranges::count(form.dilation, 1) == std::ssize(form.dilation);
}

}  // namespace

void poolValues(Function& function) {
  bool pools = false;
  forEachNode(*function.body, [&](const Node& node) { pools |= node.op == Op::WindowArgmax; });
  if (!pools) return;
  const analysis::Uses uses(*function.body);
  applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) -> Value* {
    const bool picksPixels =
        node.op == Op::Gather && node.operands.size() == 4 && node.operand(0)->rank() == 3;
    const Node* search = picksPixels ? node.operand(3)->producerIf(Op::WindowArgmax) : nullptr;
    if (!search || !uses.soleUser(search->result()) || !suitsWindowMax(search->get<Convolution>()))
      return nullptr;
    const Value* table = node.operand(0);
    Value* x = search->operand(0);
    const bool readsOwnChannel = beforeReshapes(table) == beforeReshapes(x) &&
                                 sizesAt(table->shape(), {0, 1}) == sizesAt(x->shape(), {0, 1}) &&
                                 holdsPositions(node.operand(1), 0) && holdsPositions(node.operand(2), 1);
    return readsOwnChannel ? builder.add(Op::WindowMax, {x}, search->attribute) : nullptr;
  });
  removeDeadCode(function);
}

}  // namespace kiln::passes
