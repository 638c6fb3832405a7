#include "compiler/passes/tally_metrics.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "compiler/analysis/accumulators.h"
#include "compiler/ir/expr.h"
#include "runtime/training/tally.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// Adding no more than this to a count only keeps it from being zero.
constexpr double kLargestEpsilon = 1e-3;

bool keepsValue(const Node& node) {
  return kindOf(node.op) == OpKind::Identity || isView(node) ||
         (node.op == Op::Cast && isFloat(node.result()->dtype()));
}

/// Which scalars of a function are sums over its data.
class Totals {
 public:
  explicit Totals(const Function& function) {
    for (size_t i = 0; i < function.arguments.size(); ++i)
      if (function.arguments[i].type.rank() > 0) varying_.insert(function.body->parameters[i]);
    for (const Node* node : function.body->nodes) {
      if (!anyIn(inputsOf(*node), varying_)) continue;
      varying_.insert(node->results.begin(), node->results.end());
      node->op == Op::Loop ? visitLoop(*node) : visit(*node);
    }
  }

  /// Whether it may differ from batch to batch.
  bool varies(const Value* value) const { return varying_.contains(value); }

  /// The sum of which it is a multiple, or null.
  Value* totalIn(const Value* value) const {
    const auto found = totals_.find(value);
    return found == totals_.end() ? nullptr : found->second;
  }

  /// The same for a divisor, which may have been kept from being zero.
  Value* countIn(const Value* divisor) const {
    while (!totalIn(divisor)) {
      const Node* node = divisor->producer;
      if (!node || !(keepsValue(*node) || avoidsZero(*node))) return nullptr;
      if (divisor = loneVarying(*node); !divisor) return nullptr;
    }
    return totalIn(divisor);
  }

  /// The only operand that varies, or null. A test for an empty count is not counted.
  Value* loneVarying(const Node& node) const {
    Values operands(node.operands.begin() + (testsCount(node) ? 1 : 0), node.operands.end());
    std::erase_if(operands, [&](const Value* operand) { return !varies(operand); });
    return operands.size() == 1 && operands[0]->rank() == 0 ? operands[0] : nullptr;
  }

  /// Whether it is a choice between a batch that has nothing to count and any other.
  bool testsCount(const Node& node) const {
    const Node* test = node.op == Op::Select ? node.operand(0)->producer : nullptr;
    const auto isZero = [](const Value* value) { return isUniformly(value, 0); };
    const auto isTotal = [&](const Value* value) { return totalIn(value) != nullptr; };
    return test && std::ranges::any_of(test->operands, isZero) &&
           std::ranges::any_of(test->operands, isTotal);
  }

  /// Whether it is its lone varying operand times something that does not vary.
  bool scales(const Node& node) const {
    const bool multiplies = node.op == Op::Neg || node.op == Op::Mul || node.op == Op::Div;
    return (keepsValue(node) || multiplies) && loneVarying(node) &&
           (node.op != Op::Div || varies(node.operand(0)));
  }

 private:
  bool avoidsZero(const Node& node) const {
    const auto isEpsilon = [](const Value* value) {
      const Literal* constant = uniformConstant(value);
      return constant && isFloat(value->dtype()) && std::abs(constant->floatAt(0)) <= kLargestEpsilon;
    };
    return node.op == Op::Maximum || testsCount(node) ||
           (node.op == Op::Add && std::ranges::any_of(node.operands, isEpsilon));
  }

  void visit(const Node& node) {
    if (node.results.size() != 1 || node.result()->rank() > 0) return;
    const bool sums = node.op == Op::Reduce && node.get<Reduction>().combiner == Combiner::Sum;
    const bool joinsTotals =
        (node.op == Op::Add || node.op == Op::Sub) && totalIn(node.operand(0)) && totalIn(node.operand(1));
    if (sums || joinsTotals) totals_[node.result()] = node.result();
    if (scales(node)) totals_[node.result()] = totalIn(loneVarying(node));
  }

