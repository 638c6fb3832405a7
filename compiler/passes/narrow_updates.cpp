#include "compiler/passes/narrow_updates.h"

#include <algorithm>

#include "compiler/analysis/predicates.h"
#include "compiler/analysis/state_versions.h"
#include "compiler/analysis/uses.h"
#include "compiler/analysis/write_chain.h"
#include "compiler/ir/clone.h"
#include "compiler/passes/rules.h"
#include "compiler/passes/simplify.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

/// The writes that lead to a value, the first one first, for as long as each has no other reader.
std::vector<const Node*> writesLeadingTo(const Value* value, const Uses& uses) {
  std::vector<const Node*> writes;
  for (; value->producer && isWrite(*value->producer) && (writes.empty() || uses.soleUser(value));
       value = value->producer->operand(0))
    writes.push_back(value->producer);
  std::ranges::reverse(writes);
  return writes;
}

/// A mask that holds at one position of one axis.
struct OnePosition {
  int axis;
  Value* index;
};

std::optional<OnePosition> positionPickedBy(const Value* mask) {
  Axes axes = axisRange(0, mask->rank());
  if (const Node* broadcast = mask->producerIf(Op::Broadcast)) {
    axes = broadcast->get<Broadcasting>().axes;
    mask = broadcast->operand(0);
  }
  const Node* test = mask->producerIf(Op::Equal);
  for (int side = 0; test && side < 2; ++side) {
    const Node* iota = test->operand(side)->producerIf(Op::Iota);
    const Node* index = test->operand(1 - side)->producerIf(Op::Broadcast);
    if (iota && index && index->operand(0)->rank() == 0)
      return OnePosition{axes[iota->get<IotaAxis>().axis], index->operand(0)};
  }
  return std::nullopt;
}

/// Whether `read` takes from a tensor just what `write` then sets in it, and that is all but some leading
/// axes.
bool isWrittenBack(const Value* read, const Node& write) {
  if (modeOf(write) != Write::Set) return false;
  if (write.op == Op::Scatter) {
    Values operands = write.operands;
    operands.erase(operands.begin() + 1);
    return read->producerIf(Op::Gather) && read->producer->operands == operands && operands[1]->rank() == 0;
  }
  const Node* slice =
      read->producerIf(Op::Reshape) ? read->producer->operand(0)->producerIf(Op::Slice) : nullptr;
  const Window& window = write.get<WindowWrite>().window;
  const int picked = write.result()->rank() - read->rank();
  if (!slice || slice->operand(0) != write.operand(0) || slice->get<Window>() != window ||
      picked < axesCutBy(write))
    return false;
  return Shape(window.shape.begin() + picked, window.shape.end()) == read->shape() &&
         elementCount({window.shape.begin(), window.shape.begin() + picked}) == 1;
}

class UpdateNarrower {
 public:
  UpdateNarrower(Function& function, ValueSet state)
      : function_(function), state_(std::move(state)), uses_(*function.body) {}

  void run() {
    forEachNode(*function_.body, [&](const Node& node) { noteWriteBack(node); });
    applyRule(function_.graph, *function_.body, [&](Builder& builder, const Node& node) {
      Value* narrowed = narrow(builder, node);
      if (narrowed && state_.contains(node.result())) state_.insert(narrowed);
      hasChanged_ |= narrowed != nullptr;
      return narrowed;
    });
    if (hasChanged_) simplify(function_);
  }

 private:
  /// A part of the state that is taken out, written to, and put back.
  struct WriteBack {
    std::vector<const Node*> writes;
    const Node* putBack;
  };

  Value* narrow(Builder& builder, const Node& node) {
    if (writeBacks_.contains(&node)) return writeThrough(builder, writeBacks_.at(&node));
    if (writtenThrough_.contains(&node)) return writtenThrough_.at(&node);
    if (node.op == Op::Slice) return gatherSlice(builder, node);
    if (node.op == Op::Concat) return writeNewParts(builder, node);
    if (node.op != Op::Select) return nullptr;
    return uniformConditionOf(node) ? writeInBranch(builder, node) : writePosition(builder, node);
  }

  Value* gatherSlice(Builder& builder, const Node& slice) const {
    const Node* gather = slice.operand(0)->producerIf(Op::Gather);
    if (!gather || !state_.contains(gather->operand(0)) || gather->operand(1)->rank() > 0 ||
        !uses_.soleUser(gather->result()))
      return nullptr;
    const Window& part = slice.get<Window>();
    Window window = Window::whole(gather->operand(0)->shape());
    const size_t picked = gather->operands.size() - 1;
    std::ranges::copy(part.starts, window.starts.begin() + picked);
    std::ranges::copy(part.steps, window.steps.begin() + picked);
    std::ranges::copy(part.shape, window.shape.begin() + picked);
    return rebuildOn(builder, *gather, builder.slice(gather->operand(0), window));
  }

