#pragma once

#include <set>

#include "compiler/onnx/broadcasting.h"
#include "compiler/onnx/halves.h"
#include "compiler/onnx/model.h"
#include "compiler/onnx/operand.h"

namespace kiln::onnx {

class Translation;

using Integers = std::vector<int64_t>;
using Numbers = std::vector<double>;

/// One node, as its operator sees it. Each accessor throws a Diagnostic if the node lacks what is asked for.
///
/// It notes what the operator has looked at. Any other input or attribute would be ignored silently, and so
/// is refused.
class Call {
 public:
  Call(Translation& translation, const Node& node, int64_t opset, Attributes attributes, Operands inputs);

  numpy::Builder& b;
  Translation& translation;
  Broadcaster& broadcaster;
  const int64_t opset;

  Tensor operator()(Array x) const { return {b, std::move(x)}; }
  /// Large ones are stored beside the params, and never printed as code.
  Tensor constant(const ir::Literal& contents) const;
  Tensor table(const Integers& elements, DType dtype = DType::I64) const;
  Tensor table(const Numbers& elements, DType dtype) const;

  std::string_view op() const { return node_.op; }
  int outputCount() const { return node_.outputs.size(); }
  bool wantsOutput(int place) const { return place < outputCount() && !node_.outputs[place].empty(); }

  /// Runs a standard operator on other inputs, with this node's attributes.
  Operands resultsOf(std::string_view op, Operands inputs, std::optional<int64_t> version = {});
  Tensor resultOf(std::string_view op, Operands inputs, std::optional<int64_t> version = {});

  // Most operators are given f32 in place of halves. Their float outputs then get the type of their first
  // float input, unless they declare another.
  void widenInputs(Halves& halves) { isWidened_ = halves.widen(node_.op, inputs_); }
  DType declaredInput(int place) const { return declaredInputs_.at(place).value(); }
  /// Gives `y` in the dtype that the operator should return.
  Tensor declareOutput(int place, const Tensor& y, DType dtype);
  DType declaredOutput(int place) const;

  // Inputs.
  bool has(int place);
  Tensor operator[](int place);
  /// It need not be a tensor.
  Operand operand(int place) { return has(place) ? inputs_[place] : Absent(); }
  const Arrays& sequence(int place);
  Tensor withRank(int place, int rank);
  Tensor withLeastRank(int place, int rank);
  Arrays inputsFrom(int first);
  /// The first `count`, ready to be broadcast together.
  std::vector<Tensor> broadcastInputs(int count);
  /// Ready to be broadcast to the shape of `x`.
  Tensor broadcastInput(int place, const Array& x) { return broadcaster.stretch((*this)[place], x.shape()); }
  int inputCount() const { return inputs_.size(); }

  // Inputs that must be known while compiling.
  Shape sizesAt(int place);
  Size sizeAt(int place);
  Integers integersAt(int place);
  int64_t integerAt(int place);
  Numbers numbersAt(int place);
  double numberAt(int place);

  // Attributes. Those without a default are required.
  bool has(std::string_view name);
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise) != 0; }
  double number(std::string_view name, std::optional<double> otherwise = {});
  std::string text(std::string_view name);
  /// The first option is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> options);
  int axis(int64_t otherwise, int rank) { return normalizeAxis(b, integer("axis", otherwise), rank); }
  /// Lists are empty by default.
  Integers integers(std::string_view name);
  Numbers numbers(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  const ir::Literal& tensor(std::string_view name);
  const Graph& graph(std::string_view name);
  /// For attributes that change no result.
  void ignore(std::initializer_list<std::string_view> names);

  /// A list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Shape> sizes(std::string_view name, int place);
  /// The same for axes, in the order given. They must differ.
  std::optional<Axes> axes(std::string_view name, int place, int rank);

  DType toDType(int64_t elementType) const;
  /// The dtype that an attribute names.
  DType dtype(std::string_view name, DType otherwise) {
    return has(name) ? toDType(integer(name)) : otherwise;
  }
  int64_t toInteger(const Size& size, std::string_view what) const;

  void refuseUnread() const;

 private:
  template <class T>
  const T& attribute(std::string_view name);
  template <class T>
  T only(std::vector<T> items, std::string_view what) const;
  template <class T>
  const T& input(int place, std::string_view kind);
  std::string describeInput(int place) const;
  Diagnostic dependsOnData(int place) const;

  const Node& node_;
  Attributes attributes_;
  Operands inputs_;
  std::vector<std::optional<DType>> declaredInputs_;
  std::map<int, DType> declaredOutputs_;
  bool isWidened_ = false;
  std::set<std::string, std::less<>> attributesRead_;
  std::set<int> inputsRead_;
};

Numbers numbersOf(const ir::Literal& literal);
bool isAllZeros(const ir::Literal& literal);

}  // namespace kiln::onnx
