#pragma once

#include "compiler/schedule/fusion/sweep_axes.h"
#include "compiler/support/thresholds.h"

namespace kiln::schedule {

/// How the threads of a GPU share a sweep. A row is a position along the kept axes.
struct GpuAxes {
  enum class Kind : uint8_t {
    Rows,     // `width` neighbouring threads share the reduced positions of a row, if there are any.
    Packs,    // Each thread takes a few neighbouring positions, with wide loads and stores.
    Scatter,  // Positions along the reduced axes may write one element, so `width` threads take them in
              // order.
  };
  Kind kind = Kind::Rows;
  int width = 1;
  /// Each row is cut into this many, which have totals of their own.
  ir::Size parts = 1;
  /// If only the call knows how long the rows are, the kernel chooses its width: a block from this length on.
  /// `width` is then a guess, but more than 1.
  std::optional<int64_t> longRow;
  /// Not negative in the calls whose rows are so few and so long that they had better be cut into parts.
  std::optional<ir::Size> cutMargin;
};

/// Sorts and merges the sweep's axes, and chooses. A lone block has too few threads to cut rows into parts.
GpuAxes chooseGpuAxes(Sweep& sweep, bool hasGrid, const Thresholds& thresholds, const Estimate& estimate);

/// For the calls in which the `cutMargin` of a reduction is not negative.
GpuAxes cutRows(const Sweep& sweep, const GpuAxes& whole, const Thresholds& thresholds);
/// For the sweep that combines the totals of parts.
GpuAxes chooseCombiningAxes(Sweep& sweep, const Thresholds& thresholds, const Estimate& estimate);

ir::Shape keptExtents(const Sweep& sweep);
ir::Shape reducedExtents(const Sweep& sweep);
/// 1 where `margin` is not negative, and otherwise 0.
inline ir::Size indicatorOf(const ir::Size& margin) { return ir::minimum(ir::maximum(margin + 1, 0), 1); }
/// The positions of a shape: none if a size is negative.
ir::Size countOf(const ir::Shape& shape);

/// Long `f32` sums are taken in `f64`.
ir::DType totalDType(const Sweep& sweep, const Sweep::Output& output, const GpuAxes& axes);

}  // namespace kiln::schedule
