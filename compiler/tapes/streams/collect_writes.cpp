#include "compiler/tapes/streams/collect_writes.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "compiler/analysis/uses.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::tapes {

using namespace ir;

namespace {

/// Each row that a step looks back takes a carry.
constexpr int64_t kLongestLag = 12;

/// direction * index + offset
struct Position {
  int direction;
  Size offset;
};

std::optional<Position> positionOf(const Value* value, const Loop& loop) {
  if (value == loop.index) return Position{1, 0};
  if (const auto size = knownSize(value)) return Position{0, *size};
  const Node* node = value->producer;
  if (!node || (node->op != Op::Add && node->op != Op::Sub && node->op != Op::Mul)) return std::nullopt;
  const auto a = positionOf(node->operand(0), loop),
             b = a ? positionOf(node->operand(1), loop) : std::nullopt;
  if (!b || (a->direction != 0 && b->direction != 0)) return std::nullopt;
  if (node->op == Op::Add) return Position{a->direction + b->direction, a->offset + b->offset};
  if (node->op == Op::Sub) return Position{a->direction - b->direction, a->offset - b->offset};
  const auto& [factor, other] = a->direction == 0 ? std::pair(*a, *b) : std::pair(*b, *a);
  return factor.offset == -1 ? std::optional(Position{-other.direction, -other.offset}) : std::nullopt;
}

Window flipped(const Shape& shape) {
  Window window = Window::along(shape, 0, shape[0] - 1, shape[0]);
  window.steps[0] = -1;
  return window;
}

/// The row that a gather or a scatter touches: x[i, j, t], or x[:, :, t].
struct Row {
  Values fixed;
  int wholeAxes = 0;
  Position position;

  bool runsAlong(const Row& other) const {
    return fixed == other.fixed && wholeAxes == other.wholeAxes &&
           position.direction == other.position.direction &&
           (position.offset - other.position.offset).isConstant();
  }
};

/// Rewrites one carry of a loop.
class Collector {
 public:
  Collector(Builder& outer, Loop& loop, const Carry& carry) : outer_(outer), loop_(loop), carry_(carry) {
    inner_.insert(loop.body->parameters.begin(), loop.body->parameters.end());
    for (const Node* node : loop.body->nodes) inner_.insert(node->results.begin(), node->results.end());
  }

  /// Whether each step writes one new row, and reads only rows near that.
  bool applies() {
    const analysis::Uses uses(*loop_.body, analysis::Uses::Depth::Outermost);
    for (const Value* version = carry_.current; version;) {
      const Value* next = nullptr;
      for (const Node* user : uses.of(version)) {
        if (!user && version == carry_.next && std::ranges::count(loop_.body->results, version) == 1)
          continue;
        if (!user || user->operands.empty() || !note(*user, version)) return false;
        if (user->op == Op::Scatter && std::exchange(next, user->result())) return false;
      }
      if (!next != (version == carry_.next)) return false;
      version = next;
    }
    return written_ && fits() && std::ranges::all_of(rows_, [&](const auto& access) {
             const auto& [node, row] = access;
             return row.runsAlong(*written_) && lagOf(row) <= kLongestLag &&
                    (node->op == Op::Gather || lagOf(row) == 0);
           });
  }

  /// Columns are collected as rows, which takes a second tensor. Only saving a tape is worth that.
  bool fillsColumns() const { return written_->wholeAxes > 0; }

