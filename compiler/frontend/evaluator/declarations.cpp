#include "compiler/frontend/evaluator/declarations.h"

#include <algorithm>

#include "compiler/frontend/evaluator/arguments.h"
#include "compiler/frontend/evaluator/calls.h"
#include "compiler/frontend/evaluator/dependence.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/imported_layers.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/stored.h"
#include "compiler/support/overloaded.h"

namespace kiln::frontend {
namespace {

Address addressOf(const Namespace& space) { return {space.path, space.position}; }

/// A declaration may use the shapes of params and states, but not what they hold.
void requireConstant(Context& c, const Value& value, std::string_view what) {
  if (c.stored.initialValues().empty()) return;
  for (const Array& tensor : tensorsOf(value)) {
    if (!tensor.value()) continue;
    Dependencies sources(tensor.value());
    for (const auto& [index, initial] : c.stored.initialValues())
      if (sources.contains(initial))
        throw c.b
            .error("{} must be constant, but depends on `{}`, which can change", what,
                   c.storedTensor(index).name)
            .note({}, "compute it in a `fn`; to share a layer's tensors, pass the instance");
  }
}

/// Names the instances in a value that have no name yet, and makes their tensors.
void adopt(Context& c, const Value& value, const Address& address, const Namespace& parent, int device) {
  if (const Values* items = value.items())
    for (size_t i = 0; i < items->size(); ++i)
      adopt(c, (*items)[i], address.below(std::to_string(i), i), parent, device);
  if (!value.as<Namespace*>() || (*value.as<Namespace*>())->isNamed) return;

  Namespace& instance = **value.as<Namespace*>();
  const ast::Declaration& layer = *instance.layer.declaration;
  instance.isNamed = true;
  instance.path = address.path;
  instance.position = address.position;
  instance.device = device;
  instance.index = c.program.addLayer({address.path, layer.name.text, parent.index, std::max(device, 0)});

  Frame frame{
      .home = &instance, .callee = instance.layer, .arguments = &instance.arguments, .isConstant = true};
  runFrame(c, frame, [&] {
    if (isImported(instance)) declareImportedParams(c, instance);
    evaluateMembers(c, instance);
    int place = instance.declarations->inOrder().size();
    for (const ast::Parameter& parameter : layer.as<ast::Layer>()->parameters)
      c.step(parameter.name.span, [&] {
        adopt(c, *instance.values.at(parameter.name.text), address.below(parameter.name.text, place++),
              instance, device);
      });
  });
}

bool holdsOnlyInstances(const Value& value) {
  return value.items() ? std::all_of(value.items()->begin(), value.items()->end(), holdsOnlyInstances)
                       : value.as<Namespace*>() != nullptr;
}

Value evaluateInstance(Context& c, Namespace& space, const std::string& name, const ast::Instance& instance,
                       const Address& address) {
  Value value = evaluate(c, *instance.value);
  if (!holdsOnlyInstances(value))
    throw c.b
        .error("outside a function, `{0} = …` declares an instance of a layer, but this is {1}", name,
               describe(value))
        .note({}, "write `const {0} = …` for a constant, or `param {0}: TYPE = …` for a trainable tensor",
              name);
  adopt(c, value, address, space, evaluateDevice(c, instance.device, space.device));
  return value;
}

Value evaluateDeclaration(Context& c, Namespace& space, int place) {
  const ast::Declaration& declaration = *space.declarations->inOrder()[place];
  const std::string& name = declaration.name.text;
  const Address address = addressOf(space).below(name, place);
  return std::visit(
      Overloaded{
          [&](const ast::Const& constant) -> Value {
            if (const Value* defined = &space == &c.globals ? c.program.define(name) : nullptr)
              return *defined;
            Value value = evaluate(c, *constant.value);
            requireConstant(c, value, "a const");
            return value;
          },
          [&](const ast::Stored& stored) -> Value {
            return StoredName{
                declareStored(c, stored, {address.path, address.position, space.index, space.device})};
          },
          [&](const ast::Instance& instance) { return evaluateInstance(c, space, name, instance, address); },
          [&](const ast::Module&) -> Value { return &c.modules[c.program.moduleOf(declaration)]; },
          [&](const ast::Dim&) -> Value { return DimName{name}; },
          [&](const ast::Device&) -> Value {
            const std::vector<std::string>& devices = c.program.module().devices;
            return Device{
                static_cast<int>(std::find(devices.begin(), devices.end(), name) - devices.begin())};
          },
          [&](const auto&) -> Value { return Callable{&declaration, &space}; },
      },
      declaration.node);
}

/// Declarations belong to the whole function, wherever they are first needed.
Value evaluateAsConstant(Context& c, Namespace& space, Span span, const std::function<Value()>& compute) {
  Frame frame{
      .home = &space, .caller = c.frame, .callDepth = c.frame ? c.frame->callDepth : 0, .isConstant = true};
  const Setting<Frame*> inFrame(c.frame, &frame);
  const numpy::Builder::InRegion inBody(c.b, c.b.functionBody());
  return c.step(span, compute);
}

}  // namespace

void evaluateMembers(Context& c, Namespace& space) {
  for (const ast::Declaration* member : space.declarations->inOrder())
    findMember(c, space, member->name.text);
}

std::optional<Value> findMember(Context& c, Namespace& space, const std::string& name) {
  const int place = space.declarations->find(name);
  const ast::Declaration* declaration = place < 0 ? nullptr : space.declarations->inOrder()[place];
  if (const auto known = space.values.find(name); known != space.values.end()) {
    if (known->second) return known->second;
    throw c.b.error("`{}` is defined in terms of itself, and Kiln has no recursion", name)
        .note(declaration->name.span, "the cycle starts here");
  }
  if (!declaration) return std::nullopt;
  if (declaration->as<ast::Stored>() || declaration->as<ast::Instance>()) requireNamed(c, space);
  std::optional<Value>& value = space.values[declaration->name.text];
  value = evaluateAsConstant(c, space, declaration->name.span,
                             [&] { return evaluateDeclaration(c, space, place); });
  return value;
}

void requireNamed(Context& c, const Namespace& space) {
  if (space.isNamed) return;
  const std::string& layer = space.layer.declaration->name.text;
  throw c.b.error("this instance of `{}` has no name to keep its tensors under", layer)
      .note({}, "declare it at the top level or in a layer, as `name = {}(…)`, and use that name", layer);
}

void considerMembers(const Namespace& space, NearestName& nearest) {
  if (space.closure)
    for (const auto& [name, binding] : space.closure->variables) nearest.consider(name);
  for (const ast::Declaration* member : space.declarations->inOrder()) nearest.consider(member->name.text);
  for (const auto& [name, value] : space.values) nearest.consider(name);
}

Value instantiate(Context& c, const Callable& layer, Arguments arguments) {
  const auto& definition = *layer.declaration->as<ast::Layer>();
  if (!c.frame->isConstant)
    throw c.b.error("an instance cannot be made inside a function, since its tensors last from call to call")
        .note({}, "declare `name = {}(…)` at the top level or in a layer, and call `name(x)` here",
              layer.declaration->name.text);
  Namespace& instance = c.instances.emplace_back(Namespace{.declarations = &c.program.membersOf(definition),
                                                           .outer = layer.home,
                                                           .layer = layer,
                                                           .arguments = std::move(arguments),
                                                           .isNamed = false});
  const std::vector<const Argument*> given =
      matchArguments(c, *layer.declaration, definition.parameters, instance.arguments);
  for (size_t i = 0; i < given.size(); ++i) {
    const ast::Parameter& parameter = definition.parameters[i];
    const std::string what = fmt::format("the argument `{}` of a layer", parameter.name.text);
    instance.values[parameter.name.text] =
        evaluateAsConstant(c, instance, given[i] ? given[i]->span : parameter.name.span, [&] {
          Value value = given[i] ? given[i]->value : evaluate(c, *parameter.defaultValue);
          requireConstant(c, value, what);
          return parameter.type ? conform(c.b, value, evaluateType(c, *parameter.type), what) : value;
        });
  }
  return &instance;
}

int evaluateDevice(Context& c, const ast::ExpressionPtr& device, int otherwise) {
  if (!device) return otherwise;
  const Value value = evaluate(c, *device);
  const Setting<Span> here = c.at(device->span);
  if (!value.as<Device>()) throw mustBe(c.b, "what follows `on`", "a name declared with `device`", value);
  return value.as<Device>()->index;
}

}  // namespace kiln::frontend
