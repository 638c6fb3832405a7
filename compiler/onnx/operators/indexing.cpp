#include <algorithm>

#include "compiler/numpy/making.h"
#include "compiler/numpy/sizes.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/size_folder.h"

namespace kiln::onnx {
namespace {

/// Exporters write "to the end" as the largest 32-bit or 64-bit integer.
constexpr int64_t kFarBound = INT32_MAX;

/// Where a slice's bound points, clamped to [first, last].
Size placeOfBound(numpy::Builder& b, const Size& bound, const Size& size, const Size& first,
                  const Size& last) {
  if (const std::optional<int64_t> number = bound.asConstant()) {
    if (const std::optional<int64_t> length = size.asConstant())
      return minimum(maximum(*number < 0 ? *number + *length : *number, first), last);
    if (*number >= kFarBound || *number <= -kFarBound) {
      if (*number < INT64_MAX / 2 && *number > INT64_MIN / 2)
        b.require(std::abs(*number) - size, "an axis of size {} is too long for this Slice", {size});
      return *number > 0 ? last : first;
    }
    // Otherwise `x[-1:]` would have a length that is not plainly 1.
    if (*number == 1 || *number == -1) b.require(size - 1, "this Slice needs an axis that is not empty");
  }
  const bool isFromEnd = numpy::negativeForLargeDims(bound);
  if (!bound.isConstant())
    b.require(isFromEnd ? -bound - 1 : bound, "a Slice's bound of {} has the wrong sign", {bound});
  const Size place = isFromEnd ? size + bound : bound;
  const Size raised = b.knownNonNegative(place - first) ? place : maximum(place, first);
  return b.knownNonNegative(last - raised) ? raised : minimum(raised, last);
}

Results sliceOp(Call& n) {
  const Tensor x = n[0];
  const Shape starts = n.sizes("starts", 1).value_or(Shape()), ends = n.sizes("ends", 2).value_or(Shape());
  const Axes axes =
      n.axes("axes", 3, x.rank()).value_or(ir::axisRange(0, std::min<int>(starts.size(), x.rank())));
  const Integers steps = n.has(4) ? n.integersAt(4) : Integers(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    throw n.b.error("a Slice needs as many starts, ends, axes and steps");

  ir::Window window = ir::Window::whole(x.shape());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size& size = x.extent(axes[i]);
    const int64_t step = steps[i];
    if (step == 0 || step == INT64_MIN) throw n.b.error("a Slice cannot have the step {}", step);
    if (step < 0 && size != 0) n.b.require(size - 1, "this Slice needs an axis that is not empty");
    const Size last = step > 0 ? size : size - 1;
    const Size start = placeOfBound(n.b, starts[i], size, 0, last);
    const Size end = placeOfBound(n.b, ends[i], size, step > 0 ? 0 : -1, last);
    const Size length = n.b.atLeastZero(ceilDiv(step > 0 ? end - start : start - end, std::abs(step)));
    window.starts[axes[i]] = length == 0 ? 0 : start;
    window.steps[axes[i]] = length == 0 || length == 1 ? 1 : step;
    window.shape[axes[i]] = length;
  }
  return x.rearranged(n.b.slice(x.value(), window));
}

Results gatherOp(Call& n) {
  const int axis = n.axis(0, n[0].rank());
  const std::optional<Shape> known = n[1].rank() == 0 ? foldSizes(n.b, n[1]) : std::nullopt;
  return known ? n[0].at(known->front(), axis) : n[0].at(n[1], axis);
}

/// The second input along one axis, and each element's own position along the others.
numpy::Indices elementIndices(Call& n) {
  const Tensor indices = n.withRank(1, n[0].rank());
  const int along = n.axis(0, indices.rank());
  numpy::Indices all;
  for (int axis = 0; axis < indices.rank(); ++axis)
    all.emplace_back(axis == along ? indices : indices.positions(axis));
  return all;
}

/// The second input's last axis holds one index for each axis after the batch's.
numpy::Indices tupleIndices(Call& n, int64_t batchRank) {
  const Tensor tuples = n.withLeastRank(1, 1);
  const int64_t length = n.toInteger(tuples.extent(-1), "the length of an index");
  if (batchRank < 0 || batchRank >= tuples.rank() || length < 1 || length > n[0].rank() - batchRank)
    throw n.b.error("{} cannot be indexed by {} with {} batch axes", n[0].str(), tuples.str(), batchRank);
  numpy::Indices all;
  for (int axis = 0; axis < batchRank; ++axis) all.emplace_back(tuples.at(0, -1).positions(axis));
  for (int64_t i = 0; i < length; ++i) all.emplace_back(tuples.at(i, -1));
  return all;
}

Results scatterAt(Call& n, const numpy::Indices& indices) {
  const bool adds = n.choice("reduction", {"none", "add"}) == "add";
  return write(n.b, n[0], indices, n[2], adds ? ir::Write::Add : ir::Write::Set);
}

Results scatterElementsOp(Call& n) { return scatterAt(n, elementIndices(n)); }

Results reverseSequenceOp(Call& n) {
  const Tensor x = n.withLeastRank(0, 2);
  const int time = normalizeAxis(n.b, n.integer("time_axis", 0), 2);
  if (n.integer("batch_axis", 1) != 1 - time)
    throw n.b.error("the time and batch axes must be the first two");
  const Tensor length = n[1].alignedWith(x, 1 - time), step = x.positions(time);
  return takeAlongAxis(n.b, x, where(step < length, length - 1 - step, step), time);
}

}  // namespace

Operators indexingOperators() {
  return {
      {"Gather", gatherOp},
      {"GatherElements", [](Call& n) -> Results { return read(n.b, n[0], elementIndices(n)); }},
      {"GatherND",
       [](Call& n) -> Results { return read(n.b, n[0], tupleIndices(n, n.integer("batch_dims", 0))); }},
      {"ReverseSequence", reverseSequenceOp},
      {"Scatter", scatterElementsOp},
      {"ScatterElements", scatterElementsOp},
      {"ScatterND", [](Call& n) { return scatterAt(n, tupleIndices(n, 0)); }},
      {"Slice", sliceOp, {1, 2, 3, 4}},
  };
}

}  // namespace kiln::onnx
