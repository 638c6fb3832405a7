#include "compiler/tapes/streams/split_joins.h"

#include <algorithm>
#include <numeric>

#include "compiler/batching/row_copier.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/dead_code.h"

namespace kiln::tapes {
namespace {

using namespace batching;
using namespace ir;

class JoinSplitter {
 public:
  explicit JoinSplitter(const Function& function) : variables_(variablesIn(*function.body)) {}

  /// A value that has been split is joined again, for any reader that needs it whole.
  std::optional<Values> rewrite(Builder& builder, const Node& node) {
    if (node.results.size() != 1 || variables_.contains(node.result())) return std::nullopt;
    if (joinsLoops(node)) {
      const int axis = node.get<Along>().axis;
      Join& join = joins_[node.result()] = {Sharding::rows(axis), node.operands};
      for (const Value* part : node.operands) join.extents.push_back(part->shape()[axis]);
      return std::nullopt;
    }
    const auto first =
        std::ranges::find_if(node.operands, [&](const Value* value) { return joins_.contains(value); });
    if (first == node.operands.end()) return std::nullopt;
    const Join join = joins_.at(*first);
    const Size extent = std::accumulate(join.extents.begin(), join.extents.end(), Size());
    const std::optional<Split> split =
        splitReading(node, extent, first - node.operands.begin(), join.sharding);
    if (!split || !suits(node, *split, join)) return std::nullopt;

    const Values parts = copyForEachPart(builder, node, *split, join.extents);
    const Sharding& sharding = split->results[0];
    if (sharding.isPartial()) {
      const auto add = [&](Value* a, Value* b) { return builder.add(Op::Add, {a, b}); };
      return Values{std::accumulate(parts.begin() + 1, parts.end(), parts[0], add)};
    }
    Value* whole = builder.add(Op::Concat, parts, Along{sharding.axis});
    joins_[whole] = {sharding, parts, join.extents};
    return Values{whole};
  }

 private:
  struct Join {
    Sharding sharding;
    Values parts;
    Shape extents;
  };

  static bool joinsLoops(const Node& node) {
    if (node.op != Op::Concat) return false;
    NodeSet loops;
    bool hasOtherRows = false;
    for (const Value* part : node.operands) {
      const Value* rows = behindViews(part);
      const std::vector<Output> outputs =
          rows->producerIf(Op::Loop) ? Loop::of(*rows->producer).outputs : std::vector<Output>{};
      if (std::ranges::find(outputs, rows, &Output::whole) != outputs.end()) {
        loops.insert(rows->producer);
      } else {
        hasOtherRows = true;
      }
    }
    return loops.size() > 1 || (loops.size() == 1 && hasOtherRows && node.get<Along>().axis == 0);
  }

  bool suits(const Node& node, const Split& split, const Join& join) const {
    const Sharding& result = split.results[0];
    if (result.isRows() ? result.outer != 1
                        : result != Sharding::partial() || !isFloat(node.result()->dtype()))
      return false;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const auto other = joins_.find(node.operand(i));
      if (split.inputs[i].isPartial() ||
          (other != joins_.end() &&
           (other->second.sharding != split.inputs[i] || other->second.extents != join.extents)))
        return false;
    }
    return true;
  }

  Values copyForEachPart(Builder& builder, const Node& node, const Split& split, const Shape& extents) const {
    Values parts;
    Size start;
    for (const Size& extent : extents) {
      RowCopier copier(start, extent);
      for (const Value* operand : node.operands) {
        const auto join = joins_.find(operand);
        if (join != joins_.end())
          copier.record(operand, join->second.parts[parts.size()], join->second.sharding);
      }
      copier.copy(builder, node, split);
      parts.push_back(copier[node.result()]);
      start += extent;
    }
    return parts;
  }

  ValueSet variables_;
  std::unordered_map<const Value*, Join> joins_;
};

}  // namespace

void splitJoinedRows(Function& function) {
  JoinSplitter splitter(function);
  rewriteNodes(function.graph, *function.body,
               [&](Builder& builder, const Node& node) { return splitter.rewrite(builder, node); });
  passes::removeDeadCode(function);
}

}  // namespace kiln::tapes
