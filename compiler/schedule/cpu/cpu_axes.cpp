#include "compiler/schedule/cpu/cpu_axes.h"

#include <algorithm>
#include <cmath>

#include "compiler/schedule/cpu/transposed_blocks.h"
#include "compiler/schedule/lowering/size_classes.h"

namespace kiln::schedule {
namespace {

using ir::Axes;
using ir::Size;
using Kind = Sweep::Term::Kind;

constexpr double kMaxUnrolledCost = 800;
/// A reduction this cheap waits for its own additions unless it keeps several running.
constexpr int kLightCost = 16;
/// A costlier body, such as one `exp`, is a chain too long for the processor to overlap with the next. Beyond
/// this cost it has enough independent work, and no registers to spare.
constexpr int kMaxPairedCost = 256;
constexpr double kMinStagedReuse = 4;
constexpr int kLaneByLaneCost = 48;
/// Elements that are no further apart are picked out of whole vectors.
constexpr int64_t kMostInterleaved = 4;
constexpr int kMigrationCost = 32;

bool goesLaneByLane(const Sweep::Access& access, const CpuAxes& axes) {
  if (!access.view.buffer) return false;
  const Size& stride = access.view.address.strides[*axes.vector];
  const bool isStrided = stride != 0 && stride != 1 && stride != -1;
  const bool onlyMasks = stride != -1 && !(access.extraOffset && axes.varying[*access.extraOffset]);
  return isStrided || (access.indirectionVaries(axes.varying) && !onlyMasks);
}

class Chooser {
 public:
  Chooser(Sweep& sweep, int vectorBytes, const Thresholds& thresholds, const Estimate& estimate)
      : sweep_(sweep),
        thresholds_(thresholds),
        accesses_(sweep.accesses()),
        small_(hasAtMost(sweep.extents, thresholds.maxUnrolledPositions)) {
    for (const Sweep::Access* access : accesses_) {
      // Totals are wider than their terms, which should still fill the vectors.
      const auto isTotal = [&](const Sweep::Output& output) {
        return output.accumulates && output.access.view == access->view;
      };
      if (access->view.buffer && std::ranges::none_of(sweep.outputs, isTotal))
        widestBytes_ = std::max(widestBytes_, ir::bytesOf(access->view.buffer->dtype));
    }
    nativeLanes_ = vectorBytes / widestBytes_;
    for (const Size& extent : sweep.extents) extents_.push_back(std::max(estimate(extent), 1.0));
  }

  CpuAxes choose() const {
    CpuAxes best = along(std::nullopt);
    for (int axis = extents_.size() - 1; axis >= 0; --axis) {
      CpuAxes candidate = along(axis);
      if (canVectorize(candidate) && costOf(candidate) < costOf(best)) best = std::move(candidate);
    }
    best.unrolled = small_ && bodies(best, nullptr) * sweep_.cost() <= kMaxUnrolledCost;
    best.codeSize = (best.unrolled ? bodies(best, nullptr) : 2) * sweep_.cost();
    if (best.unrolled) best.rolled = rolledAxis(best);
    if (best.rolled) best.codeSize /= extents_[*best.rolled];
    if (best.vector && !best.unrolled) best.lanes = widened(best);
    for (size_t i = 0; i < sweep_.terms.size() && best.vector && !best.unrolled; ++i) {
      const Sweep::Access& access = sweep_.terms[i].access;
      if (goesLaneByLane(access, best) && isWorthStaging(access)) best.staged.push_back(i);
    }
    if (best.vector && !best.unrolled) best.acrossBlocks = axisAcrossBlocks(best);
    if (mayHaveShortRows(best)) best.shortRowLanes = nativeLanes_;
    best.cycleShare = cycleShare(best);
    best.shared = sharedAxis(best);
    return best;
  }

 private:
  CpuAxes along(std::optional<int> axis) const {
    CpuAxes axes{{{.vector = axis, .varying = sweep_.termsVaryingAlong(axis)}}};
    if (!axis) return axes;
    const auto length = sweep_.extents[*axis].asConstant();
    const bool inRegisters = length && *length <= thresholds_.maxRegisterElements && small_;
    axes.lanes = inRegisters ? lanesForRow(*length)
                             : std::min(nativeLanes_, length ? lanesForRow(*length) : nativeLanes_);
    return axes;
  }