  void visitLoop(const Node& node) {
    const Loop loop = Loop::of(node);
    const ValueSet sums = analysis::RunningSums::of(loop).currents;
    for (const Carry& carry : loop.carries)
      if (carry.final->rank() == 0 && sums.contains(carry.current)) totals_[carry.final] = carry.final;
  }

  ValueSet varying_;
  std::unordered_map<const Value*, Value*> totals_;
};

/// Writes a metric as a weighted sum, by passing each value's weight back to its operands.
class TallyBuilder {
 public:
  TallyBuilder(Builder& builder, const Totals& totals) : builder_(builder), totals_(totals) {}

  /// Null if no term has a count.
  Value* build(Value* metric, const std::vector<Node*>& nodes) {
    const Expr one(builder_, builder_.scalar(DType::F64, 1));
    weigh(metric, one);
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      const auto found = (*node)->results.size() == 1 ? weights_.find((*node)->result()) : weights_.end();
      if (found != weights_.end() && splits(**node, *found->second)) found->second.reset();
    }
    if (cells_.empty()) return nullptr;
    Expr rest = one.filled(0);
    for (Value* value : weighed_)
      if (const std::optional<Expr>& weight = weights_[value]) rest = rest + *weight * wide(value);
    addRow(rest, one);
    const auto rows = std::ssize(cells_) / 2;
    return builder_.reshape(builder_.add(Op::Concat, cells_, Along{0}), {rows, 2});
  }

 private:
  /// Whether the node's result has been accounted for, by a row or by its operands.
  bool splits(const Node& node, Expr weight) {
    if (!totals_.varies(node.result())) return false;
    if (node.op == Op::Add || node.op == Op::Sub) {
      weigh(node.operand(0), weight);
      weigh(node.operand(1), node.op == Op::Add ? weight : -weight);
      return true;
    }
    if (Value* count = node.op == Op::Div && totals_.totalIn(node.operand(0))
                           ? totals_.countIn(node.operand(1))
                           : nullptr) {
      addRow(weight * wide(node.result()), wide(count));
      return true;
    }
    Value* operand = totals_.loneVarying(node);
    const Node* guarded = operand && totals_.testsCount(node) ? operand->producerIf(Op::Div) : nullptr;
    if (!totals_.scales(node) && !(guarded && totals_.countIn(guarded->operand(1)))) return false;
    if (node.op == Op::Neg) weight = -weight;
    if (node.op == Op::Mul) weight = weight * wide(node.operand(node.operand(0) == operand ? 1 : 0));
    if (node.op == Op::Div) weight = weight / wide(node.operand(1));
    weigh(operand, weight);
    return true;
  }

  void weigh(Value* value, const Expr& weight) {
    if (!weights_.contains(value)) weighed_.push_back(value);
    addTerm(weights_[value], weight);
  }

  void addRow(const Expr& term, const Expr& count) {
    for (const Expr& cell : {term, count}) cells_.push_back(builder_.reshape(cell.value(), {1}));
  }

  Expr wide(Value* value) { return {builder_, builder_.cast(value, DType::F64)}; }

  Builder& builder_;
  const Totals& totals_;
  std::unordered_map<const Value*, std::optional<Expr>> weights_;  // Empty once it has been passed on.
  Values weighed_;                                                 // Its keys, in a fixed order.
  Values cells_;
};

}  // namespace

void tallyMetrics(Function& function) {
  const Totals totals(function);
  Region& body = *function.body;
  const std::vector<Node*> nodes = body.nodes;
  for (size_t i = 0, count = function.results.size(); i < count; ++i) {
    Value* metric = body.results[i];
    if (metric->rank() > 0 || !metric->producer) continue;
    Builder builder(function.graph, &body, metric->producer->origin);
    Value* tally = TallyBuilder(builder, totals).build(metric, nodes);
    if (!tally) continue;
    body.results.insert(body.results.begin() + std::ssize(function.results), tally);
    function.results.push_back({std::string(runtime::kTallyPrefix) + function.results[i].name, tally->type});
  }
}

}  // namespace kiln::passes