  Value* writeNewParts(Builder& builder, const Node& concat) const {
    const int axis = concat.get<Along>().axis;
    Value* whole = nullptr;
    std::vector<std::pair<Value*, Window>> changed;
    Size start;
    for (Value* part : concat.operands) {
      const Window window = Window::along(part->shape(), axis, start, part->shape()[axis]);
      start += part->shape()[axis];
      const Node* slice = part->producerIf(Op::Slice);
      Value* source = slice && slice->get<Window>() == window ? slice->operand(0) : nullptr;
      if (!whole && state_.contains(source) && source->type == concat.result()->type) whole = source;
      if (!source || source != whole) changed.emplace_back(part, window);
    }
    if (!whole) return nullptr;
    for (const auto& [part, window] : changed)
      whole = builder.add(Op::Update, {whole, part}, WindowWrite{window, Write::Set});
    return whole;
  }

  Value* writeInBranch(Builder& builder, const Node& select) const {
    for (const int side : {1, 2}) {
      Value* old = select.operand(3 - side);
      std::vector<const Node*> writes = writesLeadingTo(select.operand(side), uses_);
      if (!state_.contains(old) || writes.empty() || writes.front()->operand(0) != old ||
          !uses_.soleUser(select.operand(side)))
        continue;
      Builder writing = builder.nested(), keeping = builder.nested();
      Cloner copies;
      for (const Node* write : writes) copies.clone(writing, *write);
      writing.region()->results = {copies[select.operand(side)]};
      keeping.region()->results = {old};
      if (side == 2) std::swap(writing, keeping);
      return builder.branch(uniformConditionOf(select), writing.region(), keeping.region())->result();
    }
    return nullptr;
  }

  /// A position that is out of range matches nothing, just as a `Scatter` then writes nothing.
  Value* writePosition(Builder& builder, const Node& select) const {
    const std::optional<OnePosition> picked = positionPickedBy(select.operand(0));
    if (!picked || !state_.contains(select.operand(2))) return nullptr;
    const Shape outer = sizesAt(select.result()->shape(), axisRange(0, picked->axis));
    Values indices;
    for (int axis = 0; axis < picked->axis; ++axis) indices.push_back(builder.iota(outer, axis));
    indices.push_back(builder.broadcast(picked->index, outer));
    Value* part = gatherFormula(builder, select.operand(1), indices);
    return builder.add(Op::Scatter, Values{select.operand(2), part} + indices, Write::Set);
  }

  /// Computes only the gathered elements of a formula that nothing else needs.
  Value* gatherFormula(Builder builder, Value* value, const Values& indices) const {
    const Node* node = value->producer;
    if (!node || kindOf(node->op) != OpKind::Elementwise || !uses_.soleUser(value))
      return builder.add(Op::Gather, Values{value} + indices);
    Values operands = node->operands;
    for (Value*& operand : operands) operand = gatherFormula(builder, operand, indices);
    builder.origin = node->origin;
    return rebuild(builder, *node, std::move(operands));
  }

  void noteWriteBack(const Node& node) {
    if (!isWrite(node) || !state_.contains(node.operand(0))) return;
    const Value* part = node.operand(1);
    if (node.op == Op::Update && part->producerIf(Op::Reshape)) part = part->producer->operand(0);
    std::vector<const Node*> writes = writesLeadingTo(part, uses_);
    if (!writes.empty() && isWrittenBack(writes.front()->operand(0), node))
      writeBacks_.emplace(part->producer, WriteBack{std::move(writes), &node});
  }

  /// Makes the writes in the state itself, and gives the part as it then is.
  Value* writeThrough(Builder& builder, const WriteBack& found) {
    const Value* part = found.writes.front()->operand(0);
    const bool isGathered = found.putBack->op == Op::Scatter;
    const Node& read = isGathered ? *part->producer : *part->producer->operand(0)->producer;
    Value* whole = read.operand(0);
    Values place(read.operands.begin() + 1, read.operands.end());
    for (int axis = place.size(); axis < whole->rank() - part->rank(); ++axis)
      place.push_back(builder.sizeValue(read.get<Window>().starts[axis]));

    for (const Node* write : found.writes) {
      builder.origin = write->origin;
      const Values inner = indicesWrittenBy(builder, *write, axesCutBy(*write));
      Values operands{whole, write->operand(1)};
      for (Value* index : place)
        operands.push_back(inner.empty() ? index : builder.broadcast(index, inner[0]->shape()));
      whole = builder.add(Op::Scatter, std::move(operands) + inner, modeOf(*write));
    }
    writtenThrough_[found.putBack] = whole;
    return builder.reshape(rebuildOn(builder, read, whole), part->shape());
  }

  Function& function_;
  ValueSet state_;
  const Uses uses_;
  std::unordered_map<const Node*, WriteBack> writeBacks_;  // By the last of their writes.
  std::unordered_map<const Node*, Value*> writtenThrough_;
  bool hasChanged_ = false;
};

}  // namespace

void narrowUpdates(Function& function, const Target& target) {
  ValueSet state = versionsOfState(function, target.thresholds.largeStateBytes);
  if (!state.empty()) UpdateNarrower(function, std::move(state)).run();
}

}  // namespace kiln::passes
