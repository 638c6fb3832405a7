#include "compiler/frontend/evaluator/builtins/gradients.h"

#include <algorithm>

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/dependence.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/optimizers.h"
#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/shaping.h"

namespace kiln::frontend {
namespace {

using ir::Op;

Array toDifferentiable(numpy::Builder& b, const Value& value, std::string_view what) {
  const Array& y = toTensor(b, value, what);
  if (!isFloat(y.dtype())) throw mustBe(b, what, "a float", value);
  return Array(b.emit(y), y.weak());
}

bool allowsDisconnected(Call call) {
  const std::string& policy = call.text("disconnected");
  if (policy != "error" && policy != "zero")
    throw call.b.error("`disconnected` is \"error\" or \"zero\", not \"{}\"", policy);
  return policy == "zero";
}

void checkVariable(const numpy::Builder& b, const Value& value) {
  if (value.items()) {
    for (const Value& item : *value.items()) checkVariable(b, item);
    return;
  }
  const Array* x = value.array();
  if (!x || !isFloat(x->dtype())) {
    Diagnostic error = mustBe(b, "what a derivative is taken by", "a float variable", value);
    if (value.as<Namespace*>()) error.note({}, "`params(layer)` lists an instance's params");
    throw error;
  }
  if (!x->value())
    throw b.error("a derivative is taken by a variable, but this is a constant: assign it to a name first");
}

Diagnostic disconnected(Context& c, const Array& y, const Array& x, Span span) {
  const std::string variable = x.value()->name.empty() ? quote(span) : "`" + x.value()->name + "`";
  Diagnostic error =
      c.b.error("{} was not computed from {}, so the derivative is disconnected",
                y.value()->name.empty() ? "this value" : "`" + y.value()->name + "`", variable);
  if (const ir::Node* made = x.value()->producer) {
    error.note(made->origin.span, "{}",
               x.value()->name.empty()
                   ? "this is a new value; differentiate by a name, and index or reshape the result"
                   : "each assignment makes a new variable, and only later uses of it count");
  }
  return error.note({}, "pass `disconnected=\"zero\"` if zeros are what you want");
}

/// The tensors that the arguments hold, which `y` must have been computed from.
Arrays variablesOf(Call call, const Array& y, const Arguments& arguments) {
  Arrays variables;
  std::vector<Span> spans;
  for (const Argument& argument : arguments) {
    const Setting<Span> here = call.c.at(argument.span);
    checkVariable(call.b, argument.value);
    for (const Array& x : tensorsOf(argument.value)) variables.push_back(x);
    spans.resize(variables.size(), argument.span);
  }
  if (allowsDisconnected(call)) return variables;

  int oldest = y.value()->id;
  // A param gets its value when it is first read, which may be after the carries of the loop that reads it.
  for (const Array& x : variables) oldest = std::min(oldest, x.value()->producer ? x.value()->id : 0);
  Dependencies sources(y.value(), {.oldestId = oldest});
  for (size_t i = 0; i < variables.size(); ++i) {
    const Setting<Span> here = call.c.at(spans[i]);
    if (!sources.contains(variables[i].value())) throw disconnected(call.c, y, variables[i], spans[i]);
  }
  return variables;
}

/// The `v` that goes with a tensor. A weak tensor is held as f64, whichever float `v` is.
Array directionFor(numpy::Builder& b, const Array& tensor, const Value& v) {
  const Array given = toArray(b, v, "`v`");
  return conformLoosely(b, tensor.weak() ? cast(b, given, {tensor.dtype(), given.weak()}) : given,
                        tensor.type(), "`v`");
}

/// Those of halves are f32.
Arrays requestGradients(numpy::Builder& b, const Array& y, const Array& cotangent, const Arrays& variables) {
  if (variables.empty()) return {};
  ir::Values operands{y.value(), b.emit(cotangent)};
  for (const Array& x : variables) operands.push_back(x.value());
  const ir::Node* node = b.addNode(Op::Vjp, std::move(operands));
  Arrays results;
  for (size_t i = 0; i < variables.size(); ++i) results.emplace_back(node->result(i), variables[i].weak());
  return results;
}

/// Stacks `product(e)` for each tensor `e` like `basis` that has a single 1.
Array forEachUnit(numpy::Builder& b, const Array& basis, const std::function<Array(const Array&)>& product) {
  const ir::Size count = elementCount(basis.shape());
  const auto step = [&](const Array& index, const Arrays&, const Arrays&) {
    const Array unit = reshape(b, oneHot(b, index, count, {basis.dtype()}), basis.shape());
    return numpy::Scanned{.outputs = {product(unit)}};
  };
  return scan(b, count, {}, {}, step).outputs.front();
}

Array jacobianOf(numpy::Builder& b, const Array& y, const Array& x, bool byColumns) {
  Array matrix =
      byColumns ? forEachUnit(b, x, [&](const Array& unit) { return pushForward(b, y, x, unit); })
                : forEachUnit(b, y, [&](const Array& unit) { return pullBack(b, y, unit, {x}).front(); });
  if (byColumns) matrix = Array(b.moveAxis(matrix.value(), 0, y.rank()));
  ir::Shape shape = y.shape();
  shape.insert(shape.end(), x.shape().begin(), x.shape().end());
  return cast(b, reshape(b, matrix, shape), x.kind());
}

/// One pass is needed for each column, in forward mode, or for each row. Unless that is settled by a few
/// passes at most, both are built and the call takes the shorter.
Array jacobianOf(numpy::Builder& b, const Array& y, const Array& x) {
  constexpr int64_t kFewPasses = 8;
  const ir::Size rows = elementCount(y.shape()), columns = elementCount(x.shape());
  if (provablyAtMost(columns, rows)) return jacobianOf(b, y, x, true);
  if (provablyAtMost(rows, columns) || provablyAtMost(rows, kFewPasses)) return jacobianOf(b, y, x, false);
  if (provablyAtMost(columns, kFewPasses)) return jacobianOf(b, y, x, true);

  ir::Value* hasFewerColumns = b.add(Op::LessEqual, {b.sizeValue(columns), b.sizeValue(rows)});
  const numpy::Arms arms{b.graph().newRegion(), b.graph().newRegion()};
  for (const int arm : {0, 1}) {
    const numpy::Builder::InRegion inside(b, arms[arm]);
    arms[arm]->results = {b.emit(jacobianOf(b, y, x, arm == 0))};
  }
  return Array(b.branch(hasFewerColumns, arms[0], arms[1])->result(), x.weak());
}

/// Adds whether each of a value's tensors is a frozen param.
void markFrozen(Context& c, const Value& value, std::vector<bool>& marks) {
  if (value.items()) {
    for (const Value& item : *value.items()) markFrozen(c, item, marks);
  } else {
    const int stored = value.as<Tensor>()->stored;
    marks.push_back(stored >= 0 && c.storedTensor(stored).frozen);
  }
}

/// The derivatives by `variables`, which `x` holds, in its structure. A frozen param's is zero, so that a
/// list of params and that of their gradients stay in step.
Value pullBackTo(Call call, const Array& y, const Array& cotangent, const Value& x, const Arrays& variables) {
  std::vector<bool> isFrozen;
  markFrozen(call.c, x, isFrozen);
  Arrays free;
  for (size_t i = 0; i < variables.size(); ++i)
    if (!isFrozen[i]) free.push_back(variables[i]);
  Arrays results = pullBack(call.b, y, cotangent, free);
  for (size_t i = 0; i < variables.size(); ++i)
    if (isFrozen[i])
      results.insert(results.begin() + i, zeros(call.b, variables[i].shape(), variables[i].kind()));
  return withTensors(x, results);
}

Value grad(Call call) {
  const Array cost = toCost(call.b, call.value("cost"), "what `grad` differentiates");
  if (call.rest().empty())
    throw call.b.error("`grad` needs a variable to differentiate by, as in `grad(cost, x)`");
  Values shapes;
  for (const Argument& argument : call.rest()) shapes.push_back(argument.value);
  const Arrays variables = variablesOf(call, cost, call.rest());
  return pullBackTo(call, cost, Array::ofFloat(1, cost.kind()),
                    shapes.size() == 1 ? shapes.front() : makeList(call.b, shapes), variables);
}

Value vjp(Call call) {
  const Array y = toDifferentiable(call.b, call.value("y"), "`y` of `vjp`");
  const Arrays variables = variablesOf(call, y, {call.argument("x")});
  return pullBackTo(call, y, directionFor(call.b, y, call.value("v")), call.value("x"), variables);
}

Value jvp(Call call) {
  const Array y = toDifferentiable(call.b, call.value("y"), "`y` of `jvp`");
  const Arrays variables = variablesOf(call, y, {call.argument("x")}), tangents = tensorsOf(call.value("v"));
  if (call.value("x").array())
    return pushForward(call.b, y, variables.front(),
                       directionFor(call.b, variables.front(), call.value("v")));
  if (variables.empty() || !sameStructure(call.value("x"), call.value("v")))
    throw mustBe(call.b, "`v` of `jvp`", "like `x`, " + describe(call.value("x")), call.value("v"));
  Array total;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Array term = pushForward(call.b, y, variables[i], directionFor(call.b, variables[i], tangents[i]));
    total = i == 0 ? term : add(call.b, total, term);
  }
  return total;
}

Value jacobian(Call call) {
  const Array y = toDifferentiable(call.b, call.value("y"), "`y` of `jacobian`");
  Arrays results = variablesOf(call, y, {call.argument("x")});
  for (Array& x : results) x = jacobianOf(call.b, y, x);
  return withTensors(call.value("x"), results);
}

Value hessian(Call call) {
  const Array cost = toCost(call.b, call.value("cost"), "what `hessian` differentiates");
  toTensor(call.b, call.value("x"), "`x` of `hessian`");
  const Array x = variablesOf(call, cost, {call.argument("x")}).front();
  return jacobianOf(call.b, gradientsOf(call.b, cost, {x}).front(), x, true);
}

Value stopGradient(Call call) {
  if (!call.value("x").items()) return np::stopGradient(call.b, call.array("x"));
  Arrays tensors = tensorsOf(call.value("x"));
  for (Array& tensor : tensors) tensor = np::stopGradient(call.b, tensor);
  return withTensors(call.value("x"), tensors);
}

Value params(Call call) {
  Values owners, found;
  for (const Argument& owner : call.rest()) owners.push_back(owner.value);
  for (const int param : paramsOf(call.c, owners)) found.push_back(resolve(call.c, StoredName{param}));
  return makeList(call.b, std::move(found));
}

}  // namespace

