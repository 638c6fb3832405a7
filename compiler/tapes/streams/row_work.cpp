#include "compiler/tapes/streams/row_work.h"

#include <algorithm>
#include <limits>

#include "compiler/analysis/accumulators.h"
#include "compiler/analysis/costs.h"
#include "compiler/ir/axis_rules.h"

namespace kiln::tapes {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// Each step that a row reaches back is one more carry.
constexpr int64_t kLongestLag = 8;
/// Work on no more rows than this stays after the loop.
constexpr int64_t kFewRows = 16;

/// A size such as `T - 1000` is negative at a typical T, so the steps are taken to be many.
double bytesOfStream(const Value* value, const Stream& stream) {
  constexpr double kManySteps = 1 << 20;
  return estimate(stream.steps.count, [](const std::string&) { return kManySteps; }) *
         typical(Type{value->dtype(), stream.sharding.ofRows(value->shape(), 1)}.bytes());
}

class RowWorkFinder {
 public:
  RowWorkFinder(const Node& loop, const std::vector<Output>& outputs, const Region& region)
      : loop_(loop), region_(region), capacity_(loop.get<LoopForm>().capacity) {
    work_.late.insert(loop.results.begin(), loop.results.end());
    for (const Output& output : outputs) {
      const Stream& stream = streams_[output.whole] = {Sharding::rows(0), {.count = capacity_}};
      outputBytes_ += bytesOfStream(output.whole, stream);
    }
  }

  std::optional<RowWork> find(std::span<Node* const> after, const ValueSet& variables) && {
    const auto isStream = [&](const Value* value) { return streams_.contains(value); };
    Values wanted;
    for (Node* node : after)
      if (!visit(*node)) std::ranges::copy_if(inputsOf(*node), std::back_inserter(wanted), isStream);
    std::ranges::copy_if(region_.results, std::back_inserter(wanted), isStream);
    if (std::ranges::any_of(variables, isStream)) return std::nullopt;
    for (Value* value : wanted) keep(value);
    double bytes = 0;
    for (const auto& [value, stream] : work_.kept) {
      if (value->producer == &loop_) return std::nullopt;
      bytes += ownBytes(value);
    }
    if (work_.follows.empty() || 2 * bytes > outputBytes_) return std::nullopt;
    return std::move(work_);
  }

  std::optional<SecondPass> findSecondPass(std::span<Node* const> after) && {
    const auto isWideStream = [&](const Value* value) {
      return streams_.contains(value) && 2 * bytesOfStream(value, streams_.at(value)) > outputBytes_;
    };
    const auto waits = [&](const Value* value) {
      return work_.late.contains(value) && !streams_.contains(value);
    };
    SecondPass pass{};
    for (Node* node : after) {
      if (std::ranges::any_of(node->operands, isWideStream) && std::ranges::any_of(node->operands, waits))
        return pass;
      visit(*node);
      if (!node->results.empty() && streams_.contains(node->result())) pass.rowNodes.push_back(node);
      ++pass.place;
    }
    return std::nullopt;
  }

 private:
  /// Gives false if the node needs some rows to be stored.
  bool visit(Node& node) {
    const Values inputs = inputsOf(node);
    const bool readsRows =
        std::ranges::any_of(inputs, [&](const Value* input) { return streams_.contains(input); });
    const bool follows = readsRows && follow(node);
    if (follows) work_.follows.insert(&node);
    if (anyIn(inputs, work_.late) || hasEffect(node))
      work_.late.insert(node.results.begin(), node.results.end());
    return follows || !readsRows;
  }

  bool follow(Node& node) {
    const auto isStream = [&](const Value* value) { return streams_.contains(value); };
    if (node.op == Op::Loop) return succeed(node);
    const auto first = std::ranges::find_if(node.operands, isStream);
    if (!node.regions.empty() || node.results.empty()) return false;
    Stream stream = streams_.at(*first);
    const auto isEarly = [&](const Value* value) { return isStream(value) || !work_.late.contains(value); };
    if (!std::ranges::all_of(node.operands, isEarly) || hasFewRows(stream)) return false;
    if (picksRows(node, stream.sharding)) {
      stream.steps = stream.steps.within(node.get<Window>(), stream.sharding.axis);
      streams_[node.result()] = stream;
      return true;
    }
    const std::optional<Split> split = splitAlongSteps(node, first - node.operands.begin(), stream);
    if (!split) return pick(node, stream);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (split->inputs[i].isPartial()) return false;
      if (isStream(node.operand(i)) && !align(stream, streams_.at(node.operand(i)), split->inputs[i]))
        return false;
    }
    if (split->results[0].isPartial()) {
      // A total as large as the rows saves little, and each step would go through all of it.
      if (provablyAtMost(elementCount((*first)->shape()), elementCount(node.result()->shape()))) return false;
      work_.totals.push_back({&node, *split, stream.steps});
      return true;
    }
    stream.sharding = split->results[0];
    for (const Value* result : node.results) streams_[result] = stream;
    return true;
  }

