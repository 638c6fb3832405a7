#include "compiler/onnx/translation.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/numpy/limits.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/random.h"
#include "compiler/onnx/codes.h"
#include "compiler/onnx/names.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/params.h"
#include "compiler/support/mapped_file.h"
#include "compiler/support/setting.h"

namespace kiln::onnx {
namespace {

/// Clang takes seconds for each megabyte of numbers in its source.
constexpr int64_t kMaxPrintedElements = 1024;
constexpr int64_t kMaxNodesRun = 500'000;

/// Ends the whole translation, whatever is being attempted.
struct PastLimit {
  Diagnostic diagnostic;
};

/// They spare the checks of indices that come from a table.
std::optional<numpy::Bounds> boundsOfElements(const ir::Literal& contents) {
  if (!isInteger(contents.dtype()) || contents.size() == 0) return std::nullopt;
  int64_t low = INT64_MAX, high = INT64_MIN;
  for (int64_t i = 0, count = contents.size(); i < count; ++i) {
    low = std::min(low, contents.integerAt(i));
    high = std::max(high, contents.integerAt(i));
  }
  return low >= INT32_MIN && high <= INT32_MAX ? std::optional(numpy::Bounds{low, high}) : std::nullopt;
}

/// Saved weights hold this name, so the hash, FNV-1a, and what it reads must never change.
std::string nameFromContents(const ir::Literal& contents) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto mix = [&](uint8_t byte) { hash = (hash ^ byte) * 0x100000001b3; };
  for (const char letter : contents.type().str()) mix(letter);
  for (const auto byte : contents.bytes()) mix(static_cast<uint8_t>(byte));
  if (contents.isMapped())
    dropPages({reinterpret_cast<const char*>(contents.bytes().data()), contents.bytes().size()});
  return fmt::format("constant.{:016x}", hash);
}

/// What can be said of a node that lacks some inputs, because the nodes that make them are faulty.
void findOwnFaults(Call& call, const Operator& known) {
  for (const std::string_view name : {"to", "dtype"})
    if (call.has(name)) call.toDType(call.integer(name));
  for (const int place : known.staticInputs)
    if (call.has(place) && !call.b.constantOf(call[place])) call.sizesAt(place);
}

}  // namespace

Translation::Translation(numpy::Builder& b, const Model& model, Host host, SmallDims smallDims)
    : b_(b),
      model_(model),
      host_(std::move(host)),
      smallDims_(smallDims),
      broadcaster_(b, smallDims == SmallDims::Exact),
      halves_(b) {
  for (Param& param : paramsOf(model)) params_.emplace(param.initializer, std::move(param.tensor));
}

Arrays Translation::run(const std::vector<std::optional<Array>>& inputs) {
  const Setting<bool> checkedAtCalls(b_.equatesSizes, true);
  Bindings given;
  for (const std::optional<Array>& input : inputs)
    given.push_back(input ? Binding(finished(*input, input->dtype())) : &model_.graph.inputs[given.size()]);
  Arrays outputs;
  try {
    Operands results;
    for (const Binding& output : runGraph(model_.graph, {nullptr, &model_.opsets, nullptr, 0}, given))
      results.push_back(valueOf(output));
    outputs = requireTensors(b_, results, "the outputs of a model");
  } catch (const PastLimit& limit) {
    throw limit.diagnostic;
  } catch (const Diagnostic& fault) {
    report(fault);
  } catch (const Abandoned&) {
    if (faults_.size() == 0) throw InternalError("a translation was abandoned without a fault");
  }
  if (faults_.size() == 0) return outputs;
  throw Diagnostic({}, "Kiln cannot compile {}:\n{}", model_.listing->name(), faults_.str());
}

void Translation::report(const Diagnostic& fault, const std::vector<std::string>& tensors) {
  faults_.add(fault, scope_ ? b_.origin.span : Span(), tensors);
}

Array Translation::constant(const ir::Literal& contents) {
  if (contents.size() <= kMaxPrintedElements)
    return Array(b_.constant(contents)).withBounds(boundsOfElements(contents));
  // Products leave out the work for zero points that they can see to be zero.
  if (contents.dtype() == DType::I8 && isAllZeros(contents)) return Array(b_.zeros(contents.type()));
  // No bounds are given, since a state can be overwritten.
  return Array(
      host_.read({nameFromContents(contents), contents.type(), false, {.pattern = contents}, b_.origin}));
}

Array Translation::nextRandomKey() {
  Array key = host_.nextRandomKey();
  for (const Array& step : steps_) key = deriveKey(b_, key, step);
  return key;
}

