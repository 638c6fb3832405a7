#include "compiler/onnx/call.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/onnx/names.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/size_folder.h"
#include "compiler/onnx/translation.h"

namespace kiln::onnx {

Call::Call(Translation& translation, const Node& node, int64_t opset, Attributes attributes, Operands inputs)
    : b(translation.builder()),
      translation(translation),
      broadcaster(translation.broadcaster()),
      opset(opset),
      node_(node),
      attributes_(std::move(attributes)),
      inputs_(std::move(inputs)) {
  for (const Operand& input : inputs_) {
    const auto* array = std::get_if<Array>(&input);
    declaredInputs_.push_back(array ? std::optional(array->dtype()) : std::nullopt);
  }
}

Operands Call::resultsOf(std::string_view op, Operands inputs, std::optional<int64_t> version) {
  Node node{.op = std::string(op), .inputs = node_.inputs, .outputs = node_.outputs};
  node.inputs.resize(inputs.size());
  Call call(translation, node, version.value_or(newestOpset("")), attributes_, std::move(inputs));
  Operands results = findOperator(op)->translate(call);
  attributesRead_.merge(call.attributesRead_);
  return results;
}

Tensor Call::resultOf(std::string_view op, Operands inputs, std::optional<int64_t> version) {
  return {b, std::get<Array>(resultsOf(op, std::move(inputs), version).front())};
}

Tensor Call::declareOutput(int place, const Tensor& y, DType dtype) {
  declaredOutputs_[place] = dtype;
  return y.as(computedIn(dtype));
}

DType Call::declaredOutput(int place) const {
  if (const auto found = declaredOutputs_.find(place); found != declaredOutputs_.end()) return found->second;
  for (const std::optional<DType>& dtype : declaredInputs_)
    if (isWidened_ && dtype && isFloat(*dtype)) return *dtype;
  return DType::F32;
}

Tensor Call::constant(const ir::Literal& contents) const { return {b, translation.constant(contents)}; }

Tensor Call::table(const Integers& elements, DType dtype) const {
  ir::Literal contents(dtype, {std::ssize(elements)});
  for (size_t i = 0; i < elements.size(); ++i) contents.setInteger(i, elements[i]);
  return constant(contents);
}

Tensor Call::table(const Numbers& elements, DType dtype) const {
  ir::Literal contents(dtype, {std::ssize(elements)});
  for (size_t i = 0; i < elements.size(); ++i) contents.setFloat(i, elements[i]);
  return constant(contents);
}

std::string Call::describeInput(int place) const {
  return fmt::format("the input `{}`", printable(node_.inputs[place]));
}

Diagnostic Call::dependsOnData(int place) const {
  return b.error("{} must be known while compiling, from constants and dims, but depends on data",
                 describeInput(place));
}

template <class T>
T Call::only(std::vector<T> items, std::string_view what) const {
  if (items.size() != 1) throw b.error("{} must hold one value, but holds {}", what, items.size());
  return std::move(items.front());
}

bool Call::has(int place) {
  inputsRead_.insert(place);
  return place < inputCount() && !std::holds_alternative<Absent>(inputs_[place]);
}

template <class T>
const T& Call::input(int place, std::string_view kind) {
  if (!has(place)) throw b.error("{} lacks its input number {}", node_.op, place + 1);
  const T* value = std::get_if<T>(&inputs_[place]);
  if (!value) throw b.error("{} must be {}, but is {}", describeInput(place), kind, describe(inputs_[place]));
  return *value;
}

Tensor Call::operator[](int place) { return {b, input<Array>(place, "a tensor")}; }

const Arrays& Call::sequence(int place) { return input<Sequence>(place, "a sequence").items; }

Tensor Call::withRank(int place, int rank) {
  Tensor x = (*this)[place];
  if (x.rank() != rank) throw b.error("{} must have rank {}, but is {}", describeInput(place), rank, x.str());
  return x;
}

Tensor Call::withLeastRank(int place, int rank) {
  Tensor x = (*this)[place];
  if (x.rank() < rank)
    throw b.error("{} must have rank {} or more, but is {}", describeInput(place), rank, x.str());
  return x;
}

Arrays Call::inputsFrom(int first) {
  Arrays arrays;
  for (int place = first; place < inputCount(); ++place) arrays.push_back((*this)[place]);
  return arrays;
}

std::vector<Tensor> Call::broadcastInputs(int count) {
  Arrays inputs;
  for (int place = 0; place < count; ++place) inputs.push_back((*this)[place]);
  return broadcaster.stretchTogether(inputs);
}

Shape Call::sizesAt(int place) {
  if (std::optional<Shape> sizes = foldSizes(b, (*this)[place])) return *sizes;
  throw dependsOnData(place);
}

Size Call::sizeAt(int place) {
  const Shape sizes = sizesAt(place);
  return only(sizes, describeInput(place));
}

Integers Call::integersAt(int place) {
  Integers values;
  for (const Size& size : sizesAt(place)) values.push_back(toInteger(size, describeInput(place)));
  return values;
}

int64_t Call::integerAt(int place) {
  const Size size = sizeAt(place);
  return toInteger(size, describeInput(place));
}

Numbers Call::numbersAt(int place) {
  if (const std::optional<ir::Literal> literal = b.constantOf((*this)[place])) return numbersOf(*literal);
  throw dependsOnData(place);
}

double Call::numberAt(int place) {
  const Numbers values = numbersAt(place);
  return only(values, describeInput(place));
}

bool Call::has(std::string_view name) {
  attributesRead_.emplace(name);
  return attributes_.contains(name);
}

template <class T>
const T& Call::attribute(std::string_view name) {
  if (!has(name)) throw b.error("{} lacks its attribute `{}`", node_.op, name);
  const T* value = std::get_if<T>(&attributes_.find(name)->second);
  if (!value) throw b.error("the attribute `{}` has the wrong type", name);
  return *value;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) {
  return !has(name) && otherwise ? *otherwise : only(attribute<Integers>(name), name);
}

double Call::number(std::string_view name, std::optional<double> otherwise) {
  return !has(name) && otherwise ? *otherwise : only(attribute<Numbers>(name), name);
}

std::string Call::text(std::string_view name) {
  return only(attribute<std::vector<std::string>>(name), name);
}

std::string Call::choice(std::string_view name, std::initializer_list<std::string_view> options) {
  std::string chosen = has(name) ? text(name) : std::string(*options.begin());
  if (std::ranges::find(options, chosen) == options.end())
    throw b.error("Kiln has no {} with {}=\"{}\", only \"{}\"", node_.op, name, printable(chosen),
                  fmt::join(options, "\", \""));
  return chosen;
}

Integers Call::integers(std::string_view name) { return has(name) ? attribute<Integers>(name) : Integers(); }

Numbers Call::numbers(std::string_view name) { return has(name) ? attribute<Numbers>(name) : Numbers(); }

std::vector<std::string> Call::texts(std::string_view name) {
  return has(name) ? attribute<std::vector<std::string>>(name) : std::vector<std::string>();
}

const ir::Literal& Call::tensor(std::string_view name) {
  const auto& value = attribute<Constant>(name);
  toDType(value.elementType);
  return *value.contents;
}

const Graph& Call::graph(std::string_view name) { return *attribute<std::shared_ptr<const Graph>>(name); }

void Call::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) attributesRead_.emplace(name);
}

