#include "compiler/passes/stabilize.h"

#include "compiler/passes/rules.h"
#include "compiler/passes/stabilize/forms.h"
#include "compiler/passes/stabilize/means.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

ValueSet variablesDifferentiatedBy(const Region& body) {
  ValueSet variables;
  forEachNode(body, [&](const Node& node) {
    for (const Value* variable : variablesOf(node)) variables.insert(variable);
  });
  return variables;
}

Stable stableForm(const Site& site, const Node& node, const ValueSet& barriers) {
  if (kindOf(node.op) != OpKind::Elementwise || !isFloat(node.result()->dtype())) return std::nullopt;
  const Formula formula(node.result(), barriers);
  switch (node.op) {
    case Op::Add:
    case Op::Sub: return stableSum(site, formula);
    case Op::Mul:
    case Op::Div:
    case Op::Pow: return stableProduct(site, formula);
    case Op::Sqrt: return stableRoot(site, formula.operand(0));
    case Op::Log: return stableLog(site, formula.operand(0));
    case Op::Log1p: return stableLog1p(site, formula.operand(0));
    case Op::Log2:
    case Op::Log10: return stableLogToBase(site, formula);
    default: return std::nullopt;
  }
}

}  // namespace

void stabilize(Function& function) {
  ValueSet barriers = variablesDifferentiatedBy(*function.body);
  ParentRegions parents(*function.body);
  applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) -> Value* {
    if (node.op == Op::Variable) return barriers.contains(node.result()) ? nullptr : node.operand(0);
    // A barrier's own formula may change, so long as it stays a variable of its own.
    const bool isBarrier = barriers.erase(node.result()) > 0;
    Stable stable = stableForm({builder, parents}, node, barriers);
    if (stable && isBarrier) stable = apply(Op::Variable, {*stable});
    if (isBarrier) barriers.insert(stable ? stable->value() : node.result());
    parents.adopt(builder);
    return stable ? stable->value() : nullptr;
  });
  refineMeans(function.graph, *function.body, barriers);
}

}  // namespace kiln::passes