  /// Changes the body, and gives the number of the output that has the rows.
  size_t rewriteBody() {
    base_ = written_->fixed.empty() ? carry_.initial
                                    : outer_.add(Op::Gather, Values{carry_.initial} + written_->fixed);
    // A loop with no steps may start beyond the end.
    const Size left = extent() - rowsSkipped();
    const Size count = provablyAtMost(loop_.capacity, left) ? rowsSkipped() : extent() - maximum(left, 0);
    skipped_ = outer_.slice(base_, written_->wholeAxes,
                            written_->position.direction > 0 ? 0 : extent() - count, count);

    Builder body(outer_.graph(), loop_.body);
    Cloner replacements;
    std::unordered_map<const Value*, Value*> newRows;  // In each version of the carry that has one.
    for (Node* node : std::exchange(loop_.body->nodes, {})) {
      const auto access = rows_.find(node);
      if (access == rows_.end()) {
        loop_.body->nodes.push_back(node);
        continue;
      }
      body.origin = node->origin;
      const int64_t lag = lagOf(access->second);
      const auto old = [&] {
        if (lag > 0) return earlierRow(lag);
        const bool isNew = lag == 0 && newRows.contains(node->operand(0));
        return isNew ? newRows[node->operand(0)] : gatherRow(body, base_, scalarIn(node->operands.back()));
      };
      if (node->op == Op::Gather) {
        replacements.map(node->result(), old());
      } else {
        Value* part = replacements[node->operand(1)];
        if (node->get<Write>() == Write::Add) part = body.add(Op::Add, {old(), part});
        newRows[node->result()] = part;
      }
    }
    replaceUses(*loop_.body, [&](Value* value) { return replacements[value]; });
    for (Carry& other : loop_.carries) other.next = replacements[other.next];
    for (Output& output : loop_.outputs) output.part = replacements[output.part];

    Value* latest = newRows.at(carry_.next);
    std::erase_if(loop_.carries, [&](const Carry& other) { return other.current == carry_.current; });
    for (size_t i = 0; i < lagged_.size(); ++i) lagged_[i].next = i == 0 ? latest : lagged_[i - 1].current;
    loop_.carries.insert(loop_.carries.end(), lagged_.begin(), lagged_.end());
    loop_.outputs.push_back({latest});
    return loop_.outputs.size() - 1;
  }

  /// What the carry ended as.
  Value* assemble(Value* rows) const {
    const int axis = written_->wholeAxes;
    const bool isForward = written_->position.direction > 0;
    const Size rest = extent() - skipped_->shape()[axis] - loop_.capacity;
    Values parts{skipped_,
                 outer_.moveAxis(isForward ? rows : outer_.slice(rows, flipped(rows->shape())), 0, axis),
                 outer_.slice(base_, axis, isForward ? extent() - rest : 0, rest)};
    std::erase_if(parts, [&](const Value* part) { return part->shape()[axis] == 0 && loop_.capacity != 0; });
    if (!isForward) std::ranges::reverse(parts);
    Value* all = parts.size() == 1 ? parts.front() : outer_.add(Op::Concat, std::move(parts), Along{axis});
    return written_->fixed.empty()
               ? all
               : outer_.add(Op::Scatter, Values{carry_.initial, all} + written_->fixed, Write::Set);
  }

 private:
  static Value* scalarIn(Value* index) {
    const Node* broadcast = index->producerIf(Op::Broadcast);
    return broadcast ? broadcast->operand(0) : index;
  }

  bool note(const Node& user, const Value* version) {
    if ((user.op != Op::Gather && user.op != Op::Scatter) || user.operand(0) != version ||
        std::ranges::count(user.operands, version) > 1)
      return false;
    Values indices(user.operands.begin() + (user.op == Op::Gather ? 1 : 2), user.operands.end());
    Value* last = indices.back();
    indices.pop_back();
    const auto position = scalarIn(last)->rank() == 0 ? positionOf(scalarIn(last), loop_) : std::nullopt;
    if (!position || position->direction == 0) return false;
    Row row{last->rank() == 0 ? indices : Values{}, last->rank(), *position};
    if (anyIn(row.fixed, inner_) || (row.wholeAxes > 0 && !areWholeAxes(indices))) return false;
    if (user.op == Op::Scatter) written_ = row;
    rows_.emplace(&user, std::move(row));
    return true;
  }

  bool areWholeAxes(const Values& indices) const {
    const Shape leading = sizesAt(carry_.current->shape(), axisRange(0, indices.size()));
    return !indices.empty() && std::ranges::all_of(axisRange(0, indices.size()), [&](int axis) {
      const Node* iota = indices[axis]->producerIf(Op::Iota);
      return iota && iota->get<IotaAxis>().axis == axis && indices[axis]->shape() == leading;
    });
  }

