#include "compiler/passes/sparse_gradients.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/analysis/state_versions.h"
#include "compiler/ir/clone.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/sparse/gradient_uses.h"
#include "compiler/passes/sparse/row_formulas.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

/// Makes the results of a gradient anew from its list, as many together as can be.
class ResultRewriter {
 public:
  ResultRewriter(Graph& graph, Value* gradient, const GradientUses& uses, const RowList& list,
                 const NodeSet& undoable)
      : graph_(graph), gradient_(gradient), uses_(uses), list_(list), undoable_(undoable) {}

  void run(Region& region) {
    Values pending;
    ValueSet waiting;             // Those, and the formulas of them,
    std::vector<Node*> formulas;  // whose nodes go after the new ones.
    const auto flush = [&] {
      if (!pending.empty()) emit(region, std::exchange(pending, {}));
      region.nodes.insert(region.nodes.end(), formulas.begin(), formulas.end());
      formulas.clear();
      waiting.clear();
    };
    for (Node* node : std::exchange(region.nodes, {})) {
      if (!uses_.isFormula(*node) && anyIn(inputsOf(*node), waiting)) flush();
      for (Region* inner : node->regions) run(*inner);
      if (uses_.isResult(*node)) {
        pending.push_back(node->result());
      } else if (anyIn(node->operands, waiting)) {
        formulas.push_back(node);
      } else {
        region.nodes.push_back(node);
        continue;
      }
      waiting.insert(node->result());
    }
    flush();
  }

 private:
  void collect(const Node& node, RowFormulas& formulas, NodeSet& seen) const {
    if (!seen.insert(&node).second) return;
    for (const Value* operand : node.operands)
      if (uses_.isInlined(operand)) collect(*operand->producer, formulas, seen);
    formulas.nodes.push_back(&node);
  }

  /// One branch takes the place of the nodes that made the results.
  void emit(Region& region, const Values& results) {
    // To undo a pass over all rows would take a copy of the table, which every call would need room for.
    const bool mayBeUndone =
        std::ranges::any_of(results, [&](const Value* it) { return undoable_.contains(it->producer); });
    RowFormulas formulas{gradient_, {}, results, /*assumesFiniteFactors=*/mayBeUndone};
    NodeSet seen;
    for (const Value* result : results) collect(*result->producer, formulas, seen);

    Builder builder(graph_, &region, results.back()->producer->origin);
    Builder sparse = builder.nested(), dense = builder.nested();
    sparse.origin.asWritten = false;
    sparse.region()->results = evaluateByRows(sparse, formulas, list_.distinctRows(sparse));
    Cloner copies;
    copies.map(gradient_, list_.table(dense));
    for (const Node* node : formulas.nodes) copies.clone(dense, *node);
    dense.region()->results = copies[results];

    Node* choice = builder.branch(list_.isList(builder), sparse.region(), dense.region());
    choice->results = results;
    for (Value* result : results) result->producer = choice;
  }

  Graph& graph_;
  Value* gradient_;
  const GradientUses& uses_;
  const RowList& list_;
  const NodeSet& undoable_;
};

/// A penalty on a table gives its gradient a dense term, to which the rows are then added. Adding that term
/// last instead makes it a formula like any other. Gives the sum of the rows alone.
Value* splitDenseTerm(Graph& graph, Region& region, const WriteChain& chain) {
  Node& first = chain.links.front().node();
  Node& last = chain.links.back().node();
  Value* total = last.result();
  Region before, after;
  first.operands[0] = Builder(graph, &before, first.origin).zeros(total->type);
  Node* sum = Builder(graph, &after, last.origin).addNode(Op::Add, {chain.start, total});
  std::swap(last.results, sum->results);
  sum->operands[1] = last.result();
  last.result()->producer = &last;
  total->producer = sum;
  region.nodes.insert(std::ranges::find(region.nodes, &first), before.nodes.begin(), before.nodes.end());
  region.nodes.insert(std::ranges::find(region.nodes, &last) + 1, sum);
  return last.result();
}

class GradientFinder {
 public:
  GradientFinder(Function& function, const Thresholds& thresholds)
      : function_(function), thresholds_(thresholds) {}

