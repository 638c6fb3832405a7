#pragma once

#include <optional>
#include <vector>

#include "compiler/schedule/fusion/sweep.h"

namespace kiln::schedule {

/// The axis of a sweep that is taken a vector at a time, if any is.
struct VectorAxis {
  std::optional<int> vector;
  int lanes = 1;
  bool unrolled = false;      // All axes are, so that the sweep is straight-line code.
  std::vector<bool> varying;  // For each term, whether it changes along the vector axis.
  /// Whether to write whole vectors past the caches, if that is ever so.
  std::optional<Expr> streams;
};

/// Writes the statements for one position of a sweep, or for one vector of positions.
class SweepBody {
 public:
  /// `count` is the number of lanes in use, if it might not be all.
  SweepBody(const Sweep& sweep, std::vector<ir::Size> position, Declarations& declarations, Block& block,
            VectorAxis axes = {}, std::optional<ir::Size> count = {});

  /// Computes the terms as far as one, and gives that.
  Expr computeUpTo(int last);
  /// Later statements go to a block inside the present one.
  void continueIn(Block& block) { block_ = &block; }
  /// Computes the remaining terms, stores the plain outputs, and combines each other into its accumulator.
  void emit(const std::vector<const Variable*>& accumulators);
  /// `value` has all lanes if the access moves along the vector axis.
  void store(const Sweep::Access& access, Expr value);

 private:
  Expr evaluate(int index);
  Expr applied(ir::Op op, ir::DType dtype, const std::vector<int>& operands, bool varying) const;
  Expr loadScalar(const Sweep::Access& access) const;
  Expr loadVector(const Sweep::Access& access) const;
  Expr gatherVector(const Sweep::Access& access) const;
  Expr accumulated(const Variable* accumulator, const Sweep::Output& output) const;

  Expr pointerTo(const Sweep::Access& access, bool writes) const;
  Expr vectorOf(int term) const;
  bool varies(std::optional<int> term) const { return term && axes_.vector && axes_.varying[*term]; }
  ir::Size strideOf(const Sweep::Access& access) const;
  bool coversWholeVector(const Sweep::Access& access) const;
  bool loadsNextRow(const Sweep::Access& output) const;
  std::optional<int64_t> laneByLaneCount(const Sweep::Access& access) const;
  std::string withLanes(std::string_view function) const;

  const Sweep& sweep_;
  VectorAxis axes_;
  std::vector<ir::Size> position_;
  std::optional<ir::Size> count_;
  Declarations& declarations_;
  Block* block_;
  std::vector<bool> isRead_;
  int expensiveFunctions_;
  std::vector<Expr> terms_;
};

/// Two values joined by a combiner.
Expr combine(ir::Combiner combiner, ir::DType dtype, Expr a, Expr b);
/// The function of the templates that combines the lanes of a vector, or the threads of a group.
const char* reductionName(ir::Combiner combiner);
Expr cast(Expr value, ir::DType dtype);
/// `value` in each lane; itself for one lane.
Expr splat(Expr value, int lanes);

}  // namespace kiln::schedule
