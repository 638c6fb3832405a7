#include "compiler/numpy/shaping.h"

#include <algorithm>

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/indexing.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/reductions.h"
#include "compiler/numpy/sizes.h"

namespace kiln::numpy {
namespace {

/// The shape that all parts share, but for one axis if that is given.
Shape sharedShape(const Builder& b, const Arrays& parts, std::optional<int> freeAxis) {
  Shape shape = parts.front().shape();
  for (const Array& part : parts) {
    Shape own = part.shape();
    if (freeAxis && own.size() == shape.size()) own[*freeAxis] = shape[*freeAxis];
    const std::optional<Shape> common = commonShape(b, shape, own);
    if (!common)
      throw b.error("{} and {} cannot be joined: their shapes must be equal{}", parts.front().str(),
                    part.str(), freeAxis ? fmt::format(" but for axis {}", *freeAxis) : "");
    shape = *common;
  }
  return shape;
}

/// Stacking constants gives one constant, so that a long table is a single node.
std::optional<Array> stackConstants(Builder& b, const Arrays& parts, Kind kind) {
  std::vector<ir::Literal> rows;
  for (const Array& part : parts) {
    if (part.value()) return std::nullopt;
    std::optional<ir::Literal> literal = convert(b, part, kind).literal();
    if (!literal) return std::nullopt;
    rows.push_back(std::move(*literal));
  }
  ir::Literal table(kind.dtype, {static_cast<int64_t>(rows.size())});
  auto next = table.mutableBytes().begin();
  for (const ir::Literal& row : rows) next = std::copy(row.bytes().begin(), row.bytes().end(), next);
  return Array(b.constant(std::move(table)), kind.weak);
}

std::optional<Bounds> constantBounds(const Arrays& parts) {
  int64_t low = INT64_MAX, high = INT64_MIN;
  bool ofLiterals = true;
  for (const Array& part : parts) {
    const std::optional<Bounds> bounds = part.bounds();
    if (!bounds || !bounds->low.isConstant() || !bounds->high.isConstant()) return std::nullopt;
    low = std::min(low, bounds->low.constantTerm());
    high = std::max(high, bounds->high.constantTerm());
    ofLiterals &= bounds->ofLiterals;
  }
  return Bounds{low, high, ofLiterals};
}

Array join(Builder& b, const Arrays& parts, int axis) {
  ir::Values values;
  for (const Array& part : parts) values.push_back(part.value());
  return Array(b.add(Op::Concat, std::move(values), ir::Along{axis}), parts.front().weak());
}

}  // namespace

Array reshape(Builder& b, const Array& x, Shape shape) {
  const std::string refusal = fmt::format("{} cannot be reshaped to {}", x.str(), toString(shape));
  const Size count = elementCount(x.shape());
  if (std::count(shape.begin(), shape.end(), Size(-1)) > 1)
    throw b.error("{}: only one size may be -1", refusal);
  const auto free = std::find(shape.begin(), shape.end(), Size(-1));
  if (free != shape.end()) *free = 1;
  b.requireShape(shape);
  if (free != shape.end()) {
    const Size others = elementCount(shape);
    if (others == 0) throw b.error("{}: beside a size of 0, -1 could be anything", refusal);
    *free = exactQuotient(count, others).value_or(floorDiv(count, others));
  }

  const Size wanted = elementCount(shape);
  if (wanted == count) return x.rearranged(b.reshape(b.emit(x), std::move(shape)));
  if (isPolynomial(wanted) && isPolynomial(count) && !commonSize(b, count, wanted))
    throw b.error("{}: their numbers of elements differ, as {}", refusal, describeMismatch(count, wanted));
  // Whether a quotient is exact is known only at each call.
  b.requireEqual(count, wanted, refusal + ": it has {} elements", {count});
  return x.rearranged(b.reshape(b.slice(b.reshape(b.emit(x), {count}), 0, 0, wanted), std::move(shape)));
}

Array transpose(Builder& b, const Array& x, const Axes& axes) {
  const Axes each = ir::axisRange(0, x.rank());
  if (!std::is_permutation(axes.begin(), axes.end(), each.begin(), each.end()))
    throw b.error("`transpose` needs each of the {} axes of {} once", x.rank(), x.str());
  return x.rank() == 0 ? x : x.rearranged(b.transpose(x.value(), axes));
}

Array transpose(Builder& b, const Array& x) {
  const Axes axes = ir::axisRange(0, x.rank());
  return transpose(b, x, {axes.rbegin(), axes.rend()});
}

Array swapAxes(Builder& b, const Array& x, int first, int second) {
  Axes axes = ir::axisRange(0, x.rank());
  std::swap(axes[first], axes[second]);
  return transpose(b, x, axes);
}

Array transposeMatrices(Builder& b, const Array& x) {
  requireMatrix(b, x);
  return swapAxes(b, x, x.rank() - 2, x.rank() - 1);
}

Array squeeze(Builder& b, const Array& x, const Axes& axes) {
  for (const int axis : axes)
    if (x.shape()[axis] != 1)
      throw b.error("axis {} of {} has size {}, and only size 1 can be squeezed", axis, x.str(),
                    x.shape()[axis].str());
  return reshape(b, x, sizesAt(x.shape(), ir::otherAxes(axes, x.rank())));
}

Array concatenate(Builder& b, const Arrays& parts, int axis) {
  const Kind kind = commonKind(b, parts);
  Shape shape = sharedShape(b, parts, axis);
  Arrays fitted;
  for (const Array& part : parts) {
    shape[axis] = part.shape()[axis];
    fitted.push_back(fit(b, convert(b, part, kind), shape));
  }
  return join(b, fitted, axis).withBounds(constantBounds(fitted));
}

Array stack(Builder& b, const Arrays& parts, int axis) {
  const Kind kind = commonKind(b, parts);
  if (const std::optional<Array> table = stackConstants(b, parts, kind))
    return table->withBounds(constantBounds(parts));
  const Shape shape = sharedShape(b, parts, std::nullopt);
  Arrays rows;
  for (const Array& part : parts) rows.push_back(keepDims(b, fit(b, convert(b, part, kind), shape), {axis}));
  return join(b, rows, axis).withBounds(constantBounds(parts));
}

Arrays split(Builder& b, const Array& x, int64_t count, int axis) {
  const Size& size = x.shape()[axis];
  const Size length = floorDiv(size, count);
  b.require(length * count - size, "an axis of size {} cannot be split into {} equal parts", {size, count});
  Arrays parts;
  for (int64_t i = 0; i < count; ++i)
    parts.push_back(x.rearranged(b.slice(x.value(), axis, length * i, length)));
  return parts;
}

Array repeat(Builder& b, const Array& x, const Size& count, int axis) {
  Shape copies = x.shape(), shape = x.shape();
  copies.insert(copies.begin() + axis + 1, count);
  shape[axis] *= count;
  return reshape(b, full(b, copies, keepDims(b, x, {axis + 1})), shape);
}

Array tile(Builder& b, const Array& x, Shape counts) {
  Shape sizes = x.shape();
  while (sizes.size() < counts.size()) sizes.insert(sizes.begin(), 1);
  while (counts.size() < sizes.size()) counts.insert(counts.begin(), 1);
  Shape single, copies, shape;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    single.insert(single.end(), {1, sizes[axis]});
    copies.insert(copies.end(), {counts[axis], sizes[axis]});
    shape.push_back(counts[axis] * sizes[axis]);
  }
  return reshape(b, full(b, copies, reshape(b, x, single)), shape);
}