std::optional<Shape> Call::sizes(std::string_view name, int place) {
  if (!has(name)) return has(place) ? std::optional(sizesAt(place)) : std::nullopt;
  const Integers values = integers(name);
  return Shape(values.begin(), values.end());
}

std::optional<Axes> Call::axes(std::string_view name, int place, int rank) {
  const std::optional<Shape> given = sizes(name, place);
  if (!given) return std::nullopt;
  Integers written;
  for (const Size& size : *given) written.push_back(toInteger(size, "an axis"));
  return normalizeAxes(b, written, rank);
}

DType Call::toDType(int64_t elementType) const {
  if (const std::optional<DType> dtype = dtypeOf(elementType)) return *dtype;
  throw b.error("Kiln has no type {}", nameOfElementType(elementType));
}

int64_t Call::toInteger(const Size& size, std::string_view what) const {
  if (size.isConstant()) return size.constantTerm();
  throw b.error("{} must be a constant, but is {}", what, size.str()).note({}, "`--dim NAME=N` fixes a dim");
}

void Call::refuseUnread() const {
  for (const auto& [name, value] : attributes_)
    if (!attributesRead_.contains(name))
      throw b.error("Kiln has no {} with the attribute `{}`", node_.op, printable(name));
  for (int place = 0; place < inputCount(); ++place)
    if (!std::holds_alternative<Absent>(inputs_[place]) && !inputsRead_.contains(place))
      throw b.error("Kiln has no {} with an input number {}", node_.op, place + 1);
}

Numbers numbersOf(const ir::Literal& literal) {
  Numbers numbers(literal.size());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = literal.floatAt(i);
  return numbers;
}

bool isAllZeros(const ir::Literal& literal) {
  return std::ranges::all_of(literal.bytes(), [](std::byte byte) { return byte == std::byte(); });
}

}  // namespace kiln::onnx
