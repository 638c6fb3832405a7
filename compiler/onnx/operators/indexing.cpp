#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/making.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/size_folder.h"

namespace kiln::onnx {
namespace {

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

/// The IR's scatter only sets or adds, so this takes the updates one at a time.
Tensor scatterWith(Op combine, const Tensor& x, const numpy::Indices& indices, const Tensor& updates) {
  numpy::Builder& b = x.builder();
  const Size size = elementCount(x.shape());
  const Tensor places = x.with(read(b, x.with(numpy::positions(b, {size}, 0)).reshaped(x.shape()), indices));
  const Size count = elementCount(places.shape());
  const auto step = [&](const Array&, const Arrays& current, const Arrays& elements) {
    const Array place = elements[0].withBounds(numpy::Bounds{0, size - 1});
    const Tensor combined = map(combine, x.with(current[0]).at(place), elements[1]);
    return numpy::Scanned{{write(b, current[0], {place}, combined, ir::Write::Set)}};
  };
  const Arrays sequences{places.reshaped({count}), updates.fitted(places.shape()).reshaped({count})};
  return x.with(scan(b, count, {x.reshaped({size})}, sequences, step).carries[0]).reshaped(x.shape());
}

Results scatterAt(Call& n, const numpy::Indices& indices) {
  const Tensor x = n[0], updates = n[2];
  const std::string reduction = n.choice("reduction", {"none", "add", "mean", "mul", "max", "min"});
  if (reduction == "none") return write(n.b, x, indices, updates, ir::Write::Set);
  if (reduction == "add") return write(n.b, x, indices, updates, ir::Write::Add);
  if (reduction == "mean") {
    const DType working = isFloat(x.dtype()) ? x.dtype() : DType::I64;
    const Tensor one = n(Array::ofSize(1)).as(working);
    const Tensor sums = n(write(n.b, x.as(working), indices, updates, ir::Write::Add));
    const Array counts = write(n.b, full(n.b, x.shape(), one), indices, one, ir::Write::Add);
    return map(isFloat(working) ? Op::Div : Op::FloorDiv, sums, counts).as(x.dtype());
  }
  return scatterWith(reduction == "mul"   ? Op::Mul
                     : reduction == "max" ? Op::Maximum
                                          : Op::Minimum,
                     x, indices, updates);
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

/// Writes some steps into each example's cache.
Results tensorScatterOp(Call& n) {
  const Tensor cache = n.withLeastRank(0, 2), update = n.withRank(1, cache.rank());
  const int axis = n.axis(-2, cache.rank());
  if (axis == 0) throw n.b.error("the `axis` of TensorScatter cannot be the batch's");
  Shape shape = cache.shape();
  shape[axis] = update.extent(axis);
  n.b.require(cache.extent(axis) - shape[axis], "{} steps do not fit a cache of {}",
              {shape[axis], cache.extent(axis)});
  const Tensor rows = n(numpy::positions(n.b, {shape.begin(), shape.begin() + axis + 1}, axis));
  numpy::Indices indices;
  for (int leading = 0; leading < axis; ++leading) indices.emplace_back(rows.positions(leading));
  const Tensor step = n.has(2) ? rows.positions(axis) + n[2].alignedWith(rows, 0) : rows;
  const bool wraps = n.choice("mode", {"linear", "circular"}) == "circular";
  indices.emplace_back(wraps ? map(Op::Mod, step, cache.extent(axis)) : step);
  return write(n.b, cache, indices, update.fitted(shape), ir::Write::Set);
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
      {"TensorScatter", tensorScatterOp},
  };
}

}  // namespace kiln::onnx
