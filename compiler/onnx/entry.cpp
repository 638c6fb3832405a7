#include "compiler/onnx/entry.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "compiler/numpy/random.h"
#include "compiler/onnx/names.h"
#include "compiler/onnx/params.h"
#include "compiler/onnx/translation.h"

namespace kiln::onnx {
namespace {

template <class Number>
std::optional<Number> numberIn(const std::string& word) {
  Number number{};
  const auto [end, fault] = std::from_chars(word.data(), word.data() + word.size(), number);
  return fault == std::errc() && end == word.data() + word.size() ? std::optional(number) : std::nullopt;
}

/// The elements of `3`, `true` or `[2, -1]`, in the input's declared shape.
ir::Literal parseDefine(const Input& input, const std::string& text) {
  const auto refuse = [&](const std::string& why) {
    return OptionError("-D {}={}: {}", portName(input.name), text, why);
  };
  std::string spaced = text;
  std::ranges::replace_if(spaced, [](char c) { return c == '[' || c == ']' || c == ','; }, ' ');
  std::vector<std::string> words;
  std::istringstream stream(spaced);
  for (std::string word; stream >> word;)
    words.push_back(word == "true" ? "1" : word == "false" ? "0" : word);

  ir::Literal flat(input.dtype, {std::ssize(words)});
  for (size_t i = 0; i < words.size(); ++i) {
    const std::optional<double> real = numberIn<double>(words[i]);
    const std::optional<int64_t> whole = numberIn<int64_t>(words[i]);
    isFloat(input.dtype) ? flat.setFloat(i, real.value_or(0)) : flat.setInteger(i, whole.value_or(0));
    if (isFloat(input.dtype) ? !real : whole != flat.integerAt(i))
      throw refuse(fmt::format("`{}` is not a value of {}", words[i], nameOf(input.dtype)));
  }
  std::vector<int64_t> shape;
  for (const DeclaredSize& size : *input.shape) shape.push_back(size.value.value_or(flat.size()));
  if (ir::elementCount({shape.begin(), shape.end()}) != flat.size())
    throw refuse(fmt::format("{} values do not fill this input", flat.size()));
  return flat.reshaped(shape);
}

class EntryBuilder {
 public:
  EntryBuilder(ir::Module& module, const Model& model, const FixedInputs& fixedInputs,
               const FixedDims& fixedDims)
      : module_(module),
        model_(model),
        fixedInputs_(fixedInputs),
        fixedDims_(fixedDims),
        function_(module.functions.emplace_back()),
        b_(function_.graph, function_.body) {}

  void build(SmallDims smallDims) {
    function_.name = "forward";
    for (Param& param : paramsOf(model_)) addStored(std::move(param.tensor));
    LayerRecorder layers(model_, module_, -1);
    Translation translation(b_, model_,
                            {[&](ir::StoredTensor tensor) { return read(std::move(tensor)); },
                             [&] { return nextRandomKey(); }, layers},
                            smallDims);
    const Arrays outputs = translation.run(addArguments(translation));
    layers.addOutputsTo(function_);
    UniqueNames names;
    for (size_t i = 0; i < outputs.size(); ++i) {
      function_.results.push_back({names.claim(portName(model_.graph.outputs[i])), outputs[i].type()});
      function_.body->results.push_back(outputs[i].value());
    }
    advanceRandomStream();
  }

 private:
  std::vector<std::optional<Array>> addArguments(Translation& translation) {
    std::vector<std::string> names;
    for (const Input& input : model_.graph.inputs)
      names.push_back(argumentNames_.claim(portName(input.name)));
    for (const auto& [name, text] : fixedInputs_)
      if (std::ranges::count(names, name) == 0)
        throw OptionError("-D {}: the model has no input of that name", name);

    std::vector<std::optional<Array>> inputs(names.size());
    for (size_t i = 0; i < names.size(); ++i) {
      const Input& input = model_.graph.inputs[i];
      try {
        requireSupported(input, {});
        if (!input.shape || input.shape->size() > numpy::kMaxRank)
          throw b_.error("the input `{}` needs a declared rank, of at most {}", names[i], numpy::kMaxRank);
        const auto define = fixedInputs_.find(names[i]);
        inputs[i] = define == fixedInputs_.end() ? addArgument(input, names[i])
                                                 : Array(b_.constant(parseDefine(input, define->second)));
      } catch (const Diagnostic& fault) {
        translation.report(fault, {input.name, names[i]});
      } catch (const ir::SizeOverflow&) {
        translation.report(b_.error("the input `{}` is too large: its size overflows 64 bits", names[i]));
      }
    }
    return inputs;
  }