Array toCost(numpy::Builder& b, const Value& value, std::string_view what) {
  if (value.as<Callable>())
    throw mustBe(b, what, "a value", value).note({}, "compute `cost = f(x)` first, and then `grad(cost, x)`");
  if (value.array() && value.array()->rank() > 0)
    throw mustBe(b, what, "a float scalar", value)
        .note({}, "take its `sum` or `mean`; for every derivative, use `jacobian`");
  return toDifferentiable(b, value, what);
}

Arrays pullBack(numpy::Builder& b, const Array& y, const Array& cotangent, const Arrays& variables) {
  Arrays results = requestGradients(b, y, cotangent, variables);
  for (size_t i = 0; i < results.size(); ++i) results[i] = cast(b, results[i], variables[i].kind());
  return results;
}

Array pushForward(numpy::Builder& b, const Array& y, const Array& x, const Array& tangent) {
  return Array(b.add(Op::Jvp, {y.value(), x.value(), b.emit(tangent)}), y.weak());
}

Array jacobianByColumns(numpy::Builder& b, const Array& y, const Array& x) {
  return reshape(b, jacobianOf(b, y, x, true), {elementCount(y.shape()), elementCount(x.shape())});
}

Arrays gradientsOf(numpy::Builder& b, const Array& cost, const Arrays& variables) {
  return requestGradients(b, cost, Array::ofFloat(1, cost.kind()), variables);
}

std::vector<Builtin> gradientBuiltins() {
  return {
      {"grad(cost, *, disconnected=\"error\")", grad},
      {"vjp(y, x, v, disconnected=\"error\")", vjp},
      {"jvp(y, x, v, disconnected=\"error\")", jvp},
      {"jacobian(y, x, disconnected=\"error\")", jacobian},
      {"hessian(cost, x, disconnected=\"error\")", hessian},
      {"stop_gradient(x)", stopGradient},
      {"params(*)", params},
  };
}

}  // namespace kiln::frontend
