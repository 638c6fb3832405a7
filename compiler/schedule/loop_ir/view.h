#pragma once

#include <optional>
#include <vector>

#include "compiler/schedule/loop_ir/loop_ir.h"

namespace kiln::schedule {

/// offset + Σ strides[axis] * position[axis]. An axis of size 1 has stride 0, so that equal maps look equal.
struct Affine {
  ir::Size offset;
  std::vector<ir::Size> strides;

  /// Adds `factor` times another, over the same axes.
  void addMultiple(const Affine& other, const ir::Size& factor);
  ir::Size at(const std::vector<ir::Size>& position) const;

  auto operator<=>(const Affine&) const = default;
};

/// For each axis of a tensor, its position as a function of the positions in some other shape.
using IndexMap = std::vector<Affine>;

IndexMap identityMap(const ir::Shape& shape);

/// Whether a node's result is its first operand under an affine index map. A `Reshape` that merges axes is
/// not.
bool isAffineView(const ir::Node& node);
/// Where such a node reads its operand when its result is read at `indices`, which depend on `rank` axes.
IndexMap operandIndices(const ir::Node& view, const IndexMap& indices, int rank);

/// Where the elements of a tensor lie.
struct View {
  const Buffer* buffer = nullptr;
  Affine address;

  /// Row-major, with rows `rowPitch` apart if that is given.
  static View dense(const Buffer* buffer, const ir::Shape& shape, std::optional<ir::Size> rowPitch = {});
  /// Whether the elements of each row lie side by side.
  bool hasDenseRows() const;
  bool isDense(const ir::Shape& shape) const;

  View indexed(const IndexMap& indices, int rank) const;
  View windowed(const ir::Window& window) const;
  /// Drops the leading axis.
  View row(const ir::Size& position) const;
  /// Nothing, if the strides do not allow it.
  std::optional<View> reshaped(const ir::Shape& from, const ir::Shape& to) const;

  Pointer pointer(bool writes = false) const { return {buffer, address.offset, writes}; }
  Element element() const { return {buffer, address.offset}; }
  /// The last two axes, as a `kn::Matrix`.
  Expr matrix(bool writes = false) const;

  bool operator==(const View&) const = default;
};

}  // namespace kiln::schedule