  /// Fixed dims are constants from the start, so that a model which needs them to be can be compiled.
  Array addArgument(const Input& input, const std::string& name) {
    ir::Type declared{input.dtype}, known{input.dtype};
    for (const DeclaredSize& size : *input.shape) {
      const std::string dim =
          size.value ? "" : dimFor(size.name, fmt::format("{}_dim{}", name, declared.rank()));
      const auto fixed = fixedDims_.find(dim);
      declared.shape.push_back(size.value ? Size(*size.value) : Size::symbol(dim));
      known.shape.push_back(fixed == fixedDims_.end() || fixed->second < 0 ? declared.shape.back()
                                                                           : Size(fixed->second));
    }
    known.bytes();  // Throws if they overflow.
    function_.arguments.push_back({name, declared});
    return Array(b_.addParameter(known, identifier(name)));
  }

  /// An axis without a name has a dim of its own.
  std::string dimFor(const std::string& written, const std::string& otherwise) {
    const bool isNamed = !written.empty() && written != "?" && written != "None";
    if (isNamed && dims_.contains(written)) return dims_.at(written);
    function_.dims.push_back({argumentNames_.claim(identifier(isNamed ? written : otherwise))});
    return dims_[written] = function_.dims.back().name;
  }

  void addStored(ir::StoredTensor tensor) {
    if (places_.emplace(tensor.name, module_.stored.size()).second)
      module_.stored.push_back(std::move(tensor));
  }

  ir::Value* read(ir::StoredTensor tensor) {
    const std::string name = tensor.name;
    addStored(std::move(tensor));
    const int place = places_.at(name);
    ir::Value*& value = values_[place];
    if (value) return value;
    value = function_.graph.newValue(module_.stored[place].type, identifier(name));
    function_.body->parameters.push_back(value);
    function_.reads.push_back(place);
    module_.stored[place].origin.span = b_.origin.span;
    return value;
  }

  Array randomStream() { return Array(read(numpy::randomStream())); }

  Array nextRandomKey() {
    return deriveKey(b_, keyOfCall(b_, randomStream()), Array::ofSize(randomSites_++));
  }

  void advanceRandomStream() {
    if (randomSites_ == 0) return;
    function_.writes.push_back(places_.at(numpy::kRandomStream));
    function_.body->results.push_back(advancedStream(b_, randomStream()).value());
  }

  ir::Module& module_;
  const Model& model_;
  const FixedInputs& fixedInputs_;
  const FixedDims& fixedDims_;
  ir::Function& function_;
  numpy::Builder b_;
  UniqueNames argumentNames_;
  std::map<std::string, std::string> dims_;  // By the file's name for them.
  std::map<std::string, int> places_;        // In `ir::Module::stored`.
  std::map<int, ir::Value*> values_;
  int randomSites_ = 0;
};

}  // namespace

ir::Module moduleOf(const Model& model, const FixedInputs& fixedInputs, const FixedDims& fixedDims) {
  if (model.graph.outputs.empty())
    throw Diagnostic({}, "the graph of {} has no outputs", model.listing->name());
  const auto translate = [&](SmallDims smallDims) {
    ir::Module module{.sources = model.sources()};
    EntryBuilder(module, model, fixedInputs, fixedDims).build(smallDims);
    return module;
  };
  try {
    return translate(SmallDims::Exact);
  } catch (const Diagnostic&) {
    // A model may need plain sizes: PyTorch exports `x[-1:].squeeze(0)` as an If whose branches differ in
    // rank.
    return translate(SmallDims::Refused);
  }
}

void requireSupported(const Input& input, Span at) {
  if (!input.unsupported.empty())
    throw Diagnostic(at,
                     "the input `{}` is {}, and Kiln has only tensors of bool, int8, uint8, int32, int64, "
                     "float16, bfloat16, float and double",
                     printable(input.name), input.unsupported);
}

}  // namespace kiln::onnx
