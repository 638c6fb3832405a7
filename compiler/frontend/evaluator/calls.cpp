#include "compiler/frontend/evaluator/calls.h"

#include <algorithm>

#include "compiler/frontend/evaluator/arguments.h"
#include "compiler/frontend/evaluator/builtin.h"
#include "compiler/frontend/evaluator/declarations.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/imported_layers.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/rules/derivative_block.h"
#include "compiler/frontend/evaluator/statements.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {
namespace {

/// An error deep in calls lists the outermost ones only.
constexpr int kMaxCallsCited = 16;

void appendCode(const Value& value, Values& code) {
  if (value.as<Callable>() || value.as<Callback>() || value.as<Namespace*>()) code.push_back(value);
  if (value.items())
    for (const Value& item : *value.items()) appendCode(item, code);
}

/// The functions and instances among a frame's arguments.
Values codeOf(const Frame& frame) {
  Values code;
  if (frame.arguments)
    for (const Argument& argument : *frame.arguments) appendCode(argument.value, code);
  return code;
}

/// `twice(f, x)` may be reached again through `f`. That ends, so long as it is handed other code each time.
/// So does the expansion of derivative rules.
void refuseRecursion(Context& c, const Frame& frame) {
  for (const Frame* outer = frame.caller; outer && !outer->inDerivative; outer = outer->caller) {
    if (outer->callee != frame.callee) continue;
    const Values own = codeOf(frame), earlier = codeOf(*outer);
    const ast::Name& name = frame.callee.declaration->name;
    if (std::equal(own.begin(), own.end(), earlier.begin(), earlier.end(), sameStructure))
      throw c.b.error("`{}` uses itself, and Kiln has no recursion", name.text)
          .note(name.span, "to repeat work, write a `for` loop");
  }
}

std::string nameOfCallee(const Frame& frame) {
  const std::string& name = frame.callee.declaration->name.text;
  return frame.callee.home->path.empty() ? name : frame.callee.home->path + "." + name;
}

/// Binds the dims that stand alone in an argument's type, unless this call has already.
void bindDims(Context& c, const ast::Parameter& parameter, const Value& value,
              std::set<std::string_view>& bound) {
  const std::string what = fmt::format("the argument `{}`", parameter.name.text);
  const ir::Shape& shape = toTensor(c.b, value, what).shape();
  size_t axis = 0;
  for (const ast::ExpressionPtr& size : parameter.type->sizes) {
    if (const std::optional<std::string_view> dim = dimNamedBy(c, *size)) {
      if (axis >= shape.size()) throw mustBe(c.b, what, quote(parameter.type->span), value);
      if (bound.insert(*dim).second) c.frame->dims[*dim] = shape[axis];
      ++axis;
    } else {
      const bool maySplice = size->as<ast::Name>() || size->as<ast::Attribute>();
      axis += maySplice ? itemsOrSelf(evaluate(c, *size)).size() : 1;
    }
  }
}

void bindParameters(Context& c, const ast::Function& function, const std::vector<const Argument*>& given) {
  const auto forEachParameter = [&](const auto& visit) {
    for (size_t i = 0; i < given.size(); ++i) {
      const Setting<Span> here = c.at(given[i] ? given[i]->span : c.b.origin.span);
      visit(function.parameters[i], given[i] ? &given[i]->value : nullptr);
    }
  };
  std::set<std::string_view> bound;
  forEachParameter([&](const ast::Parameter& parameter, const Value* value) {
    const std::string& name = parameter.name.text;
    if (parameter.isDim || value)
      c.frame->bind(name, {parameter.isDim ? DimName{name} : *value, parameter.name.span});
    if (!parameter.isDim || !value) return;
    c.frame->dims[name] = toSize(c.b, *value, fmt::format("the dim `{}`", name));
    c.b.requireShape({c.frame->dims[name]});
    bound.insert(name);
  });
  forEachParameter([&](const ast::Parameter& parameter, const Value* value) {
    if (parameter.type && value) bindDims(c, parameter, *value, bound);
  });
  forEachParameter([&](const ast::Parameter& parameter, const Value* argument) {
    const std::string& name = parameter.name.text;
    if (parameter.isDim && !bound.contains(name))
      throw c.b.error("this call lacks the argument `dim {}`", name);
    if (parameter.isDim) return;
    Value value = argument ? *argument : evaluate(c, *parameter.defaultValue);
    if (parameter.type)
      value = conform(c.b, value, evaluateType(c, *parameter.type), fmt::format("the argument `{}`", name));
    c.frame->bind(name, {asVariable(c, value, name), parameter.name.span});
  });
}

Value checkResults(Context& c, const ast::Declaration& declaration, const Value& returned) {
  const auto& function = *declaration.as<ast::Function>();
  const size_t count = function.results.size();
  if (count == 0 && function.kind == ast::Function::Kind::Helper) return returned;

  Values values = returned.as<Nothing>() ? Values{} : itemsOrSelf(returned);
  if (values.size() != count) {
    Diagnostic error = c.b.error("`{}` declares {} result{}, but returns {}", declaration.name.text, count,
                                 count == 1 ? "" : "s", values.size());
    if (count == 0 && function.kind == ast::Function::Kind::Export)
      error.note(declaration.name.span, "name the results after the arguments, as in `-> (y)`");
    throw error;
  }
  for (size_t i = 0; i < count; ++i) {
    const ast::Function::Result& result = function.results[i];
    const std::string what = fmt::format("the result `{}`", result.name.text);
    const ir::Type type = result.type ? evaluateType(c, *result.type) : toTensor(c.b, values[i], what).type();
    try {
      if (result.type) values[i] = conform(c.b, values[i], type, what);
    } catch (Diagnostic& error) {
      throw error.note(result.name.span, "it is declared here");
    }
  }
  return count == 0 ? Value() : count == 1 ? values.front() : makeList(c.b, std::move(values));
}

Value callInstance(Context& c, Namespace& instance, Arguments arguments) {
  if (!instance.isInstance())
    throw c.b.error("a module cannot be called: name one of its functions, as in `{}.f(x)`", instance.path);
  if (isImported(instance)) return callImported(c, instance, arguments);
  const std::optional<Value> forward = findMember(c, instance, "forward");
  if (forward && forward->as<Callable>()) return call(c, *forward, std::move(arguments));
  const ast::Name& layer = instance.layer.declaration->name;
  throw c.b.error("this instance cannot be called, since the layer `{}` has no `fn forward`", layer.text)
      .note(layer.span, "the layer is declared here");
}

Value callDType(Context& c, ir::DType dtype, const Arguments& arguments) {
  const Value& x = matchArguments(c, nameOf(dtype), {}, {{"x"}}, arguments).front()->value;
  return cast(c.b, toArray(c.b, x, "what is cast"), {dtype});
}

Value callBack(Context& c, const Callback& callback, const Arguments& arguments) {
  const Value& v = matchArguments(c, callback.name, {}, {{"v"}}, arguments).front()->value;
  return (*callback.run)(toArray(c.b, v, fmt::format("the argument of `{}`", callback.name)));
}

}  // namespace