Operands Translation::runSubgraph(const Graph& graph, const Operands& inputs) {
  if (inputs.size() != graph.inputs.size())
    throw b_.error("its graph takes {} inputs, but is given {}", graph.inputs.size(), inputs.size());
  Bindings given;
  for (const Operand& input : inputs) given.emplace_back(finished(input, DType::F64));
  Operands outputs;
  for (const Binding& output :
       runGraph(graph, {scope_, scope_->opsets, scope_->arguments, scope_->depth + 1}, given))
    outputs.push_back(valueOf(output));
  return outputs;
}

bool Translation::attempt(const std::function<void()>& build) {
  const size_t known = faults_.size();
  bool isBuilt = true;
  try {
    build();
  } catch (const Diagnostic&) {
    isBuilt = false;
  } catch (const Abandoned&) {
    isBuilt = false;
  }
  if (!isBuilt) faults_.keepFirst(known);
  return isBuilt;
}

Translation::Bindings Translation::runGraph(const Graph& graph, Scope scope, const Bindings& inputs) {
  if (scope.depth > numpy::kMaxRegionDepth)
    throw PastLimit{b_.error("graphs and functions are nested too deeply: the limit is {} levels",
                             numpy::kMaxRegionDepth)};
  const Setting<Scope*> inside(scope_, &scope);
  for (const Initializer& initializer : graph.initializers) scope.names[initializer.name] = &initializer;
  for (size_t i = 0; i < graph.inputs.size(); ++i)
    scope.names[graph.inputs[i].name] = i < inputs.size() ? inputs[i] : Absent();
  for (const Node& node : graph.nodes) {
    const Setting<Span> here(b_.origin.span, model_.spanOf(node));
    if (++nodesRun_ > kMaxNodesRun || b_.graph().valueCount() > numpy::kMaxExpansionSteps)
      throw PastLimit{
          b_.error("the model is too large once functions and loops are expanded: the limit is {} nodes",
                   kMaxNodesRun)};
    const Setting<int> inLayer(b_.origin.layer, host_.layers.enter(node, b_.origin.layer));
    Bindings results = runNode(node);
    if (const Operand* first = results.empty() ? nullptr : std::get_if<Operand>(&results.front()))
      if (const Array* result = std::get_if<Array>(first)) host_.layers.noteResult(node, result->type());
    results.resize(node.outputs.size());
    for (size_t i = 0; i < results.size(); ++i)
      if (!node.outputs[i].empty() && !scope.names.emplace(node.outputs[i], results[i]).second)
        report(b_.error("`{}` is made twice", printable(node.outputs[i])));
  }
  Bindings outputs;
  for (const std::string& name : graph.outputs) outputs.push_back(lookUp(name));
  return outputs;
}

/// Gives nothing if the node or one that it depends on is faulty.
Translation::Bindings Translation::runNode(const Node& node) {
  try {
    reportUnknownOperators(node);
    Bindings inputs;
    for (const std::string& name : node.inputs) inputs.push_back(lookUp(name));
    const auto function = model_.functions.find(node.op);
    Bindings results = function == model_.functions.end() ? runOperator(node, inputs)
                                                          : runFunction(node, function->second, inputs);
    for (size_t i = results.size(); i < node.outputs.size(); ++i)
      if (!node.outputs[i].empty()) throw b_.error("Kiln has no {} with an output number {}", node.op, i + 1);
    return results;
  } catch (const Diagnostic& fault) {
    report(fault, node.inputs);
  } catch (const ir::SizeOverflow& overflow) {
    report(b_.error("{}", overflow.what()));
  } catch (const Abandoned&) {
    return {};
  }
  return {};
}

Translation::Bindings Translation::runOperator(const Node& node, const Bindings& inputs) {
  const Operator* known = findOperator(node.op);
  if (!known) throw Abandoned();
  Operands values;
  bool isFaulty = false;
  for (const Binding& input : inputs) {
    isFaulty |= std::holds_alternative<Faulty>(input);
    values.push_back(std::holds_alternative<Faulty>(input) ? Absent() : valueOf(input));
  }
  const Array* first = values.empty() ? nullptr : std::get_if<Array>(&values.front());
  const DType floats = first && first->dtype() == DType::F64 ? DType::F64 : DType::F32;
  const std::optional<int64_t> movedType = onlyMovesElements(node.op) ? unwrapCodes(values) : std::nullopt;
  Call call(*this, node, opsetOf(node), attributesOf(node), std::move(values));
  if (isFaulty) {
    findOwnFaults(call, *known);
    throw Abandoned();
  }
  call.widenInputs(halves_);
  Operands results = known->translate(call);
  for (int place = 0; place < std::ssize(results); ++place) {
    Operand& result = results[place] = finished(results[place], floats);
    if (auto* array = std::get_if<Array>(&result)) {
      *array = halves_.narrow(*array, call.declaredOutput(place));
      if (movedType) result = Codes{*array, *movedType};
    }
  }
  call.refuseUnread();
  return {results.begin(), results.end()};
}