Array flip(Builder& b, const Array& x, const Axes& axes) {
  Indices indices(x.rank(), Slice{});
  for (const int axis : axes) indices[axis] = Slice{.step = -1};
  return read(b, x, indices);
}

Array roll(Builder& b, const Array& x, const Array& shift, int axis) {
  constexpr int64_t kLongestSlicedRoll =
      1 << 20;  // Slices are quicker than indices, but their sizes must not overflow.
  if (!isInteger(shift.dtype()) || shift.rank() > 0)
    throw b.error("a shift is an integer scalar, not {}", shift.str());
  const Size& size = x.shape()[axis];
  const Array length = Array::ofSize(size), moved = apply(b, Op::Mod, cast(b, shift, kIndex), length);
  if (const std::optional<Size> count = b.sizeOf(moved); count && count->isConstant() && size.isConstant()) {
    const Size cut = size - *count;
    return *count == 0
               ? x
               : concatenate(b, {take(b, x, Slice{cut}, axis), take(b, x, Slice{0, cut}, axis)}, axis);
  }
  if (const std::optional<Size> steps = b.sizeOf(shift);
      steps && ir::hasAtMost({maximum(*steps, -*steps)}, kLongestSlicedRoll)) {
    const Size distance = maximum(*steps, -*steps), edge = distance - floorDiv(distance, size) * size;
    const Size kept = minimum(edge, size), cut = *steps == distance ? size - kept : kept;
    ir::Value* whole = b.emit(x);
    return x.rearranged(b.add(
        Op::Concat, {b.slice(whole, axis, cut, size - cut), b.slice(whole, axis, 0, cut)}, ir::Along{axis}));
  }
  return take(b, x, subtract(b, positions(b, {size}, 0), moved).withBounds(Bounds{-size, size - 1}), axis);
}

