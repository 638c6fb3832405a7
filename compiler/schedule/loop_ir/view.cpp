#include "compiler/schedule/loop_ir/view.h"

#include <algorithm>

namespace kiln::schedule {
namespace {

using ir::Axes;
using ir::Shape;
using ir::Size;

/// Neighbouring axes before and after a reshape that hold the same elements. Axes of size 1 are left out.
struct AxisGroup {
  Axes from;
  Axes to;
};

std::vector<AxisGroup> groupAxes(const Shape& from, const Shape& to) {
  const Axes fromAxes = longAxes(from);
  const Axes toAxes = longAxes(to);
  std::vector<AxisGroup> groups;
  Size fromCount = 1;
  Size toCount = 1;
  for (size_t i = 0, j = 0; i < fromAxes.size() || j < toAxes.size();) {
    if (fromCount == toCount) {
      groups.emplace_back();
      fromCount = toCount = 1;
    }
    const bool fromIsBehind = groups.back().from.empty() || ir::exactQuotient(toCount, fromCount);
    if (j == toAxes.size() || (i < fromAxes.size() && fromIsBehind)) {
      fromCount *= from[groups.back().from.emplace_back(fromAxes[i++])];
    } else {
      toCount *= to[groups.back().to.emplace_back(toAxes[j++])];
    }
  }
  return groups;
}

IndexMap windowIndices(const ir::Window& window, const IndexMap& indices, int rank) {
  IndexMap result;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    result.push_back({window.starts[axis], std::vector<Size>(rank)});
    result.back().addMultiple(indices[axis], window.steps[axis]);
  }
  return result;
}

}  // namespace

void Affine::addMultiple(const Affine& other, const Size& factor) {
  offset += other.offset * factor;
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] += other.strides[axis] * factor;
}

Size Affine::at(const std::vector<Size>& position) const {
  Size sum = offset;
  for (size_t axis = 0; axis < strides.size(); ++axis) sum += strides[axis] * position[axis];
  return sum;
}

IndexMap identityMap(const Shape& shape) {
  IndexMap indices(shape.size(), Affine{0, std::vector<Size>(shape.size())});
  for (const int axis : longAxes(shape)) indices[axis].strides[axis] = 1;
  return indices;
}

bool isAffineView(const ir::Node& node) {
  if (node.op == ir::Op::Reshape) {
    const auto groups = groupAxes(node.operand(0)->shape(), node.result()->shape());
    return std::all_of(groups.begin(), groups.end(),
                       [](const AxisGroup& group) { return group.from.size() == 1; });
  }
  return ir::kindOf(node.op) == ir::OpKind::View;
}

IndexMap operandIndices(const ir::Node& view, const IndexMap& indices, int rank) {
  IndexMap result(view.operand(0)->rank(), Affine{0, std::vector<Size>(rank)});
  switch (view.op) {
    case ir::Op::Slice: return windowIndices(view.get<ir::Window>(), indices, rank);
    case ir::Op::Broadcast:
      for (size_t axis = 0; axis < result.size(); ++axis)
        result[axis] = indices[view.get<ir::Broadcasting>().axes[axis]];
      return result;
    case ir::Op::Transpose:
      for (size_t axis = 0; axis < result.size(); ++axis) result[view.get<Axes>()[axis]] = indices[axis];
      return result;
    case ir::Op::Reshape:
      for (const AxisGroup& group : groupAxes(view.operand(0)->shape(), view.result()->shape())) {
        Size stride = 1;
        for (auto axis = group.to.rbegin(); axis != group.to.rend(); ++axis) {
          result[group.from[0]].addMultiple(indices[*axis], stride);
          stride *= view.result()->shape()[*axis];
        }
      }
      return result;
    default: return indices;
  }
}

View View::dense(const Buffer* buffer, const Shape& shape, std::optional<Size> rowPitch) {
  View view{buffer, {0, std::vector<Size>(shape.size())}};
  Size stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    view.address.strides[axis] = stride;
    stride *= rowPitch.value_or(shape[axis]);
    rowPitch.reset();
  }
  return view;
}

bool View::isDense(const Shape& shape) const {
  return address.strides == dense(buffer, shape).address.strides;
}

bool View::hasDenseRows() const {
  const auto last = std::find_if(address.strides.rbegin(), address.strides.rend(),
                                 [](const ir::Size& stride) { return stride != 0; });
  return last == address.strides.rend() || *last == 1;
}

View View::indexed(const IndexMap& indices, int rank) const {
  View view{buffer, {address.offset, std::vector<Size>(rank)}};
  for (size_t axis = 0; axis < indices.size(); ++axis)
    view.address.addMultiple(indices[axis], address.strides[axis]);
  return view;
}

View View::windowed(const ir::Window& window) const {
  const int rank = window.shape.size();
  return indexed(windowIndices(window, identityMap(window.shape), rank), rank);
}

View View::row(const Size& position) const {
  return {
      buffer,
      {address.offset + position * address.strides[0], {address.strides.begin() + 1, address.strides.end()}}};
}

Expr View::matrix(bool writes) const {
  return aggregate(std::string(writes ? "Matrix<" : "Matrix<const ") + typeName(buffer->dtype) + ">",
                   {pointer(writes), address.strides.end()[-2], writes ? 1 : address.strides.back()});
}

std::optional<View> View::reshaped(const Shape& from, const Shape& to) const {
  View view{buffer, {address.offset, std::vector<Size>(to.size())}};
  for (const AxisGroup& group : groupAxes(from, to)) {
    for (size_t i = 1; i < group.from.size(); ++i) {
      const int inner = group.from[i];
      if (address.strides[group.from[i - 1]] != address.strides[inner] * from[inner]) return std::nullopt;
    }
    Size stride = group.from.empty() ? 1 : address.strides[group.from.back()];
    for (auto axis = group.to.rbegin(); axis != group.to.rend(); ++axis) {
      view.address.strides[*axis] = stride;
      stride *= to[*axis];
    }
  }
  return view;
}

}  // namespace kiln::schedule
