#pragma once

#include <optional>
#include <vector>

#include "compiler/schedule/cpu_axes.h"

namespace kiln::schedule {

/// Writes the statements for one position of a sweep, or for one vector of positions.
class CpuBody {
 public:
  /// `count` is the number of lanes in use, if it might not be all.
  CpuBody(const Sweep& sweep, const CpuAxes& axes, std::vector<ir::Size> position,
          std::optional<ir::Size> count, Declarations& declarations, Block& block);

  /// Computes every term, stores the plain outputs, and combines each other into its accumulator.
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
  bool varies(std::optional<int> term) const { return term && axes_.varying[*term]; }
  ir::Size strideOf(const Sweep::Access& access) const;
  bool coversWholeVector(const Sweep::Access& access) const;
  std::optional<int64_t> laneByLaneCount(const Sweep::Access& access) const;
  std::string withLanes(std::string_view function) const;

  const Sweep& sweep_;
  const CpuAxes& axes_;
  std::vector<ir::Size> position_;
  std::optional<ir::Size> count_;
  Declarations& declarations_;
  Block& block_;
  int dearFunctions_;
  std::vector<Expr> terms_;
};

/// Two values joined by a combiner.
Expr combine(ir::Combiner combiner, ir::DType dtype, Expr a, Expr b);
Expr cast(Expr value, ir::DType dtype);
/// `value` in each lane; itself for one lane.
Expr splat(Expr value, int lanes);

}  // namespace kiln::schedule
