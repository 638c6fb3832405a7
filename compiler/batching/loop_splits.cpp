#include "compiler/batching/loop_splits.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/analysis/accumulators.h"
#include "compiler/analysis/costs.h"
#include "compiler/analysis/predicates.h"
#include "compiler/ir/loop_slicing.h"
#include "compiler/ir/walk.h"

namespace kiln::batching {
namespace {

using namespace analysis;
using namespace ir;

/// The most of a step's work that each piece may repeat.
constexpr double kMostRepeatedShare = 1. / 128;

/// The conditions that depend on no carry, such as `x[0, 0] > 0`, and what they are computed from. All rows
/// must see the same outcome, and will if each piece works it out from the whole inputs.
ValueSet conditionsOnInputs(const Loop& loop) {
  ValueSet late;
  for (const Carry& carry : loop.carries) late.insert(carry.current);
  Values conditions{loop.proceed};
  for (const Node* node : loop.body->nodes) {
    if (anyIn(inputsOf(*node), late)) late.insert(node->results.begin(), node->results.end());
    if (Value* condition = node->op == Op::If ? node->operand(0) : uniformConditionOf(*node))
      conditions.push_back(condition);
  }
  std::erase_if(conditions, [&](const Value* condition) { return late.contains(condition); });
  const ValueSet sources = ancestorsOf(loop, conditions);
  double work = 0;
  for (const Node* node : loop.body->nodes) work += anyIn(node->results, sources) ? typicalWork(*node) : 0;
  return work <= kMostRepeatedShare * typicalWork(*loop.body) ? sources : ValueSet{};
}

/// The stretches of outer tensors that a step slices out. They have no split along the sliced axis.
ValueSet slicedStretches(const Loop& loop) {
  const Values captures = capturesOf(*loop.body);
  ValueSet slices;
  for (const Node* node : loop.body->nodes) {
    if (node->op != Op::Slice || std::ranges::count(captures, node->operand(0)) == 0) continue;
    for (int axis = 0; axis < node->result()->rank(); ++axis) {
      const Size& length = node->result()->shape()[axis];
      if (!length.isConstant() && length != node->operand(0)->shape()[axis]) slices.insert(node->result());
    }
  }
  return slices;
}

/// What is next to each value in a loop's body, the values that it captures included.
struct Neighbours {
  std::unordered_map<const Value*, std::vector<const Node*>> nodes;  // Its producer and its users.
  std::unordered_map<const Value*, Values> carried;                  // The other ends of its carries.
  ValueSet repeated;                                                 // What every piece computes whole.

  Neighbours(const Loop& loop, Search search) : repeated(conditionsOnInputs(loop)) {
    if (search == Search::Thorough) repeated.merge(slicedStretches(loop));
    for (const Node* node : loop.body->nodes)
      for (const Value* value : inputsOf(*node) + node->results) nodes[value].push_back(node);
    for (const Carry& carry : loop.carries) {
      carried[carry.current].push_back(carry.next);
      carried[carry.next].push_back(carry.current);
    }
  }
};

std::vector<Sharding> allShardings(const Split& split) {
  std::vector<Sharding> shardings = split.inputs;
  shardings.insert(shardings.end(), split.results.begin(), split.results.end());
  return shardings;
}

/// Whether the user's own arithmetic may multiply a carry by more than 1 at each step. The pieces' shares of
/// it could then overflow before they cancel.
bool mayAmplify(const Loop& loop, const Carry& carry) {
  const auto isDamping = [](const Value* factor) {
    const Literal* constant = isFloat(factor->dtype()) ? uniformConstant(factor) : nullptr;
    return constant && std::abs(constant->floatAt(0)) <= 1;
  };
  const ValueSet sources = ancestorsOf(loop, {carry.next});
  ValueSet carried{carry.current};
  for (const Node* node : loop.body->nodes) {
    if (!anyIn(node->operands, carried) || !anyIn(node->results, sources)) continue;
    carried.insert(node->results.begin(), node->results.end());
    if (node->origin.derivative || !isFloat(node->result()->dtype())) continue;
    if (node->op == Op::Div || node->op == Op::Matmul || node->op == Op::SolveTriangular) return true;
    const auto isCarried = [&](int i) { return carried.contains(node->operand(i)); };
    if ((node->op == Op::Mul || node->op == Op::Fma) && (isCarried(0) || isCarried(1)) &&
        !isDamping(node->operand(isCarried(0) ? 1 : 0)))
      return true;
  }
  return false;
}

/// Follows one axis of one carry through the body.
class ShardingPropagation {
 public:
  ShardingPropagation(const Loop& loop, Neighbours& neighbours, Search search)
      : loop_(loop), neighbours_(neighbours), search_(search) {}

  std::optional<Split> from(const Value* carry, int axis) {
    extent_ = carry->shape()[axis];
    if (!spreadRows(carry, axis)) return std::nullopt;
    spreadPartials();
    if (!std::all_of(loop_.body->nodes.begin(), loop_.body->nodes.end(),
                     [&](const Node* node) { return agrees(*node); }))
      return std::nullopt;
    return outerSplit();
  }

