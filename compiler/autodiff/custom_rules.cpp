#include "compiler/autodiff/custom_rules.h"

#include "compiler/autodiff/recompute.h"
#include "compiler/autodiff/reverse_mode.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

Values inlineRule(Builder& builder, const Node& call, const Values& tangents) {
  const Region& rule = *Call::of(call).rule;
  Cloner copies;
  copies.map(rule.parameters, call.results + tangents);
  for (const Node* node : rule.nodes) recompute(builder, copies, *node);
  return copies[rule.results];
}

}  // namespace

Derivatives pushByRule(Builder& builder, const Node& call, const Derivatives& tangents) {
  Values arguments;
  for (size_t i = 0; i < tangents.size(); ++i)
    arguments.push_back(valueOrZeros(builder, tangents[i], call.operand(i)->type));
  Derivatives results;
  for (Value* tangent : inlineRule(builder, call, arguments)) results.push_back({tangent});
  return results;
}

Derivatives pullByRule(Builder& builder, const Node& call, const Derivatives& cotangents) {
  Values zeros;
  for (const Value* argument : call.operands)
    zeros.push_back(builder.add(Op::Variable, {builder.zeros(argument->type)}));
  const Values tangents = inlineRule(builder, call, zeros);

  Derivatives totals(zeros.size());
  for (size_t result = 0; result < tangents.size(); ++result) {
    if (!cotangents[result]) continue;
    const Activity activity(zeros, tangents[result], ProgramOrder());
    const Values terms = reverseDerivative(builder, activity, cotangents[result].value);
    for (size_t i = 0; i < terms.size(); ++i) totals[i] = add(builder, totals[i], {terms[i]});
  }
  return totals;
}

}  // namespace kiln::autodiff