Translation::Bindings Translation::runFunction(const Node& node, const Function& function,
                                               const Bindings& inputs) {
  if (inputs.size() > function.body.inputs.size())
    throw b_.error("{} takes {} inputs, but is given {}", node.op, function.body.inputs.size(),
                   inputs.size());
  Attributes arguments = attributesOf(node);
  arguments.insert(function.defaults.begin(), function.defaults.end());
  return runGraph(function.body, {nullptr, &function.opsets, &arguments, scope_->depth + 1}, inputs);
}

/// This reaches the graphs of a node that cannot be translated, and the branch that a constant rules out.
void Translation::reportUnknownOperators(const Node& node) {
  if (!findOperator(node.op) && !model_.functions.contains(node.op))
    faults_.add(Diagnostic(model_.spanOf(node), "{}", describeUnknownOperator(node.op)), model_.spanOf(node),
                {});
  for (const Graph* graph : subgraphsOf(node))
    for (const Node& inner : graph->nodes) reportUnknownOperators(inner);
}

Translation::Binding Translation::lookUp(const std::string& name) const {
  if (name.empty()) return Absent();
  for (const Scope* scope = scope_; scope; scope = scope->outer)
    if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
  throw b_.error("nothing has made `{}` by this point: it is missing, or the nodes form a cycle",
                 printable(name));
}

Operand Translation::valueOf(const Binding& binding) {
  if (std::holds_alternative<Faulty>(binding)) throw Abandoned();
  if (const auto* input = std::get_if<const Input*>(&binding))
    throw b_.error("this needs the input `{}`, which Kiln cannot take", printable((*input)->name));
  if (const auto* operand = std::get_if<Operand>(&binding)) return *operand;
  return valueOf(*std::get<const Initializer*>(binding));
}

Operand Translation::valueOf(const Initializer& initializer) {
  const auto& [elementType, contents, packed] = initializer.value;
  if (!contents && !packed)
    throw b_.error("the initializer `{}` is {}, a type that Kiln does not have", printable(initializer.name),
                   nameOfElementType(elementType));
  if ((contents ? contents->shape() : packed->shape).size() > numpy::kMaxRank)
    throw b_.error("the rank of `{}` is above the limit of {}", printable(initializer.name), numpy::kMaxRank);
  const auto param = params_.find(&initializer);
  const Array stored = param == params_.end() ? constant(contents ? *contents : packed->bytes)
                                              : Array(host_.read(param->second));
  return contents ? Operand(stored) : unpacked({b_, stored}, initializer.value);
}

Attributes Translation::attributesOf(const Node& node) const {
  Attributes resolved;
  for (const auto& [name, value] : node.attributes) {
    const auto* reference = std::get_if<AttributeReference>(&value);
    if (!reference) {
      resolved.emplace(name, value);
    } else if (scope_->arguments && scope_->arguments->contains(reference->name)) {
      resolved.emplace(name, scope_->arguments->at(reference->name));
    }
  }
  return resolved;
}

int64_t Translation::opsetOf(const Node& node) const {
  const auto found = scope_->opsets->find(node.domain);
  if (found == scope_->opsets->end())
    throw b_.error("the model names no opset for the domain of {}", node.op);
  if (const int64_t newest = newestOpset(node.domain); found->second > newest)
    throw b_.error("Kiln knows what {} means up to opset {}, but the model has opset {}", node.op, newest,
                   found->second);
  return found->second;
}

/// ONNX has no weak types, and operators count on being given values of the IR.
Array Translation::finished(const Array& result, DType floats) {
  checkLimits(b_, result.type());
  const Array strong = cast(b_, result, {result.weak() && isFloat(result.dtype()) ? floats : result.dtype()});
  return strong.rearranged(b_.emit(strong));
}

Operand Translation::finished(Operand result, DType floats) {
  if (const auto* array = std::get_if<Array>(&result)) return finished(*array, floats);
  if (auto* sequence = std::get_if<Sequence>(&result))
    for (Array& item : sequence->items) item = finished(item, floats);
  return result;
}

}  // namespace kiln::onnx