  Sharding shardingOf(const Value* value) const {
    const auto found = shardings_.find(value);
    return found == shardings_.end() ? Sharding{} : found->second;
  }

 private:
  bool spreadRows(const Value* seed, int axis) {
    std::vector<std::pair<const Value*, Sharding>> pending = {{seed, Sharding::rows(axis)}};
    while (!pending.empty()) {
      const auto [value, sharding] = pending.back();
      pending.pop_back();
      if (neighbours_.repeated.contains(value) || !shardings_.emplace(value, sharding).second) continue;
      for (const Value* other : neighbours_.carried[value]) pending.emplace_back(other, sharding);
      for (const Node* node : neighbours_.nodes[value]) {
        if (splits_.contains(node)) continue;
        const Values values = inputsOf(*node) + node->results;
        if (!chooseSplit(*node, std::find(values.begin(), values.end(), value) - values.begin(), sharding))
          return false;
        const std::vector<Sharding> shardings = allShardings(splits_[node]);
        for (size_t i = 0; i < values.size(); ++i)
          if (shardings[i].isRows()) pending.emplace_back(values[i], shardings[i]);
      }
    }
    return true;
  }

  bool chooseSplit(const Node& node, int place, const Sharding& sharding) {
    for (Split& split : splitsOf(node, search_))
      if (allShardings(split)[place] == sharding) return splits_.emplace(&node, std::move(split)).second;
    // The rows may be merged with another axis, as those of a batch that shares a matrix are.
    if (!node.regions.empty() || (node.op != Op::Reshape && !sharding.isMerged())) return false;
    const std::optional<Split> split = place < std::ssize(node.operands)
                                           ? splitReading(node, extent_, place, sharding)
                                           : splitGiving(node, extent_, sharding);
    return split && splits_.emplace(&node, *split).second;
  }

  /// Whatever is computed from a partial sum is taken to be one; `agrees` checks that.
  void spreadPartials() {
    std::vector<std::pair<const Value*, Sharding>> pending;
    for (const auto& [node, split] : splits_)
      for (size_t i = 0; i < node->results.size(); ++i)
        if (split.results[i].isPartial()) pending.emplace_back(node->results[i], split.results[i]);
    while (!pending.empty()) {
      const auto [value, sharding] = pending.back();
      pending.pop_back();
      if (!shardings_.emplace(value, sharding).second) continue;
      for (const Value* other : neighbours_.carried[value]) pending.emplace_back(other, sharding);
      for (const Node* node : neighbours_.nodes[value])
        for (const Value* result : splits_.contains(node) ? Values{} : node->results)
          pending.emplace_back(result, sharding);
    }
  }

  bool agrees(const Node& node) {
    std::vector<Sharding> found;
    for (const Value* value : inputsOf(node) + node.results) found.push_back(shardingOf(value));
    const auto split = splits_.find(&node);
    if (split == splits_.end()) {
      if (std::count(found.begin(), found.end(), Sharding{}) == found.size()) {
        checksWithoutRows_ |= mayFail(node);
        return true;
      }
      return isLinear(node) || servesCheck(node);
    }
    checksWithoutRows_ |= split->second.checksWithoutRows;
    const Values inputs = inputsOf(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (split->second.inputs[i].isPartial() && isUniformly(inputs[i], 0)) found[i] = Sharding::partial();
      if (neighbours_.repeated.contains(inputs[i]) && split->second.inputs[i].isRows())
        found[i] = split->second.inputs[i];
    }
    return found == allShardings(split->second);
  }

  /// Whether a node that is not cut turns partial sums into partial sums.
  bool isLinear(const Node& node) const {
    const auto isSum = [&](int i) { return shardingOf(node.operand(i)) == Sharding::partial(); };
    const auto isReplicated = [&](int i) { return shardingOf(node.operand(i)).isReplicated(); };
    const auto isSumOrZero = [&](int i) { return isSum(i) || isUniformly(node.operand(i), 0); };
    const auto isScaledSum = [&] { return (isSum(0) && isReplicated(1)) || (isReplicated(0) && isSum(1)); };
    switch (node.op) {
      case Op::Add:
      case Op::Sub: return isSum(0) && isSum(1);
      case Op::Mul:
      case Op::GuardedMul: return isScaledSum();
      case Op::Fma:
      case Op::GuardedFma: return isScaledSum() && isSum(2);
      case Op::Div:
      case Op::GuardedDiv: return isSum(0) && isReplicated(1);
      case Op::Select: return isReplicated(0) && isSumOrZero(1) && isSumOrZero(2);
      case Op::Cast: return isSum(0) && isFloat(node.operand(0)->dtype()) && isFloat(node.result()->dtype());
      case Op::Neg: return isSum(0);
      case Op::Reduce: return isSum(0) && node.get<Reduction>().combiner == Combiner::Sum;
      default: break;
    }
    if (isView(node) || search_ == Search::Plain) return isView(node) && isSum(0);
    const auto areAll = [&](int first, const auto& test) {
      return std::ranges::all_of(axisRange(first, node.operands.size()), test);
    };
    switch (node.op) {
      case Op::Concat: return areAll(0, isSumOrZero);
      case Op::Update:
      case Op::Scatter: return isSumOrZero(0) && isSumOrZero(1) && areAll(2, isReplicated);
      case Op::Gather: return isSum(0) && areAll(1, isReplicated);
      case Op::Matmul: return isScaledSum();
      case Op::SolveTriangular: return isReplicated(0) && isSum(1);
      default: return false;
    }
  }

