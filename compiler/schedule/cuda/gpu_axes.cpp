#include "compiler/schedule/cuda/gpu_axes.h"

#include <algorithm>
#include <bit>

#include "codegen_templates/cuda/kernel_frame.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// Fewer threads than this leave a large GPU partly idle.
constexpr int64_t kEnoughThreads = 1 << 16;
constexpr int64_t kMostParts = 1024;
/// A thread may add up this many terms in `f32`.
constexpr int64_t kMostNarrowTerms = 128;
/// A costlier sweep is not bound by memory, and its body is too long to repeat for each lane of a pack.
constexpr int kMostPackedCost = 40;
/// A prime, so that offsets with any stride reach every owner.
constexpr int64_t kScatterOwners = 31;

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

/// Neighbouring threads should read neighbouring elements: along a row if that is how it lies, else across
/// rows.
int widthOfRows(const Sweep& sweep, const Estimate& estimate, const Thresholds& thresholds) {
  const bool liesAlongRows = sweep.reducedAxes.back() + 1 == sweep.extents.size() &&
                             std::any_of(sweep.terms.begin(), sweep.terms.end(),
                                         [](const Sweep::Term& term) { return movesDensely(term.access); });
  if (!liesAlongRows && !hasAtMost(keptExtents(sweep), kn::kWarpThreads / 2)) return 1;
  const double length = estimate(countOf(reducedExtents(sweep)));
  const double longRow = hasAtMost(keptExtents(sweep), 1) ? kn::kBlockThreads / 2.0 : thresholds.longRow;
  if (length >= longRow) return kn::kBlockThreads;
  return std::bit_floor(static_cast<unsigned>(std::clamp<double>(length / 2, 1, kn::kWarpThreads)));
}

/// It depends on shapes alone, so rounding does too.
Size partsOfRows(const Sweep& sweep, int width, const Thresholds& thresholds) {
  const Size rows = countOf(keptExtents(sweep));
  const bool mayBeFew = rows.isConstant() ? rows.constantTerm() * width < kEnoughThreads / 4 : width == 1;
  if (!mayBeFew || hasAtMost(reducedExtents(sweep), 4 * thresholds.termsPerThread * width)) return 1;
  const Size wanted = ir::minimum(ir::floorDiv(kEnoughThreads / width, rows), kMostParts);
  const Size useful = ir::floorDiv(countOf(reducedExtents(sweep)), thresholds.termsPerThread * width);
  return ir::maximum(ir::minimum(wanted, useful), 1);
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
    const bool hasOwners = hasGrid && sweep.outputs[0].access.extraOffset &&
                           !hasAtMost(reducedExtents(sweep), thresholds.mostSerialScatter);
    return {GpuAxes::Kind::Scatter, 1, hasOwners ? kScatterOwners : 1};
  }
  const int width = widthOfRows(sweep, estimate, thresholds);
  return {GpuAxes::Kind::Rows, width, hasGrid ? partsOfRows(sweep, width, thresholds) : 1};
}

ir::DType totalDType(const Sweep& sweep, const Sweep::Output& output, const GpuAxes& axes) {
  const ir::DType dtype = sweep.terms[output.term].dtype;
  const bool isLong = !hasAtMost(reducedExtents(sweep), kMostNarrowTerms * axes.width);
  return isSingle(dtype) && output.combiner == ir::Combiner::Sum && isLong ? ir::DType::F64 : dtype;
}

}  // namespace kiln::schedule