Array pad(Builder& b, const Array& x, const std::vector<Padding>& widths, const Array& value) {
  if (widths.size() != x.rank())
    throw b.error("`pad` needs a `[before, after]` for each of the {} axes of {}, but got {}", x.rank(),
                  x.str(), widths.size());
  if (value.rank() > 0) throw b.error("`pad` fills with a scalar, not {}", value.str());
  ir::Window window = ir::Window::whole(x.shape());
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    b.requireShape({widths[axis].before, widths[axis].after});
    window.starts[axis] = widths[axis].before;
    shape[axis] += widths[axis].before + widths[axis].after;
  }
  const Kind kind = x.weak() ? promote(b, x.kind(), value.kind()) : x.kind();
  ir::Value* background = b.emit(broadcastTo(b, convertToStore(b, value, kind, "the padded tensor"), shape));
  return Array(
      b.add(Op::Update, {background, b.emit(convert(b, x, kind))}, ir::WindowWrite{window, ir::Write::Set}),
      kind.weak);
}

Array diagonal(Builder& b, const Array& x, int64_t k) {
  requireMatrix(b, x);
  const int rowAxis = x.rank() - 2;
  const Size &rows = x.shape()[rowAxis], &columns = x.shape().back();
  const Size firstRow = maximum(-Size(k), 0), firstColumn = ir::maximum(k, 0);
  const Size length = b.atLeastZero(minimum(rows - firstRow, columns - firstColumn));
  if (rows.isConstant() && columns.isConstant()) {
    // A view, which costs nothing in a small loop body.
    Shape flat(x.shape().begin(), x.shape().end() - 1);
    flat.back() = rows * columns;
    const Size start = firstRow * columns + firstColumn, step = columns + 1;
    return take(b, reshape(b, x, flat), Slice{start, start + length * step, step.constantTerm()}, rowAxis);
  }
  const Array along = positions(b, {length}, 0);
  return read(b, x,
              {Ellipsis{}, Range{firstRow, rows}.at(b, along), Range{firstColumn, columns}.at(b, along)});
}

Array triangle(Builder& b, const Array& x, ir::Triangle kept, const Array& k) {
  requireMatrix(b, x);
  if (!isInteger(k.dtype()) || k.rank() > 0) throw b.error("`k` is an integer scalar, not {}", k.str());
  const Shape matrix(x.shape().end() - 2, x.shape().end());
  const Array edge = add(b, positions(b, matrix, 0), cast(b, k, kIndex)), column = positions(b, matrix, 1);
  const Array inside = kept == ir::Triangle::Lower ? lessEqual(b, column, edge) : lessEqual(b, edge, column);
  return where(b, inside, x, zeros(b, {}, x.kind()));
}

Array diag(Builder& b, const Array& x, int64_t k) {
  if (x.rank() == 2) return diagonal(b, x, k);
  if (x.rank() != 1)
    throw b.error("`diag` takes a vector or a matrix, not {}; for a batch, use `diagonal`", x.str());
  const Array zero = zeros(b, {}, x.kind());
  const Array matrix = where(b, eye(b, x.shape()[0], kBool), x, zero);
  const Size above = ir::maximum(k, 0), below = maximum(-Size(k), 0);
  return k == 0 ? matrix : pad(b, matrix, {{below, above}, {above, below}}, zero);
}

void requireMatrix(const Builder& b, const Array& x) {
  if (x.rank() < 2) throw b.error("this needs a matrix, or a batch of them, but got {}", x.str());
}

}  // namespace kiln::numpy