  /// Gives whether it changed anything.
  bool run(Region& region) {
    bool changed = false;
    for (const Node* node : region.nodes)
      for (Region* inner : node->regions) changed |= run(*inner);
    const auto isTable = [&](const Value* value) {
      const std::optional<int64_t> bytes = value->type.bytes().asConstant();
      return isFloat(value->dtype()) && bytes && *bytes >= thresholds_.sparseTableBytes;
    };
    // Rewriting one chain adds nodes to others, so each is traced again.
    for (const WriteChain& chain : WriteChain::allIn(region, isTable))
      changed |= rewrite(chain.end(), region);
    return changed;
  }

 private:
  bool hasDenseTerm(const WriteChain& chain) const {
    const Node* maker = chain.start->producer;
    if (!maker || kindOf(maker->op) != OpKind::Elementwise) return false;
    const Uses uses(*function_.body);
    const auto addsFreely = [&](const WriteChain::Link& link) {
      const Node& node = link.node();
      return isWrite(node) && modeOf(node) == Write::Add && !node.origin.asWritten &&
             uses.soleUser(node.operand(0));
    };
    const Node* user = uses.soleUser(chain.end());
    return user && kindOf(user->op) == OpKind::Elementwise && std::ranges::all_of(chain.links, addsFreely) &&
           versionsOfState(function_, 0).contains(chain.start);
  }

  /// Threads share the batch of a loop that adds to a smaller table, each with a copy. A list would prevent
  /// that.
  bool mayBeShared(const WriteChain& chain) const {
    const auto addsBatchInLoop = [&](const WriteChain::Link* write) {
      return !write->first.steps.empty() && elementCount(chain.rowsWrittenBy(write->node())) != 1;
    };
    return chain.start->type.bytes().constantTerm() <= thresholds_.largestWeightBytes &&
           std::ranges::any_of(chain.writes(), addsBatchInLoop);
  }

  bool isListable(const WriteChain& chain) const {
    const auto addsRows = [&](const WriteChain::Link* link) {
      const Node& write = link->node();
      return modeOf(write) == Write::Add &&
             (write.op == Op::Update || write.operands.size() == 2 + chain.rowAxes);
    };
    std::set<std::string> symbols;
    collectSymbols(chain.slots, symbols);
    return isUniformly(chain.start, 0) && chain.rowAxes > 0 && chain.rewrites == 0 && !mayBeShared(chain) &&
           std::ranges::all_of(symbols, isDim) && std::ranges::all_of(chain.writes(), addsRows);
  }

  bool rewrite(Value* gradient, Region& region) {
    const std::optional<WriteChain> chain = WriteChain::endingIn(gradient, region);
    if (!chain) return false;
    if (hasDenseTerm(*chain)) return rewrite(splitDenseTerm(function_.graph, region, *chain), region);
    if (!isListable(*chain)) return false;
    const int64_t rowBytes = Type{gradient->dtype(), chain->rowShape()}.bytes().constantTerm();
    const int64_t mostSlots = gradient->type.bytes().constantTerm() /
                              (thresholds_.sparseRowCopies * rowBytes + thresholds_.sparseSortBytes);
    if (provablyAtMost(mostSlots + 1, chain->slots)) return false;
    const GradientUses uses(function_, region, gradient);
    if (!uses.staysSparse()) return false;

    const RowList list(function_.graph, region, *chain, mostSlots);
    NodeSet undoable = nodesBeforeCommit(*function_.body);
    forEachNode(*function_.body, [&](const Node& node) {
      for (const Region* inner : node.regions)
        if (undoable.contains(&node)) undoable.insert(inner->nodes.begin(), inner->nodes.end());
    });
    ResultRewriter(function_.graph, gradient, uses, list, undoable).run(region);
    return true;
  }

  Function& function_;
  const Thresholds& thresholds_;
};

}  // namespace

void keepGradientsSparse(Function& function, const Target& target) {
  if (!function.writes.empty() && GradientFinder(function, target.thresholds).run(*function.body))
    simplify(function);
}

}  // namespace kiln::passes
