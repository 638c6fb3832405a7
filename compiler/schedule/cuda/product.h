#pragma once

#include "compiler/schedule/cuda/gpu_axes.h"

namespace kiln::schedule {

/// result[batch…, rows, columns] = left[batch…, rows, depth] right[batch…, depth, columns]
struct Product {
  View left;
  View right;
  View result;
  ir::Shape shape;  // Of the result.
  ir::Size depth;
  const ir::Node* node;

  const ir::Size& rows() const { return shape.end()[-2]; }
  const ir::Size& columns() const { return shape.back(); }
};

/// A product as a reduction, for a lone block. That would wait for memory at every tile of a tiled product,
/// where a reduction has many loads under way and finds the weights of a loop in its cache.
struct SumOfProducts {
  Sweep sweep;
  GpuAxes axes;
};

SumOfProducts asSum(const Product& product, const Estimate& estimate);

/// Adds the terms that read an operand as `dtype`, and gives the last.
int addWidenedLoad(Sweep& sweep, Sweep::Access access, ir::DType dtype);

/// Whether a `Matmul` reads a narrow matrix for so few rows or columns that it is best done as a sum.
bool streamsNarrowMatrix(const ir::Node& product, const Thresholds& thresholds);

}  // namespace kiln::schedule