  bool canVectorize(const CpuAxes& axes) const {
    if (axes.lanes == 1 || (sweep_.ordered && *axes.vector + 1 != extents_.size())) return false;
    return std::all_of(sweep_.outputs.begin(), sweep_.outputs.end(), [&](const Sweep::Output& output) {
      const bool moves = output.access.view.address.strides[*axes.vector] != 0;
      return output.combiner || (moves && !output.access.indirectionVaries(axes.varying));
    });
  }

  /// How often the body runs; or how many different places `access` touches.
  double bodies(const CpuAxes& axes, const Sweep::Access* access) const {
    double count = 1;
    for (size_t axis = 0; axis < extents_.size(); ++axis) {
      if (access && access->view.address.strides[axis] == 0) continue;
      count *= axis == axes.vector ? std::ceil(extents_[axis] / axes.lanes) : extents_[axis];
    }
    return count;
  }

  /// A scatter reads back what it has written, which a copy made beforehand would miss.
  bool isWorthStaging(const Sweep::Access& access) const {
    const auto writesIt = [&](const Sweep::Output& output) { return output.access.view == access.view; };
    return !access.isIndirect() && std::none_of(sweep_.outputs.begin(), sweep_.outputs.end(), writesIt) &&
           bodies({}, nullptr) >= kMinStagedReuse * bodies({}, &access);
  }

  double costOf(const CpuAxes& axes) const {
    const double registers = std::max(1, axes.lanes / nativeLanes_);
    double cost = bodies(axes, nullptr) * sweep_.cost() * registers;
    if (!axes.vector) return cost;
    for (const Sweep::Access* access : accesses_) {
      if (!goesLaneByLane(*access, axes)) continue;
      // Straight-line code builds each vector once, however often it is used, and so does staging.
      const double lanesInUse = std::min<double>(axes.lanes, extents_[*axes.vector]);
      const bool isInterleaved =
          !small_ && !access->isIndirect() &&
          ir::hasAtMost({access->view.address.strides[*axes.vector]}, kMostInterleaved);
      cost += bodies(axes, small_ || isWorthStaging(*access) ? access : nullptr) * lanesInUse *
              (isInterleaved ? 0.5 : 1.5);
    }
    for (const Sweep::Output& output : sweep_.outputs) {
      if (!output.combiner || !isReduced(sweep_, *axes.vector)) continue;
      cost += bodies(axes, &output.access) * 2 * std::log2(axes.lanes);
    }
    return cost;
  }

  /// Written out in full, a reduction of several rows spills its registers, and a few of them overflow the
  /// processor's cache of decoded instructions. So its outermost loop stays.
  std::optional<int> rolledAxis(const CpuAxes& axes) const {
    if (sweep_.reducedAxes.empty() || costOf(axes) <= thresholds_.maxUnrolledReduction) return std::nullopt;
    Axes order = ir::otherAxes(sweep_.reducedAxes, extents_.size());
    order.insert(order.end(), sweep_.reducedAxes.begin(), sweep_.reducedAxes.end());
    std::erase(order, axes.vector);
    return order.empty() ? std::nullopt : std::optional(order.front());
  }

  int chainsWanted(int vectorAxis) const {
    const int cost = sweep_.cost();
    if (cost <= kLightCost) return sweep_.reducedAxes.empty() ? 1 : 4;
    // Many rows that turn out to be short would only get more idle lanes. A reduction has another loop for
    // those.
    const bool mayIdle =
        !sweep_.extents[vectorAxis].isConstant() && extents_.size() > 1 && !isReduced(sweep_, vectorAxis);
    return cost <= kMaxPairedCost && !mayIdle ? 2 : 1;
  }

