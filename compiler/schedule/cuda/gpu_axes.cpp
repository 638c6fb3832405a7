#include "compiler/schedule/cuda/gpu_axes.h"

#include <algorithm>
#include <bit>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/ir/module.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// So many threads keep enough loads under way for a large GPU's memory.
constexpr int64_t kEnoughThreads = 1 << 17;
/// One block combines the parts of a row.
constexpr int64_t kMostParts = 1 << 15;
/// The totals of parts may take this much whatever the budget.
constexpr int64_t kFreeTotals = 512;
/// A light term costs about so much. A thread is worth having for fewer of those that cost more.
constexpr int kLightTermCost = 8;
/// A thread may add up this many terms in `f32`.
constexpr int64_t kMostNarrowTerms = 128;
/// A costlier sweep is not bound by memory, and its body is too long to repeat for each lane of a pack.
constexpr int kMostPackedCost = 40;

bool movesDensely(const Sweep::Access& access) {
  return access.view.buffer && !access.isIndirect() && access.view.address.strides.back() == 1;
}

bool paysToPack(const Sweep& sweep, const Thresholds& thresholds) {
  if (sweep.extents.empty() || sweep.cost() > kMostPackedCost) return false;
  const auto isDense = [](const Sweep::Output& output) { return movesDensely(output.access); };
  const auto isScattered = [](const Sweep::Term& term) {
    if (term.kind != Sweep::Term::Kind::Load) return false;
    return term.access.isIndirect() ||
           (!movesDensely(term.access) && term.access.view.address.strides.back() != 0);
  };
  return !hasAtMost(sweep.extents, thresholds.mostSmallPositions) &&
         !ir::hasAtMost({sweep.extents.back()}, kn::kPackLanes - 1) &&
         std::all_of(sweep.outputs.begin(), sweep.outputs.end(), isDense) &&
         std::none_of(sweep.terms.begin(), sweep.terms.end(), isScattered);
}

bool liesAlongRows(const Sweep& sweep) {
  return sweep.reducedAxes.back() + 1 == sweep.extents.size() &&
         std::ranges::any_of(sweep.terms, [](const Sweep::Term& term) { return movesDensely(term.access); });
}

/// Neighbouring threads should read neighbouring elements: along a row if that is how it lies, else across
/// rows.
int widthOfRows(const Sweep& sweep, const Estimate& estimate, const Thresholds& thresholds) {
  if (!liesAlongRows(sweep) && !hasAtMost(keptExtents(sweep), kn::kWarpThreads / 2)) return 1;
  const double length = estimate(countOf(reducedExtents(sweep)));
  const double longRow = hasAtMost(keptExtents(sweep), 1) ? kn::kBlockThreads / 2.0 : thresholds.longRow;
  if (length >= longRow) return kn::kBlockThreads;
  return std::bit_floor(static_cast<unsigned>(std::clamp<double>(length / 2, 1, kn::kWarpThreads)));
}

/// Each total of a thread that works alone goes through memory, so it should have more terms.
int64_t termsPerThread(const Sweep& sweep, int width, const Thresholds& thresholds) {
  const int64_t most = thresholds.termsPerThread;
  return std::clamp<int64_t>(most * kLightTermCost / sweep.cost(),
                             ir::ceilDiv(most, width == 1 ? 4 : 16).constantTerm(), most);
}

/// Not negative if rows of this width would leave multiprocessors idle, and repay a second launch.
Size cutMargin(const Sweep& sweep, int width, const Thresholds& thresholds) {
  const int64_t terms =
      width == 1 ? 4 * thresholds.termsPerThread
                 : std::max(4 * termsPerThread(sweep, width, thresholds), thresholds.termsPerThread);
  return ir::minimum(
      (thresholds.fewestBlocks - 1) * (kn::kBlockThreads / width) - countOf(keptExtents(sweep)),
      countOf(reducedExtents(sweep)) - terms * width - 1);
}

/// It depends on shapes and the plan alone, so rounding does too.
Size partsOfRows(const Sweep& sweep, int width, const Thresholds& thresholds) {
  Size totals = kEnoughThreads / width;
  if (!ir::provablyAtMost(totals, kFreeTotals)) {
    const Size allowed = ir::floorDiv(Size::symbol(ir::kQuotaSymbol), sizeof(double));
    totals = ir::minimum(totals, ir::maximum(allowed, kFreeTotals));
  }
  const Size wanted = ir::minimum(ir::floorDiv(totals, countOf(keptExtents(sweep))), kMostParts);
  const Size useful =
      ir::floorDiv(countOf(reducedExtents(sweep)), termsPerThread(sweep, width, thresholds) * width);
  return ir::maximum(ir::minimum(wanted, useful), 1);
}

