#include "compiler/autodiff/custom_rules.h"

#include "compiler/autodiff/forward_mode.h"
#include "compiler/autodiff/recompute.h"
#include "compiler/autodiff/reverse_mode.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// This is the region's first run, so it keeps its checks.
Values inlineRegion(Builder& builder, const Region& region, const Values& arguments) {
  Cloner copies;
  copies.map(region.parameters, arguments);
  for (const Node* node : region.nodes) markAsDerivative(*copies.clone(builder, *node));
  return copies[region.results];
}

/// Runs one direction of a linear map.
Derivatives runLinearMap(Builder& builder, const Region& product, const Derivatives& derivatives) {
  Values arguments;
  for (size_t i = 0; i < derivatives.size(); ++i)
    arguments.push_back(asValueOf(builder, derivatives[i], product.parameters[i]->type));
  Derivatives results;
  for (Value* result : inlineRegion(builder, product, arguments)) results.push_back({result});
  return results;
}

/// Inlines the rule, with a new variable for each argument that is wanted. Those are the activity's xs.
Activity inlineRule(Builder& builder, const Node& call, const std::vector<bool>& wanted) {
  const ProgramOrder order = ProgramOrder::beforeNewValues(builder.graph());
  Values arguments = call.operands, variables;
  for (size_t i = 0; i < arguments.size(); ++i)
    if (wanted[i]) variables.push_back(arguments[i] = builder.add(Op::Variable, {arguments[i]}));
  return {variables, inlineRegion(builder, *Call::of(call).rule, call.results + arguments), order};
}

Derivatives pushByRule(Builder& builder, const Node& call, const Derivatives& tangents) {
  if (Call::of(call).transpose) return runLinearMap(builder, *Call::of(call).rule, tangents);
  std::vector<bool> wanted;
  Derivatives seeds;
  for (const Derivative& tangent : tangents) {
    wanted.push_back(tangent.value);
    if (tangent) seeds.push_back(tangent);
  }
  return forwardDerivative(builder, inlineRule(builder, call, wanted), seeds);
}

std::vector<Contribution> pullByRule(Builder& builder, const Node& call, const Derivatives& cotangents,
                                     const std::vector<bool>& wanted) {
  std::vector<Contribution> contributions;
  if (const Region* transpose = Call::of(call).transpose) {
    for (const Derivative& term : runLinearMap(builder, *transpose, cotangents))
      contributions.push_back({term});
    return contributions;
  }
  const Derivatives terms = reverseDerivative(builder, inlineRule(builder, call, wanted), cotangents);
  auto term = terms.begin();
  for (const bool isWanted : wanted) contributions.push_back({isWanted ? *term++ : Derivative{}});
  return contributions;
}

}  // namespace

const Rule kCustomRule = {pushByRule, pullByRule};

}  // namespace kiln::autodiff
