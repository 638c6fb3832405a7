// Sequences and optionals, whose contents are known while compiling.

#include "compiler/onnx/operators/shaping.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/translation.h"

namespace kiln::onnx {
namespace {

constexpr int64_t kMaxSplitParts = 4096;

/// The position that an input gives. With `mayAppend`, it may be the end.
int64_t positionIn(Call& n, int place, bool mayAppend) {
  const int64_t length = std::ssize(n.sequence(0)), last = mayAppend ? length : length - 1;
  const int64_t position = n.has(place) ? n.integerAt(place) : last;
  if (position < -length || position > last)
    throw n.b.error("position {} is out of range for a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

Results sequenceEmptyOp(Call& n) {
  n.dtype("dtype", DType::F32);
  return Sequence();
}

Results sequenceEraseOp(Call& n) {
  Arrays items = n.sequence(0);
  items.erase(items.begin() + positionIn(n, 1, false));
  return Sequence{items};
}

Results sequenceInsertOp(Call& n) {
  Arrays items = n.sequence(0);
  items.insert(items.begin() + positionIn(n, 2, true), n[1]);
  return Sequence{items};
}

Results concatFromSequenceOp(Call& n) {
  const Arrays& items = n.sequence(0);
  if (items.empty()) throw n.b.error("an empty sequence cannot be joined");
  const bool stacks = n.flag("new_axis");
  const int axis = normalizeAxis(n.b, n.integer("axis"), items.front().rank() + (stacks ? 1 : 0));
  return stacks ? stack(n.b, items, axis) : concatenate(n.b, items, axis);
}

/// The second input lists the lengths, or is the length of all but the last.
Results splitToSequenceOp(Call& n) {
  const Tensor x = n[0];
  const int axis = n.axis(0, x.rank());
  const bool keepsAxis = n.flag("keepdims", true) || n.has(1);
  Shape lengths = n.has(1) ? n.sizesAt(1) : Shape{1};
  if (!n.has(1) || n[1].rank() == 0) {
    const Size each = lengths.front();
    n.b.require(each - 1, "the parts of a split cannot have the length {}", {each});
    const int64_t count = n.toInteger(ceilDiv(x.extent(axis), each), "the length of a sequence");
    if (count > kMaxSplitParts)
      throw n.b.error("a split has at most {} parts, not {}", kMaxSplitParts, count);
    lengths.assign(count, each);
    if (count > 0) lengths.back() = x.extent(axis) - each * (count - 1);
  }
  Sequence parts{splitInto(x, axis, lengths)};
  if (!keepsAxis)
    for (Array& part : parts.items) part = squeeze(n.b, part, {axis});
  return parts;
}

/// A tensor among the inputs goes to every step whole.
Results sequenceMapOp(Call& n) {
  const Graph& body = n.graph("body");
  Operands inputs;
  for (int place = 0; place < n.inputCount(); ++place) inputs.push_back(n.operand(place));
  std::vector<Sequence> outputs(body.outputs.size());
  for (size_t step = 0, length = n.sequence(0).size(); step < length; ++step) {
    Operands given = inputs;
    for (Operand& input : given) {
      const auto* sequence = std::get_if<Sequence>(&input);
      if (sequence && sequence->items.size() != length)
        throw n.b.error("the sequences of SequenceMap differ in length");
      if (sequence) input = Array(sequence->items[step]);
    }
    const Arrays results =
        requireTensors(n.b, n.translation.runSubgraph(body, given), "the items of a sequence");
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].items.push_back(results[i]);
  }
  return {outputs.begin(), outputs.end()};
}

Results optionalOp(Call& n) {
  n.ignore({"type"});
  return {n.operand(0)};
}

Results optionalGetElementOp(Call& n) {
  if (!n.has(0)) throw n.b.error("this optional is empty");
  return {n.operand(0)};
}

}  // namespace

Operators sequenceOperators() {
  return {
      {"ConcatFromSequence", concatFromSequenceOp},
      {"Optional", optionalOp},
      {"OptionalGetElement", optionalGetElementOp},
      {"OptionalHasElement", [](Call& n) -> Results { return Array::ofBool(n.has(0)); }},
      {"SequenceAt", [](Call& n) -> Results { return n.sequence(0)[positionIn(n, 1, false)]; }, {1}},
      {"SequenceConstruct", [](Call& n) -> Results { return Sequence{n.inputsFrom(0)}; }},
      {"SequenceEmpty", sequenceEmptyOp},
      {"SequenceErase", sequenceEraseOp, {1}},
      {"SequenceInsert", sequenceInsertOp, {2}},
      {"SequenceLength", [](Call& n) -> Results { return Array::ofSize(std::ssize(n.sequence(0))); }},
      {"SequenceMap", sequenceMapOp},
      {"SplitToSequence", splitToSequenceOp, {1}},
  };
}

}  // namespace kiln::onnx
