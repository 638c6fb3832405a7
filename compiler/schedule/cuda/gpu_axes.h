#pragma once

#include "compiler/schedule/fusion/sweep_axes.h"
#include "compiler/support/thresholds.h"

namespace kiln::schedule {

/// How the threads of a GPU share a sweep. A row is a position along the kept axes.
struct GpuAxes {
  enum class Kind : uint8_t {
    Rows,     // `width` neighbouring threads share the reduced positions of a row, if there are any.
    Packs,    // Each thread takes a few neighbouring positions, with wide loads and stores.
    Scatter,  // Positions along the reduced axes may write one element, so one thread visits them in order.
  };
  Kind kind = Kind::Rows;
  int width = 1;
  /// Each row is cut into this many, which have totals of their own; or for a scatter, the elements are
  /// dealt out between this many owners.
  ir::Size parts = 1;
};

/// Sorts and merges the sweep's axes, and chooses. A lone block has too few threads to cut rows into parts.
GpuAxes chooseGpuAxes(Sweep& sweep, bool hasGrid, const Thresholds& thresholds, const Estimate& estimate);

ir::Shape keptExtents(const Sweep& sweep);
ir::Shape reducedExtents(const Sweep& sweep);
/// The positions of a shape: none if a size is negative.
ir::Size countOf(const ir::Shape& shape);

/// Long `f32` sums are taken in `f64`.
ir::DType totalDType(const Sweep& sweep, const Sweep::Output& output, const GpuAxes& axes);

}  // namespace kiln::schedule