  /// A bound on a minimum or maximum, as of indices, holds for all rows if it does for each tile's. This
  /// accepts the nodes of such a check, which come in order.
  bool servesCheck(const Node& node) {
    const auto isReplicated = [&](int i) { return shardingOf(node.operand(i)).isReplicated(); };
    const auto is = [&](int i, Combiner combiner) {
      return shardingOf(node.operand(i)) == Sharding::partial(combiner) &&
             !forChecks_.contains(node.operand(i));
    };
    const auto holdsByTile = [&](int i) {
      checksWithoutRows_ |= isReplicated(i);
      return isReplicated(i) || conjunctions_.contains(node.operand(i)) ||
             (node.operand(i)->dtype() == DType::Bool && is(i, Combiner::Min));
    };
    if (node.op == Op::Check) return holdsByTile(0);
    const auto isExtreme = [&](const Value* value) {
      return shardingOf(value).isReplicated() || shardingOf(value).combiner != Combiner::Sum;
    };
    if (kindOf(node.op) != OpKind::Elementwise ||
        !std::all_of(node.operands.begin(), node.operands.end(), isExtreme))
      return false;
    const bool isBound =
        (node.op == Op::Less || node.op == Op::LessEqual) &&
        ((isReplicated(0) && is(1, Combiner::Min)) || (is(0, Combiner::Max) && isReplicated(1)));
    if (isBound || (node.op == Op::BitAnd && holdsByTile(0) && holdsByTile(1)))
      conjunctions_.insert(node.result());
    forChecks_.insert(node.result());
    return true;
  }

  Sharding stackedSharding(const Value* row) const {
    Sharding sharding = shardingOf(row);
    if (sharding.isRows()) ++sharding.axis;
    return sharding;
  }

  std::optional<Split> outerSplit() {
    if (anyIn(loop_.body->results, forChecks_) || !shardingOf(loop_.proceed).isReplicated())
      return std::nullopt;
    const ValueSet sums =
        search_ == Search::Plain ? Accumulators::of(loop_).currents : RunningSums::of(loop_).currents;
    Split split{extent_, {Sharding{}}, {Sharding{}}};
    for (const Carry& carry : loop_.carries) {
      const Sharding sharding = shardingOf(carry.current);
      if (sharding != shardingOf(carry.next) || (sharding.isPartial() && sharding != Sharding::partial()))
        return std::nullopt;
      if (sharding.isPartial() && mayAmplify(loop_, carry)) return std::nullopt;
      if (sharding.isPartial() && !sums.contains(carry.current) && !isUniformly(carry.initial, 0)) {
        if (search_ == Search::Plain) return std::nullopt;
        split.seeds.push_back(split.inputs.size());
      }
      split.inputs.push_back(sharding);
      split.results.push_back(sharding);
    }
    for (const Sequence& sequence : loop_.sequences)
      split.inputs.push_back(stackedSharding(sequence.element));
    for (const Value* capture : capturesOf(*loop_.body)) split.inputs.push_back(shardingOf(capture));
    const auto isPartial = [](const Sharding& sharding) { return sharding.isPartial(); };
    if (std::any_of(split.inputs.begin() + split.results.size(), split.inputs.end(), isPartial))
      return std::nullopt;
    for (const Output& output : loop_.outputs) split.results.push_back(stackedSharding(output.part));
    split.checksWithoutRows = checksWithoutRows_;
    split.body = std::make_shared<decltype(splits_)>(std::move(splits_));
    return split;
  }

  const Loop& loop_;
  Neighbours& neighbours_;
  const Search search_;
  Size extent_;
  bool checksWithoutRows_ = false;
  std::unordered_map<const Value*, Sharding> shardings_;
  std::unordered_map<const Node*, Split> splits_;
  ValueSet forChecks_;     // Computed from one tile's extremes, so only a check may read them.
  ValueSet conjunctions_;  // Those of them that are true for all rows if they are for each tile.
};

}  // namespace

std::vector<Split> splitsOfLoop(const Node& node, Search search) {
  const Loop loop = Loop::of(node);
  Neighbours neighbours(loop, search);
  std::set<std::pair<const Value*, int>> reached;
  std::vector<Split> splits;
  for (const Carry& carry : loop.carries) {
    for (int axis = 0; axis < carry.current->rank(); ++axis) {
      if (reached.contains({carry.current, axis})) continue;
      ShardingPropagation propagation(loop, neighbours, search);
      if (std::optional<Split> split = propagation.from(carry.current, axis))
        splits.push_back(std::move(*split));
      for (const Carry& other : loop.carries)
        if (const Sharding sharding = propagation.shardingOf(other.current); sharding.isRows())
          reached.emplace(other.current, sharding.axis);
    }
  }
  return splits;
}

}  // namespace kiln::batching
