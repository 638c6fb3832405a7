#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "compiler/analysis/accumulators.h"
#include "compiler/analysis/predicates.h"
#include "compiler/analysis/uses.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"

namespace kiln::batching {

/// Work for each row that repays gathering the rows which need it.
inline constexpr double kLeastGatheredWork = 256;

/// The batching transform, which JAX calls `vmap`. It copies code that was written for one row, so that it
/// runs for many at once along a new leading axis. A row may be an example, a step of a loop or a column of a
/// Jacobian.
///
///     h: f32[128]                           h: f32[R, 128]
///     for x in xs {                    =>   for x in transpose(xs) {
///       h = tanh(x @ u + h @ w)               h = select(active, tanh(x @ u + h @ w), h)
///       break if h[0] > 1                     active &= h[:, 0] <= 1; break if not any(active)
///     }                                     }
///
/// A value has up to three forms: `shared` if it is the same in every row, `batched`, and `summed` over the
/// rows. The last spares a gradient of weights its axis of rows. All are built freely, and dead code removes
/// the unused.
///
/// Rows that have left a loop, or taken the other side of a cheap branch, are *masked*. They go on computing,
/// but fail no check, start no loop and add to no sum. An expensive branch runs on just the rows that take
/// it.
class Batcher {
 public:
  /// For nodes of `original`, whose rows are one piece of `tiles`.
  Batcher(ir::TileBuilder& tiles, const ir::Region& original, const ir::ValueSet& varying);

  /// Whether `add` takes the node and all that it holds.
  static bool accepts(const ir::Node& node);

  void map(const ir::Value* value, ir::Value* batched) { batched_[value] = batched; }
  /// Makes the rows the steps of a loop from `start` on. Its sequences must hold just those.
  void mapSteps(const ir::Loop& loop, const ir::Size& start);
  /// Has `add` keep up the summed form of each of these sums.
  void trackSums(const analysis::RunningSums& sums);
  /// For a carry that all the rows add to, and that has only a summed form.
  void mapTotal(const ir::Value* current, ir::Value* total);

  ir::Value* shared(ir::Value* value) const { return common_->shared[value]; }
  ir::Value* batched(ir::Value* value);
  /// Over the rows that are not masked.
  ir::Value* summed(ir::Value* value);

  void add(const ir::Node& node);
  /// For nodes without regions whose results may hold anything in the rows where one of the predicates fails.
  void addWhere(const std::vector<const ir::Node*>& nodes, const analysis::Conjunction& predicates);
  /// Makes the node's summed form available without its batched one. It must be `isSummable`.
  void addSum(const ir::Node& node) { common_->summable.insert(&node); }
  /// Whether the sum of a node's rows is cheaper than the rows, given the nodes before it of which that is
  /// true.
  static bool isSummable(const ir::Node& node, const ir::ValueSet& varying, const ir::NodeSet& summable);

  /// Takes the values that are carried through some of the rows, and gives their new values.
  using Subset = std::function<ir::Values(Batcher& subset, const ir::Values& carried)>;
  /// Runs `body` on the first `count` rows, unless there are none.
  ir::Values onFirstRows(ir::Value* count, const ir::Values& carried, const Subset& body);
  /// In a subset: `whole` with the subset's rows replaced.
  ir::Value* writeRows(ir::Value* whole, ir::Value* rows);

  ir::Builder& builder() { return builder_; }

 private:
  /// What the batchers of nested regions and of subsets have in common.
  struct Common {
    const ir::ValueSet& varying;
    ir::Size mostRows;
    analysis::Uses uses;
    ir::Cloner shared;
    ir::NodeSet summable;
    std::unordered_map<const ir::Value*, ir::Value*> previousSums;
  };

  /// For the same rows in a nested region.
  Batcher(Batcher& parent, const ir::Builder& builder);

  bool varies(const ir::Value* value) const { return common_->varying.contains(value); }
  bool isRunningSum(const ir::Value* value) const { return common_->previousSums.contains(value); }
  void mapSum(const ir::Value* value, ir::Value* total) { summed_[value] = total; }
  void addAll(const ir::Region& region);
  void addOperation(const ir::Node& node);
  void addToRunningSum(const ir::Node& node);
  ir::Value* expandSum(const ir::Node& node);
  ir::Value* zeroWhereMasked(ir::Value* rows);
  /// The rows that are not masked and in which the predicates hold.
  ir::Value* rowsWhere(const analysis::Conjunction& predicates);
  ir::Values onRowsWhere(const analysis::Conjunction& predicates, const ir::Values& carried,
                         const Subset& body);
  ir::Values onRows(ir::Value* count, ir::Value* picks, const ir::Values& carried, const Subset& body);

  // In batch_branches.cpp.
  void addCheck(const ir::Node& check);
  void addUniformArms(const ir::Node& node);
  void addDivergentIf(const ir::Node& node);
  ir::Values addArm(const ir::Node& node, const ir::Region& arm, const ir::Values& totals);
  ir::Values runningSumsOf(const ir::Node& node) const;
  // In batch_loop.cpp.
  class LoopBatcher;
  void addLoop(const ir::Node& node);

  ir::Builder builder_;
  ir::Size rows_;
  std::shared_ptr<Common> common_;
  Batcher* parent_ = nullptr;
  ir::Value* mask_ = nullptr;        // False in the masked rows. Null if there are none.
  const ir::Value* exit_ = nullptr;  // In a loop's step, the original condition on which a row leaves.
  ir::Value* picks_ = nullptr;       // In a subset, its rows among the parent's. Null if they are the first.
  std::unordered_map<const ir::Value*, ir::Value*> batched_;
  std::unordered_map<const ir::Value*, ir::Value*> summed_;
  /// For a loop's steps, the most that any row ran.
  std::unordered_map<const ir::Value*, ir::Value*> mostSteps_;
};

}  // namespace kiln::batching
