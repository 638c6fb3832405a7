#include "compiler/frontend/evaluator/rules/custom_rule.h"

#include "compiler/frontend/evaluator/rules/rule_depth.h"
#include "compiler/ir/walk.h"

namespace kiln::frontend {
namespace {

/// A region with a parameter like each of `inputs`.
ir::Region* buildRegion(Context& c, const ir::Values& inputs,
                        const std::function<ir::Values(const ir::Values&)>& build) {
  ir::Region* region = c.b.graph().newRegion();
  const Effects effects = runInRegion(c, region, [&] {
    for (const ir::Value* input : inputs) c.b.addParameter(input->type, input->name);
    region->results = build(region->parameters);
  });
  if (!effects.stored.empty())
    throw c.b.error("a derivative cannot update `{}`", c.storedTensor(effects.stored.begin()->first).name);
  return region;
}

ir::Region* yielding(Context& c, const ir::Values& values) {
  ir::Region* region = c.b.graph().newRegion();
  region->results = values;
  return region;
}

}  // namespace

ir::Values withRule(Context& c, const ir::Values& values, const ir::Values& arguments,
                    const BuildRule& rule) {
  const bool isCutOff = c.rules.depth == c.rules.limit;
  const Setting<int> deeper(c.rules.depth, c.rules.depth + 1);
  ir::Call call{.body = yielding(c, values), .arguments = arguments};
  call.rule = buildRegion(c, values + arguments, [&](const ir::Values& parameters) {
    const auto middle = parameters.begin() + values.size();
    const ir::Values results(parameters.begin(), middle);
    if (!isCutOff) return rule(results, {middle, parameters.end()});
    c.rules.hasCutOff = true;
    c.b.check(Array::ofBool(false), kMissingRule, {});
    return results;
  });

  // A derivative of the derivative depends on all that the rule reads.
  const ir::ValueSet known(arguments.begin(), arguments.end());
  for (ir::Value* read : capturesOf(*call.rule)) {
    if (!isFloat(read->dtype()) || known.contains(read) || uniformConstant(read)) continue;
    call.arguments.push_back(read);
    call.rule->parameters.push_back(c.b.graph().newValue(read->type));
  }
  return call.appendTo(c.b)->results;
}

// The body of such a call has a node that reads each value of the equation. Others have no nodes.
void noteEquation(ir::Builder& b, const ir::Node& call, const Equation& equation) {
  ir::Builder body = b.nested();
  for (ir::Value* value : equation.unknowns + ir::Values{equation.residual})
    body.add(ir::Op::Variable, {value});
  ir::Call::of(call).body->nodes = body.region()->nodes;
}

std::optional<Equation> equationOf(const ir::Call& call) {
  if (call.transpose || call.body->nodes.empty()) return std::nullopt;
  ir::Values values;
  for (const ir::Node* node : call.body->nodes) values.push_back(node->operand(0));
  return Equation{{values.begin(), values.end() - 1}, values.back()};
}

ir::Value* linearMap(Context& c, ir::Value* v, const BuildProduct& product, const BuildProduct& transpose) {
  const auto regionOf = [&](const BuildProduct& build) {
    return buildRegion(c, {v},
                       [&](const ir::Values& parameters) { return ir::Values{build(parameters[0])}; });
  };
  const ir::Call call{yielding(c, {c.b.zeros(v->type)}), regionOf(product), regionOf(transpose), {v}};
  return call.appendTo(c.b)->result();
}

}  // namespace kiln::frontend