Value call(Context& c, const Value& callee, Arguments arguments) {
  if (const auto* builtin = callee.as<const Builtin*>())
    return callBuiltin(c, **builtin, std::move(arguments));
  if (const auto* dtype = callee.as<ir::DType>()) return callDType(c, *dtype, arguments);
  if (const auto* callback = callee.as<Callback>()) return callBack(c, *callback, arguments);
  if (const auto* instance = callee.as<Namespace*>())
    return callInstance(c, **instance, std::move(arguments));
  const auto* callable = callee.as<Callable>();
  if (!callable) throw c.b.error("{} cannot be called", describe(callee));
  const auto* function = callable->declaration->as<ast::Function>();
  if (!function) return instantiate(c, *callable, std::move(arguments));
  if (function->kind == ast::Function::Kind::Optimizer)
    return Optimizer{*callable, std::make_shared<const Arguments>(std::move(arguments))};
  Frame frame{.callee = *callable, .arguments = &arguments, .optimizedParam = c.frame->optimizedParam};
  return expand(c, frame);
}

Value expand(Context& c, Frame& frame) {
  const ast::Declaration& declaration = *frame.callee.declaration;
  const auto& function = *declaration.as<ast::Function>();
  const std::vector<const Argument*> given =
      matchArguments(c, declaration, function.parameters, *frame.arguments);
  const Namespace& home = *frame.callee.home;
  frame.home = frame.callee.home;
  frame.isConstant = c.frame->isConstant;
  frame.dims = c.frame->dims;
  if (home.closure)
    for (const auto& [dim, size] : home.closure->dims) frame.dims[dim] = size;
  const Setting<int> inLayer(c.b.origin.layer, home.index >= 0 ? home.index : c.b.origin.layer);
  const Setting<bool> inLibrary(c.b.origin.inLibrary, isEmbedded(declaration.name.span));
  const Setting<int> onDevice(c.b.origin.device, home.device >= 0 ? home.device : c.b.origin.device);

  Value result;
  runFrame(c, frame, [&] {
    bindParameters(c, function, given);
    if (!frame.optimizerPrefix.empty())
      frame.bind(function.parameters.front().name.text,
                 {StoredName{frame.optimizedParam}, declaration.name.span});
    result = function.derivative ? runWithDerivative(c, declaration) : runBody(c, declaration);
  });
  if (home.isInstance() && home.index >= 0 && declaration.name.text == "forward")
    if (const Arrays outputs = tensorsOf(result); !outputs.empty())
      c.function.layerOutputs.emplace_back(home.index, outputs.front().type());
  return result;
}

void runFrame(Context& c, Frame& frame, const std::function<void()>& body) {
  frame.caller = c.frame;
  frame.callDepth = c.frame->callDepth + 1;
  refuseRecursion(c, frame);
  const Span site = c.b.origin.span;
  const Setting<Frame*> inFrame(c.frame, &frame);
  try {
    body();
  } catch (Diagnostic& error) {
    const Span declaredAt = frame.callee.declaration->name.span;
    const Frame& caller = *frame.caller;
    if (!isEmbedded(declaredAt)) {
      if (frame.callDepth <= kMaxCallsCited) error.note(site, "in this use of `{}`", nameOfCallee(frame));
    } else if (!caller.callee.declaration || !isEmbedded(caller.callee.declaration->name.span)) {
      error.note(c.embeddedSpan, "inside `{}`", nameOfCallee(frame));
    }
    throw;
  }
}

Value runBody(Context& c, const ast::Declaration& function) {
  execute(c, function.as<ast::Function>()->body);
  const Binding* returned = c.frame->find(kReturned);
  const Setting<Span> here = c.at(returned ? returned->span : function.name.span);
  return checkResults(c, function, returned ? usableValue(c, *returned) : Value());
}

}  // namespace kiln::frontend