  /// Vectors wider than the hardware's are independent chains of work, which hide each other's latency.
  int widened(const CpuAxes& axes) const {
    const auto isSlow = [&](const Sweep::Access* access) {
      return goesLaneByLane(*access, axes) && !isWorthStaging(*access);
    };
    if (std::any_of(accesses_.begin(), accesses_.end(), isSlow)) return axes.lanes;
    const double extent = extents_[*axes.vector];
    int lanes = axes.lanes;
    const int most = nativeLanes_ * chainsWanted(*axes.vector);
    // Across a row, idle lanes only cost; down columns, one wide pass beats two narrow ones.
    const double lanesPerElement = isReduced(sweep_, *axes.vector) ? 0.25 : 1;
    while (lanes < most && lanes < extent * lanesPerElement) lanes *= 2;
    return lanes;
  }

  /// Wide vectors and sums in blocks suit long rows, and would be most of the work of a short one.
  bool mayHaveShortRows(const CpuAxes& axes) const {
    if (!axes.vector || sweep_.reducedAxes.empty() || sweep_.extents[*axes.vector].isConstant()) return false;
    if (!isReduced(sweep_, *axes.vector)) return axes.lanes > nativeLanes_;
    return extents_.size() > 1 && sweep_.cost() <= kMaxPairedCost;
  }

  /// The axis along which a load lies that is strided along the vector axis, if both may be long.
  std::optional<int> axisAcrossBlocks(const CpuAxes& axes) const {
    const auto isLong = [&](int axis) { return extents_[axis] >= thresholds_.minTransposedSide; };
    if (std::ranges::any_of(sweep_.outputs, &Sweep::Output::accumulates)) return std::nullopt;
    if (!sweep_.reducedAxes.empty() || sweep_.ordered || small_ || !isLong(*axes.vector)) return std::nullopt;
    for (size_t i = 0; i < sweep_.terms.size(); ++i) {
      for (size_t axis = 0; axis < extents_.size() && std::ranges::count(axes.staged, i) == 0; ++axis)
        if (isLong(axis) && liesAcross(sweep_.terms[i].access, *axes.vector, axis)) return axis;
    }
    return std::nullopt;
  }

  /// Data that changes cores takes as long as much arithmetic. So all light sweeps count alike, and those
  /// over one shape are all shared or all not.
  int cycleShare(const CpuAxes& axes) const {
    if (!axes.vector) return sweep_.cost() * kSharesPerCycle / 2;
    int cost = sweep_.cost();
    for (const Sweep::Access* access : accesses_) cost += goesLaneByLane(*access, axes) ? kLaneByLaneCost : 0;
    return std::max(cost - kMigrationCost, kLightCost) * widestBytes_ / 4;
  }

  std::optional<int> sharedAxis(const CpuAxes& axes) const {
    if (axes.unrolled || std::ranges::any_of(sweep_.outputs, &Sweep::Output::accumulates) ||
        hasAtMost(sweep_.extents, thresholds_.minSharedWork / sweep_.cost()))
      return std::nullopt;
    constexpr double kEnoughPieces = 8;
    std::optional<int> best;
    double mostPieces = 1;
    for (const int axis : ir::otherAxes(sweep_.reducedAxes, extents_.size())) {
      // Threads that scatter into the two ends of short rows would fight over cache lines.
      if (collides(sweep_, axis) || (sweep_.ordered && axis + 1 == std::ssize(extents_))) continue;
      const double pieces = std::min(extents_[axis] / (axis == axes.vector ? axes.lanes : 1), kEnoughPieces);
      if (pieces > mostPieces) best = axis, mostPieces = pieces;
    }
    return best;
  }

  const Sweep& sweep_;
  const Thresholds& thresholds_;
  std::vector<Sweep::Access*> accesses_;
  bool small_;
  int widestBytes_ = 4;
  int nativeLanes_;
  std::vector<double> extents_;
};

}  // namespace

CpuAxes chooseCpuAxes(Sweep& sweep, int vectorBytes, const Thresholds& thresholds, const Estimate& estimate) {
  normalizeAxes(sweep, estimate);
  return Chooser(sweep, vectorBytes, thresholds, estimate).choose();
}

}  // namespace kiln::schedule
