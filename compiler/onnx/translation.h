#pragma once

#include <functional>
#include <unordered_map>

#include "compiler/ir/module.h"
#include "compiler/onnx/broadcasting.h"
#include "compiler/onnx/codes.h"
#include "compiler/onnx/faults.h"
#include "compiler/onnx/halves.h"
#include "compiler/onnx/layer_recorder.h"
#include "compiler/onnx/model.h"
#include "compiler/onnx/operand.h"

namespace kiln::onnx {

/// What differs between a model that is an entry and one that is a layer.
struct Host {
  /// The current value of the stored tensor of that name, which is added to the module if it is new.
  std::function<ir::Value*(ir::StoredTensor)> read;
  /// A key for random numbers, which differs from each earlier one and from call to call.
  std::function<Array()> nextRandomKey;
  LayerRecorder& layers;
};

/// What becomes of a call in which a dim is so small that an operator behaves differently: it is 1 and
/// broadcasts, or leaves `x[-1:]` empty, or makes the bound `N - 2` negative.
enum class SmallDims {
  Exact,    ///< It has ONNX's result, for which sizes are longer formulas.
  Refused,  ///< It fails, and sizes are as plain as in the language.
};

/// Thrown past the nodes that enclose one whose fault is already on the list.
struct Abandoned {};

/// Appends a model's operations to a function. It goes on past a node that it cannot compile, to list them
/// all.
class Translation {
 public:
  Translation(numpy::Builder& b, const Model& model, Host host, SmallDims smallDims);

  /// Gives the model's outputs, or throws a Diagnostic. An input is empty if the caller has `reported` it.
  Arrays run(const std::vector<std::optional<Array>>& inputs);
  /// `tensors` are those that the message may name.
  void report(const Diagnostic& fault, const std::vector<std::string>& tensors = {});

  // For operators.
  numpy::Builder& builder() const { return b_; }
  SmallDims smallDims() const { return smallDims_; }
  Broadcaster& broadcaster() { return broadcaster_; }
  /// By their results.
  std::map<const ir::Value*, Dequantization> dequantizations;
  Array constant(const ir::Literal& contents);
  Array nextRandomKey();
  Operands runSubgraph(const Graph& graph, const Operands& inputs);
  /// Whether `build` succeeds. If not, its faults are forgotten.
  bool attempt(const std::function<void()>& build);

  /// While it lives, random numbers depend on the index of a loop too.
  class InStep {
   public:
    InStep(Translation& translation, const Array& index) : steps_(translation.steps_) {
      steps_.push_back(index);
    }
    InStep(const InStep&) = delete;
    ~InStep() { steps_.pop_back(); }

   private:
    Arrays& steps_;
  };

 private:
  struct Faulty {};
  /// An `Input` is one that was refused.
  using Binding = std::variant<Faulty, Operand, const Initializer*, const Input*>;
  using Bindings = std::vector<Binding>;

  struct Scope {
    const Scope* outer;  // Null for the main graph and for a function's body.
    const Opsets* opsets;
    const Attributes* arguments;  // In a function.
    int depth;
    std::unordered_map<std::string_view, Binding> names;
  };

  Bindings runGraph(const Graph& graph, Scope scope, const Bindings& inputs);
  Bindings runNode(const Node& node);
  Bindings runOperator(const Node& node, const Bindings& inputs);
  Bindings runFunction(const Node& node, const Function& function, const Bindings& inputs);
  void reportUnknownOperators(const Node& node);

  Binding lookUp(const std::string& name) const;
  Operand valueOf(const Binding& binding);
  Operand valueOf(const Initializer& initializer);
  Attributes attributesOf(const Node& node) const;
  int64_t opsetOf(const Node& node) const;
  Array finished(const Array& result, DType floats);
  Operand finished(Operand result, DType floats);

  numpy::Builder& b_;
  const Model& model_;
  Host host_;
  SmallDims smallDims_;
  Broadcaster broadcaster_;
  Halves halves_;
  std::map<const Initializer*, ir::StoredTensor> params_;
  Scope* scope_ = nullptr;
  int64_t nodesRun_ = 0;
  Arrays steps_;  // Of the enclosing loops.
  Faults faults_;
};

}  // namespace kiln::onnx