/// For rows that a grid shares, each in one piece.
GpuAxes wholeRows(const Sweep& sweep, const Thresholds& thresholds, const Estimate& estimate) {
  const int width = widthOfRows(sweep, estimate, thresholds);
  const bool isKnown = countOf(reducedExtents(sweep)).isConstant();
  if (!isKnown && hasAtMost(keptExtents(sweep), 1)) return {.width = kn::kBlockThreads};
  if (isKnown || !liesAlongRows(sweep)) return {.width = width};
  return {.width = std::max(width, 2), .longRow = static_cast<int64_t>(thresholds.longRow)};
}

GpuAxes shareRows(const Sweep& sweep, const Thresholds& thresholds, const Estimate& estimate) {
  GpuAxes axes = wholeRows(sweep, thresholds, estimate);
  const bool isLone = hasAtMost(keptExtents(sweep), 1);
  const bool isAcross = !isLone && !liesAlongRows(sweep);
  const int widest = isAcross ? axes.width : kn::kBlockThreads;
  const Size margin = cutMargin(sweep, widest, thresholds);
  if (ir::provablyAtMost(margin, -1)) return axes;
  // Several whole rows may share their launch with the sweeps around them, and the totals of many would be
  // much to store. So the call chooses.
  const bool mayBeMany = !countOf(keptExtents(sweep)).isConstant();
  if (isAcross ? mayBeMany : !isLone && !margin.isConstant()) {
    axes.cutMargin = margin;
    return axes;
  }
  // Rows that lie side by side share their cache lines, and so should share a block.
  const int width = isAcross ? std::min(widest, kn::kWarpThreads) : widest;
  return {.width = width, .parts = partsOfRows(sweep, width, thresholds)};
}

}  // namespace

ir::Shape keptExtents(const Sweep& sweep) {
  return ir::sizesAt(sweep.extents, ir::otherAxes(sweep.reducedAxes, sweep.extents.size()));
}

ir::Shape reducedExtents(const Sweep& sweep) { return ir::sizesAt(sweep.extents, sweep.reducedAxes); }

Size countOf(const ir::Shape& shape) {
  Size count = 1;
  for (const Size& size : shape) count *= ir::maximum(size, 0);
  return count;
}

GpuAxes chooseGpuAxes(Sweep& sweep, bool hasGrid, const Thresholds& thresholds, const Estimate& estimate) {
  sweep.ordered = !sweep.collidingAxes.empty();
  if (sweep.ordered) sweep.reducedAxes = sweep.collidingAxes;
  normalizeAxes(sweep, estimate);
  if (sweep.reducedAxes.empty())
    return {hasGrid && paysToPack(sweep, thresholds) ? GpuAxes::Kind::Packs : GpuAxes::Kind::Rows};
  if (sweep.ordered) {
    const bool isShort = hasAtMost(reducedExtents(sweep), thresholds.mostSerialScatter);
    return {GpuAxes::Kind::Scatter, isShort ? 1 : kn::kBlockThreads};
  }
  return hasGrid ? shareRows(sweep, thresholds, estimate)
                 : GpuAxes{.width = widthOfRows(sweep, estimate, thresholds)};
}

GpuAxes cutRows(const Sweep& sweep, const GpuAxes& whole, const Thresholds& thresholds) {
  const int width = whole.width == 1 ? 1 : kn::kBlockThreads;
  return {.width = width, .parts = partsOfRows(sweep, width, thresholds)};
}

GpuAxes chooseCombiningAxes(Sweep& sweep, const Thresholds& thresholds, const Estimate& estimate) {
  normalizeAxes(sweep, estimate);
  if (sweep.reducedAxes.empty()) return {};
  GpuAxes axes = wholeRows(sweep, thresholds, estimate);
  // There are many parts only where there are few rows, so threads are not short.
  if (axes.longRow) axes.longRow = std::min<int64_t>(*axes.longRow, 2 * kn::kBlockThreads);
  return axes;
}

ir::DType totalDType(const Sweep& sweep, const Sweep::Output& output, const GpuAxes& axes) {
  const ir::DType dtype = sweep.terms[output.term].dtype;
  const bool isLong = !hasAtMost(reducedExtents(sweep), kMostNarrowTerms * axes.width);
  return isSingle(dtype) && output.combiner == ir::Combiner::Sum && isLong ? ir::DType::F64 : dtype;
}

}  // namespace kiln::schedule