  const Size& extent() const { return carry_.current->shape()[written_->fixed.size() + written_->wholeAxes]; }

  /// Those before the first that is written, counting from the end at which the loop starts.
  Size rowsSkipped() const {
    const auto& [direction, offset] = written_->position;
    return direction > 0 ? offset : extent() - 1 - offset;
  }

  /// Whether the rows lie within their axis and nearly fill it, since the others are copied.
  bool fits() const {
    return provablyAtMost(0, rowsSkipped()) &&
           provablyAtMost(loop_.capacity, maximum(extent() - rowsSkipped(), 0)) &&
           provablyAtMost(extent(), loop_.capacity + kLongestLag);
  }

  /// How many steps ago a row was written.
  int64_t lagOf(const Row& row) const {
    return (written_->position.offset - row.position.offset).constantTerm() * row.position.direction;
  }

  Value* gatherRow(Builder& builder, Value* rows, Value* position) const {
    return builder.add(Op::Gather, {builder.moveAxis(rows, written_->wholeAxes, 0), position});
  }

  Value* earlierRow(int64_t lag) {
    while (std::ssize(lagged_) < lag) {
      const int64_t nearer = std::ssize(lagged_);
      const Size position = written_->position.direction > 0 ? rowsSkipped() - 1 - nearer : nearer;
      Value* initial = gatherRow(outer_, skipped_, outer_.sizeValue(position));
      lagged_.push_back({initial, outer_.graph().newValue(initial->type)});
      lagged_.back().current->name = carry_.current->name;
    }
    return lagged_[lag - 1].current;
  }

  Builder& outer_;
  Loop& loop_;
  const Carry carry_;
  ValueSet inner_;
  std::unordered_map<const Node*, Row> rows_;
  std::optional<Row> written_;
  Value* base_ = nullptr;     // The carry's initial value, at the fixed indices.
  Value* skipped_ = nullptr;  // Its rows that the loop starts after.
  std::vector<Carry> lagged_;
};

/// Appends the loop, and notes what stands for the carries that it has lost.
void collectInLoop(Builder builder, Node& node, bool isDifferentiated, Cloner& finals) {
  Loop loop = Loop::of(node);
  std::vector<std::tuple<Value*, Collector, size_t>> collected;
  for (Value* final : each(loop.carries, &Carry::final)) {
    const Carry carry = *std::ranges::find(loop.carries, final, &Carry::final);
    if (!carry.next->producerIf(Op::Scatter) || final->dtype() == DType::Bool) continue;
    Collector collector(builder, loop, carry);
    if (!collector.applies() || (collector.fillsColumns() && !isDifferentiated)) continue;
    const size_t output = collector.rewriteBody();
    collected.emplace_back(final, std::move(collector), output);
    loop.storeIn(node, builder.graph());
  }
  builder.region()->nodes.push_back(&node);
  for (const auto& [final, collector, output] : collected) {
    finals.map(final, collector.assemble(loop.outputs[output].whole));
    finals[final]->name = final->name;
  }
}

/// A derivative in the body would come to see other paths to its variables.
bool mayCollect(const Node& node) {
  if (node.op != Op::Loop) return false;
  const Loop loop = Loop::of(node);
  return loop.runsToCapacity() && !loop.reverse && !takesDerivatives(*loop.body);
}

void collectIn(Graph& graph, Region& region, bool isDifferentiated) {
  Cloner finals;
  for (Node* node : std::exchange(region.nodes, {})) {
    for (Region* inner : node->regions) collectIn(graph, *inner, isDifferentiated);
    if (mayCollect(*node)) {
      collectInLoop({graph, &region, node->origin}, *node, isDifferentiated, finals);
    } else {
      region.nodes.push_back(node);
    }
  }
  if (!finals.isEmpty()) replaceUses(region, [&](Value* value) { return finals[value]; });
}

}  // namespace

void collectWrites(Function& function) {
  collectIn(function.graph, *function.body, takesDerivatives(*function.body));
}

}  // namespace kiln::tapes
