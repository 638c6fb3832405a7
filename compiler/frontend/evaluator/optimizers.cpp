#include "compiler/frontend/evaluator/optimizers.h"

#include <algorithm>

#include "compiler/frontend/evaluator/builtins/gradients.h"
#include "compiler/frontend/evaluator/calls.h"
#include "compiler/frontend/evaluator/dependence.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/stored.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {
namespace {

int toParam(Context& c, const Value& value, std::string_view what) {
  const int index = value.array() ? value.as<Tensor>()->stored : -1;
  if (index >= 0 && c.storedTensor(index).trainable) return index;
  if (index >= 0)
    throw c.b.error("`{}` is a state, and only a param can be trained", c.storedTensor(index).name);
  Diagnostic error = mustBe(c.b, what, "a param", value);
  if (value.as<Namespace*>()) error.note({}, "`params(layer)` lists an instance's params");
  if (value.array())
    error.note({}, "an assignment or an argument is a copy; name the param itself, or pass a list");
  throw error;
}

struct Owners {
  std::set<int> layers;
  std::set<int> params;

  void add(Context& c, const Value& owner) {
    if (owner.items()) {
      for (const Value& item : *owner.items()) add(c, item);
    } else if (const auto* space = owner.as<Namespace*>(); space && (*space)->isInstance()) {
      layers.insert((*space)->index);
    } else if (space) {
      for (const int param : c.program.params())
        if (c.storedTensor(param).name.starts_with((*space)->path + ".")) params.insert(param);
    } else {
      params.insert(toParam(c, owner, "what is not an instance here"));
    }
  }

  bool own(Context& c, int param) const {
    for (int layer = c.storedTensor(param).origin.layer; layer >= 0;
         layer = c.program.module().layers[layer].parent)
      if (layers.contains(layer)) return true;
    return params.contains(param);
  }
};

Optimizer evaluateOptimizer(Context& c, const ast::Expression& expression) {
  const Setting<Span> here = c.at(expression.span);
  const Value value = evaluate(c, expression);
  if (value.as<Optimizer>()) return *value.as<Optimizer>();
  const auto* callable = value.as<Callable>();
  const auto* function = callable ? callable->declaration->as<ast::Function>() : nullptr;
  if (function && function->kind == ast::Function::Kind::Optimizer)
    return {*callable, std::make_shared<const Arguments>()};
  throw mustBe(c.b, "what follows `with`", "an optimizer, such as `adam(lr=1e-3)`", value);
}

/// An optimizer sees a half param and its gradient as f32, so its state and arithmetic are f32 too. In f16,
/// an `eps` and the squares of most gradients would be 0.
void applyOptimizer(Context& c, const Optimizer& optimizer, int param, const Value& gradient) {
  const ir::StoredTensor tensor = c.storedTensor(param);
  const Setting<int> inLayer(c.b.origin.layer, tensor.origin.layer);
  const Setting<int> onDevice(c.b.origin.device, tensor.origin.device);
  const Array fitted = conformLoosely(c.b, gradient, {computedIn(tensor.type.dtype), tensor.type.shape},
                                      fmt::format("the gradient for `{}`", tensor.name));
  Arguments arguments{{"", resolve(c, StoredName{param}), c.b.origin.span}, {"", fitted, c.b.origin.span}};
  arguments.insert(arguments.end(), optimizer.settings->begin(), optimizer.settings->end());
  Frame frame{.callee = optimizer.rule,
              .arguments = &arguments,
              .optimizerPrefix = tensor.name + "." + optimizer.rule.declaration->name.text,
              .optimizedParam = param};
  expand(c, frame);
}

}  // namespace

void run(Context& c, const ast::Optimize& statement) {
  const Values params = itemsOrSelf(evaluate(c, *statement.params));
  const Values gradients = itemsOrSelf(evaluate(c, *statement.gradients));
  const Optimizer optimizer = evaluateOptimizer(c, *statement.optimizer);
  if (params.size() != gradients.size())
    throw c.b.error("there are {} params, but {} gradients", params.size(), gradients.size());
  std::set<int> stepped;
  for (size_t i = 0; i < params.size(); ++i) {
    const int param = toParam(c, params[i], "what an optimizer updates");
    if (!stepped.insert(param).second) throw c.b.error("`{}` is listed twice", c.storedTensor(param).name);
    if (!c.storedTensor(param).frozen) applyOptimizer(c, optimizer, param, gradients[i]);
  }
}

void run(Context& c, const ast::Minimize& statement) {
  const Array loss = toCost(c.b, evaluate(c, *statement.loss), "a loss");
  Values owners;
  for (const ast::ExpressionPtr& owner : statement.over) owners.push_back(evaluate(c, *owner));
  const Optimizer optimizer = evaluateOptimizer(c, *statement.optimizer);

  // A loss that was computed before an update still trains the param, by the gradient at the value that it
  // read.
  Dependencies sources(loss.value(), {.throughStopGradient = false});
  std::vector<int> params;
  Arrays variables;
  ir::ValueSet reads;
  bool readsFrozen = false;
  for (const int param : paramsOf(c, owners)) {
    const ir::Values history = c.stored.history(param);
    const auto read = std::find_if(history.begin(), history.end(),
                                   [&](ir::Value* value) { return sources.contains(value); });
    if (read == history.end() || !isFloat((*read)->dtype())) continue;
    if (c.storedTensor(param).frozen) {
      readsFrozen = true;
      continue;
    }
    params.push_back(param);
    variables.emplace_back(*read);
    reads.insert(*read);
  }
  if (params.empty() && !readsFrozen)
    throw c.b.error("this loss depends on {}, so there is nothing to train",
                    owners.empty() ? "no param" : "none of these params");
  if (!params.empty() && !followsThroughFloats(loss.value(), reads))
    throw c.b.error("this loss depends on its params only through integers or bools, so it has no gradient")
        .note({}, "comparisons, `argmax` and the `QuantizeLinear` of an ONNX model pass no gradient back");

  const Arrays gradients = gradientsOf(c.b, loss, variables);
  for (size_t i = 0; i < params.size(); ++i) applyOptimizer(c, optimizer, params[i], gradients[i]);
}

void run(Context& c, const ast::Stored& state) {
  const ir::Origin origin = c.storedTensor(c.frame->optimizedParam).origin;
  const int index = declareStored(
      c, state, {c.frame->optimizerPrefix + "." + state.name.text, {}, origin.layer, origin.device});
  c.frame->bind(state.name.text, {StoredName{index}, state.name.span});
}

Value roundedIfOptimized(Context& c, int stored, const Value& value) {
  const ir::DType dtype = c.storedTensor(stored).type.dtype;
  const bool isWidened = stored == c.frame->optimizedParam && isHalf(dtype) && value.array() &&
                         value.array()->dtype() == computedIn(dtype);
  return isWidened ? cast(c.b, *value.array(), {dtype}) : value;
}

std::vector<int> paramsOf(Context& c, const Values& owners) {
  if (c.frame->isConstant)
    throw c.b.error("params can be listed only in a function, since their values change");
  Owners wanted;
  for (const Value& owner : owners) wanted.add(c, owner);
  std::vector<int> params = c.program.params();
  if (!owners.empty()) std::erase_if(params, [&](int param) { return !wanted.own(c, param); });
  return params;
}

}  // namespace kiln::frontend
