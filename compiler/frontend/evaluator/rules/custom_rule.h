#pragma once

#include "compiler/frontend/evaluator/context.h"
#include "compiler/ir/control_flow.h"

/// Gives values a derivative other than their own. See `ir::Call`.
namespace kiln::frontend {

using BuildRule = std::function<ir::Values(const ir::Values& results, const ir::Values& arguments)>;
using BuildProduct = std::function<ir::Value*(ir::Value*)>;

/// The `values`, with the derivative that the rule has by its `arguments`, and no other.
ir::Values withRule(Context& c, const ir::Values& values, const ir::Values& arguments, const BuildRule& rule);

/// What a root solves. The residual is computed from the unknowns, after the search for them.
struct Equation {
  ir::Values unknowns;
  ir::Value* residual;
};

/// Notes its equation in the call that gives a root, where it lasts until calls are inlined.
void noteEquation(ir::Builder& b, const ir::Node& call, const Equation& equation);
std::optional<Equation> equationOf(const ir::Call& call);

/// For use in a rule: a linear map of `v` to a tensor of its type, whose code is run and never
/// differentiated.
ir::Value* linearMap(Context& c, ir::Value* v, const BuildProduct& product, const BuildProduct& transpose);

}  // namespace kiln::frontend
