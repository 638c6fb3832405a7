// The implicit function theorem: where r(x, θ) = 0, the root moves by dx = -(∂r/∂x)⁻¹ (∂r/∂θ) dθ. That is the
// derivative by θ of one step of Newton's method from the root, so such a step serves as the rule.

#include "compiler/frontend/evaluator/builtins/gradients.h"
#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/calls.h"
#include "compiler/frontend/evaluator/dependence.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/rules/cone.h"
#include "compiler/frontend/evaluator/rules/custom_rule.h"
#include "compiler/numpy/linear_algebra.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/shaping.h"

namespace kiln::frontend {
namespace {

ir::Value* flattened(ir::Builder& b, ir::Value* x) { return b.reshape(x, {elementCount(x->shape())}); }

/// Several unknowns as one vector. One stays as it is.
ir::Value* joined(ir::Builder& b, ir::Values parts) {
  if (parts.size() == 1) return parts.front();
  for (ir::Value*& part : parts) part = flattened(b, part);
  return b.add(ir::Op::Concat, parts, ir::Along{0});
}

ir::Values parted(ir::Builder& b, ir::Value* whole, ir::Values like) {
  if (like.size() == 1) return {whole};
  ir::Size start;
  for (ir::Value*& part : like) {
    const ir::Size count = elementCount(part->shape());
    part = b.reshape(b.slice(whole, 0, start, count), part->shape());
    start += count;
  }
  return like;
}

class ImplicitFunction {
 public:
  /// `solver` is None for a dense Jacobian.
  ImplicitFunction(Context& c, Value solver) : c_(c), b_(c.b), solver_(std::move(solver)) {}

  /// The residual has the type of the unknowns, joined.
  ir::Values root(const ir::Values& unknowns, ir::Value* residual) {
    const Cone cone(unknowns, {residual});
    const auto newtonStep = [&](const ir::Values& roots, const ir::Values& inputs) {
      const auto residualAt = [&](ir::Value* x, const ir::Values& given) {
        return Array(cone.evaluate(b_, parted(b_, x, unknowns), given).front());
      };
      const Array x(b_.add(ir::Op::Variable, {roots.front()}));
      const Array linearized = residualAt(x.value(), cone.inputs());
      ir::Value* right = b_.add(ir::Op::Neg, {residualAt(roots.front(), inputs).value()});
      if (solver_.as<ast::None>()) return ir::Values{solveDensely(linearized, x, right)};
      return ir::Values{linearMap(
          c_, right, [&](ir::Value* v) { return solveByProducts(linearized, x, v, false); },
          [&](ir::Value* v) { return solveByProducts(linearized, x, v, true); })};
    };
    ir::Value* root = withRule(c_, {joined(b_, unknowns)}, cone.inputs(), newtonStep).front();
    noteEquation(b_, *root->producer, {unknowns, residual});
    return parted(b_, root, unknowns);
  }

 private:
  ir::Value* solveDensely(const Array& residual, const Array& x, ir::Value* right) {
    if (x.rank() == 0)
      return b_.add(ir::Op::Div, {right, pushForward(b_, residual, x, Array::ofFloat(1, x.kind())).value()});
    const Array matrix = jacobianByColumns(b_, residual, x);
    return b_.reshape(solve(b_, matrix, Array(flattened(b_, right))).value(), x.shape());
  }

  /// The solution is a root too, so higher derivatives call the solver again and never look inside it.
  ir::Value* solveByProducts(const Array& residual, const Array& x, ir::Value* right, bool transposed) {
    const auto product = [=, &b = b_](const Array& given) {
      const Array v = conformLoosely(b, given, x.type(), "the argument of `apply`");
      return transposed ? pullBack(b, residual, v, {x}).front() : pushForward(b, residual, x, v);
    };
    const Span span = b_.origin.span;
    const Callback apply{"apply", std::make_shared<std::function<Array(const Array&)>>(product)};
    const Value found = call(c_, solver_, {{{}, apply, span}, {{}, Array(right), span}});
    const Array solution(
        b_.add(ir::Op::Variable, {b_.emit(conformLoosely(b_, found, x.type(), "what `solve` returns"))}));
    return root({solution.value()}, b_.add(ir::Op::Sub, {product(solution).value(), right})).front();
  }

  Context& c_;
  numpy::Builder& b_;
  Value solver_;
};

ir::Values unknownsOf(Call call) {
  const Setting<Span> here = call.c.at(call.argument("x").span);
  ir::Values unknowns;
  for (const Value& item : itemsOrSelf(call.value("x"))) {
    const Array* x = item.array();
    if (!x || !isFloat(x->dtype()) || !x->value())
      throw mustBe(call.b, "`x` of `implicit`", "a float variable or a list of them", item);
    if (unknowns.emplace_back(x->value())->dtype() != unknowns.front()->dtype())
      throw call.b.error("the unknowns of `implicit` must have one dtype");
  }
  if (unknowns.empty()) throw call.b.error("`implicit` needs an unknown");
  return unknowns;
}

ir::Value* residualOf(Call call, const ir::Values& unknowns) {
  const Setting<Span> here = call.c.at(call.argument("r").span);
  const ir::Type type = joined(call.b, unknowns)->type;
  Arrays parts;
  for (const Value& item : itemsOrSelf(call.value("r"))) {
    const Array& part = toTensor(call.b, item, "a residual");
    if (!isFloat(part.dtype())) throw mustBe(call.b, "a residual", "a float", item);
    parts.push_back(reshape(call.b, cast(call.b, part, {type.dtype}), {elementCount(part.shape())}));
  }
  const Array residual = parts.empty() ? zeros(call.b, {0}, {type.dtype}) : concatenate(call.b, parts, 0);
  if (const ir::Size count = elementCount(type.shape); residual.shape().front() != count)
    throw call.b.error("`implicit` needs as many equations as unknowns: {}",
                       numpy::describeMismatch(residual.shape().front(), count));
  Dependencies sources(residual.value());
  for (const ir::Value* x : unknowns)
    if (!sources.contains(x))
      throw call.b.error("this residual was not computed from `{}`", x->name.empty() ? "x" : x->name)
          .note({},
                "each assignment makes a new variable, so compute the residual after the search has ended");
  return call.b.reshape(residual.value(), type.shape);
}

Value implicit(Call call) {
  const ir::Values unknowns = unknownsOf(call);
  ir::Value* residual = residualOf(call, unknowns);
  const Value& solver = call.value("solve");
  if (!solver.as<ast::None>() && !solver.as<Callable>() && !solver.as<Namespace*>())
    throw mustBe(call.b, "`solve` of `implicit`", "a function `g(apply, b)`", solver);
  const ir::Values roots = ImplicitFunction(call.c, solver).root(unknowns, residual);
  Arrays tensors = tensorsOf(call.value("x"));
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = Array(roots[i], tensors[i].weak());
  return withTensors(call.value("x"), tensors);
}

}  // namespace

std::vector<Builtin> implicitBuiltins() { return {{"implicit(x, r, solve=None)", implicit}}; }

}  // namespace kiln::frontend