  /// Takes in a later loop, such as the next layer of a recurrent network. One over examples, or with loops
  /// of its own, has better uses for threads.
  bool succeed(Node& node) {
    const Loop first = Loop::of(loop_), next = Loop::of(node);
    const auto isPlain = [](const Node* inner) { return !holdsLoop(*inner) && !mayFail(*inner); };
    const auto isRecurrence = [&](const Loop& loop) {
      return RunningSums::of(loop).currents.size() < loop.carries.size() &&
             std::ranges::all_of(loop.body->nodes, isPlain);
    };
    const auto isInStep = [&](const Sequence& sequence) {
      const auto stream = streams_.find(sequence.whole);
      if (stream == streams_.end())
        return !work_.late.contains(sequence.whole) && provablyAtMost(capacity_, sequence.whole->shape()[0]);
      const auto& [sharding, steps, lag] = stream->second;
      return sharding == Sharding::rows(0) && steps.count == capacity_ && steps.stride == 1;
    };
    if (!next.runsToCapacity() || next.capacity != capacity_ || next.reverse != first.reverse ||
        next.pin != first.pin ||
        anyIn(capturesOf(*next.body) + each(next.carries, &Carry::initial), work_.late) ||
        !std::ranges::all_of(next.sequences, isInStep) || !isRecurrence(first) || !isRecurrence(next) ||
        takesDerivatives(*next.body))
      return false;
    work_.successors.push_back(&node);
    return true;
  }

  bool hasFewRows(const Stream& stream) const {
    return stream.steps.count != capacity_ && provablyAtMost(stream.steps.count, kFewRows);
  }

  static std::optional<Split> splitAlongSteps(const Node& node, int operand, const Stream& stream) {
    if (node.op == Op::LogSumExp && std::ranges::count(workingAxes(node), stream.sharding.axis) > 0)
      return Split{stream.steps.count, {stream.sharding}, {Sharding::partial()}};
    std::optional<Split> split = splitReading(node, stream.steps.count, operand, stream.sharding);
    if (!split || !split->results[0].isPartial()) return split;
    const bool addsTruths =
        node.result()->dtype() == DType::Bool && split->results[0].combiner == Combiner::Sum;
    return addsTruths || split->results[0].combiner == Combiner::Product ? std::nullopt : split;
  }

  /// Rows of different steps meet at the later one.
  bool align(Stream& stream, const Stream& other, const Sharding& sharding) const {
    const std::optional<int64_t> distance = (other.steps.first - stream.steps.first).asConstant();
    if (other.sharding != sharding || other.steps.stride != stream.steps.stride || !distance) return false;
    const int64_t later = loop_.get<LoopForm>().reverse ? -*distance : *distance;
    if (std::abs(later) > kLongestLag) return false;
    stream.lag =
        later > 0 ? std::max(other.lag, stream.lag + later) : std::max(stream.lag, other.lag - later);
    if (later > 0) stream.steps.first = other.steps.first;
    return stream.lag <= kLongestLag;
  }

  bool pick(Node& node, const Stream& table) {
    const int indices = node.operands.size() - 1;
    if (node.op != Op::Gather || anyIn({node.operands.begin() + 1, node.operands.end()}, work_.late) ||
        table.sharding.isMerged() || table.sharding.axis >= indices || table.steps.count != capacity_)
      return false;
    const RowWork::Pick pick{&node, table};
    const bool ascends = (table.steps.stride > 0) != loop_.get<LoopForm>().reverse;
    if (!picksFewRows(pick) && (indices > 1 || !ascends)) return false;
    work_.picks.push_back(pick);
    return true;
  }

  /// A result of the region that the loop would compute lies where it is wanted anyway.
  double ownBytes(const Value* value) const {
    const bool isResult =
        behindViews(value)->producer != &loop_ && std::ranges::count(region_.results, value) > 0;
    return isResult ? 0 : bytesOfStream(value, streams_.at(value));
  }

  double bytesOfOperands(const Value* value) {
    if (value->producer == &loop_) return std::numeric_limits<double>::infinity();
    if (const auto known = operandBytes_.find(value); known != operandBytes_.end()) return known->second;
    double bytes = 0;
    for (const Value* operand : value->producer->operands)
      if (streams_.contains(operand)) bytes += std::min(ownBytes(operand), bytesOfOperands(operand));
    return operandBytes_[value] = bytes;
  }

  /// Keeps a stream, or what it is made of if that is no larger.
  void keep(Value* value) {
    if (!seen_.insert(value).second) return;
    if (ownBytes(value) < bytesOfOperands(value))
      return void(work_.kept.emplace_back(value, streams_.at(value)));
    for (Value* operand : value->producer->operands)
      if (streams_.contains(operand)) keep(operand);
  }

  const Node& loop_;
  const Region& region_;
  Size capacity_;
  double outputBytes_ = 0;
  std::unordered_map<const Value*, Stream> streams_;
  std::unordered_map<const Value*, double> operandBytes_;
  ValueSet seen_;
  RowWork work_;
};

}  // namespace

bool RowWork::isSlower() const {
  return std::ranges::any_of(totals, [](const Total& total) {
    const bool isSum = total.split.results[0].combiner == Combiner::Sum && total.node->op != Op::LogSumExp;
    return !isSum && isFloat(total.node->result()->dtype());
  });
}

std::optional<RowWork> findRowWork(const Node& loop, const std::vector<Output>& outputs,
                                   std::span<Node* const> after, const Region& region,
                                   const ValueSet& variables) {
  return RowWorkFinder(loop, outputs, region).find(after, variables);
}

std::optional<SecondPass> findSecondPass(const Node& loop, std::span<Node* const> after,
                                         const Region& region) {
  return RowWorkFinder(loop, Loop::of(loop).outputs, region).findSecondPass(after);
}

bool picksFewRows(const RowWork::Pick& pick) {
  const Shape row = pick.table.sharding.ofRows(pick.node->operand(0)->shape(), 1);
  return typicalCount(pick.node->result()) <= 4 * typical(elementCount(row));
}

}  // namespace kiln::tapes
