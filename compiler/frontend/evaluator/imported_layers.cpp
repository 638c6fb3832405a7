#include "compiler/frontend/evaluator/imported_layers.h"

#include "compiler/frontend/evaluator/arguments.h"
#include "compiler/frontend/evaluator/declarations.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/random_stream.h"
#include "compiler/onnx/entry.h"
#include "compiler/onnx/names.h"
#include "compiler/onnx/params.h"
#include "compiler/onnx/translation.h"

namespace kiln::frontend {
namespace {

const ast::Layer& definitionOf(const Namespace& instance) {
  return *instance.layer.declaration->as<ast::Layer>();
}

/// Adds the tensor below the instance, unless an earlier function or call has.
int storeBelow(Context& c, const Namespace& instance, ir::StoredTensor tensor, Position position = {}) {
  tensor.name = instance.path + "." + tensor.name;
  tensor.origin = {c.b.origin.span, instance.index, instance.device};
  const std::optional<int> known = c.program.findStored(tensor.name);
  return known ? *known : c.program.addStored(std::move(tensor), std::move(position));
}

/// An axis that the model leaves open takes any size.
Array conformToInput(Context& c, const Argument& argument, const onnx::Input& input,
                     const std::string& name) {
  const Setting<Span> here = c.at(argument.span);
  requireSupported(input, c.b.origin.span);
  const std::string what = fmt::format("the argument `{}`", name);
  ir::Shape shape = toTensor(c.b, argument.value, what).shape();
  if (input.shape && input.shape->size() != shape.size())
    throw mustBe(c.b, what, fmt::format("a tensor of rank {}", input.shape->size()), argument.value);
  for (size_t axis = 0; input.shape && axis < shape.size(); ++axis)
    if (const std::optional<int64_t> size = (*input.shape)[axis].value) shape[axis] = *size;
  return conform(c.b, argument.value, {input.dtype, shape}, what);
}

std::vector<std::optional<Array>> matchInputs(Context& c, const Namespace& instance, const onnx::Graph& graph,
                                              const Arguments& arguments) {
  onnx::UniqueNames unique;
  std::vector<std::string> names;
  for (const onnx::Input& input : graph.inputs) names.push_back(unique.claim(onnx::identifier(input.name)));
  std::vector<ParameterForm> forms;
  for (const std::string& name : names) forms.push_back({name});
  std::vector<std::optional<Array>> inputs;
  for (const Argument* given :
       matchArguments(c, instance.path, instance.layer.declaration->name.span, forms, arguments))
    inputs.emplace_back(conformToInput(c, *given, graph.inputs[inputs.size()], names[inputs.size()]));
  return inputs;
}

}  // namespace

bool isImported(const Namespace& instance) { return definitionOf(instance).file.has_value(); }

void declareImportedParams(Context& c, Namespace& instance) {
  onnx::UniqueNames members;
  Position position = instance.position;
  position.push_back(0);
  for (const onnx::Param& param : paramsOf(c.program.modelOf(definitionOf(instance)))) {
    instance.values[members.claim(onnx::identifier(param.tensor.name))] =
        StoredName{storeBelow(c, instance, param.tensor, position)};
    ++position.back();
  }
}

Value callImported(Context& c, Namespace& instance, const Arguments& arguments) {
  requireNamed(c, instance);
  const onnx::Model& model = c.program.modelOf(definitionOf(instance));
  const std::vector<std::optional<Array>> inputs = matchInputs(c, instance, model.graph, arguments);
  const Setting<int> inLayer(c.b.origin.layer, instance.index);
  const Setting<int> onDevice(c.b.origin.device, instance.device >= 0 ? instance.device : c.b.origin.device);
  const auto read = [&](ir::StoredTensor tensor) {
    return resolve(c, StoredName{storeBelow(c, instance, std::move(tensor))}).array()->value();
  };
  onnx::LayerRecorder layers(model, c.program.module(), instance.index);
  Arrays outputs;
  try {
    outputs = onnx::Translation(c.b, model, {read, [&] { return nextRandomKey(c); }, layers},
                                onnx::SmallDims::Refused)
                  .run(inputs);
  } catch (Diagnostic& error) {
    throw error.note(c.b.origin.span, "in this use of `{}`", instance.path);
  }
  layers.addOutputsTo(c.function);
  if (!outputs.empty()) c.function.layerOutputs.emplace_back(instance.index, outputs.front().type());
  return outputs.size() == 1 ? Value(outputs.front()) : makeList(c.b, {outputs.begin(), outputs.end()});
}

}  // namespace kiln::frontend
