#include "compiler/numpy/indexing.h"

#include <algorithm>

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/sizes.h"

namespace kiln::numpy {
namespace {

constexpr std::string_view kOutOfRange = "index {} is out of range for an axis of size {}";

Stride clampedSlice(const Slice& slice, int64_t size) {
  const bool forward = slice.step > 0;
  const int64_t first = forward ? 0 : -1, last = forward ? size : size - 1;
  const auto place = [&](const std::optional<Size>& bound, int64_t fallback) {
    if (!bound) return fallback;
    const int64_t at = bound->constantTerm();
    return std::clamp(at < 0 ? at + size : at, first, last);
  };
  const int64_t start = place(slice.start, forward ? first : last),
                stop = place(slice.stop, forward ? last : first);
  const int64_t distance = forward ? stop - start : start - stop;
  if (distance <= 0) return {0, 1, 0};
  return {start, slice.step, (distance - 1) / std::abs(slice.step) + 1};
}

std::string toString(const Slice& slice) {
  const auto bound = [](const std::optional<Size>& size) { return size ? size->str() : ""; };
  return bound(slice.start) + ":" + bound(slice.stop) +
         (slice.step == 1 ? "" : fmt::format(":{}", slice.step));
}

/// Where an index that depends on sizes alone points, if it is clear from which end it counts.
std::optional<Size> knownPlace(const Builder& b, const Size& index, const Size& size) {
  if (provablyAtMost(index, -1)) return size + index;
  return b.knownNonNegative(index) || index == size - 1 ? std::optional(index) : std::nullopt;
}

bool neverInRange(const Size& place, const Size& size) {
  return provablyAtMost(place, -1) || provablyAtMost(size, place);
}

bool knownInRange(const Builder& b, const Bounds& bounds, const Size& first, const Size& size) {
  return b.knownNonNegative(bounds.low - first) && b.knownNonNegative(size - 1 - bounds.high);
}

void checkRange(Builder& b, const Array& index, const Size& size) {
  const Array length = Array::ofSize(size);
  Array low = index, high = index;
  if (index.rank() > 0) {
    low = Array(b.reduce(index.value(), ir::Combiner::Min, ir::axisRange(0, index.rank())));
    high = Array(b.reduce(index.value(), ir::Combiner::Max, ir::axisRange(0, index.rank())));
  }
  const Array notBelow = lessEqual(b, Array::ofSize(-size), low);
  const Array fits = both(b, notBelow, less(b, high, length));
  b.check(fits, kOutOfRange, {index.rank() > 0 ? where(b, notBelow, high, low) : index, length});
}

/// The index as an i64 that counts from the start, with a check unless it is known to be in range.
Array checkedIndex(Builder& b, const Array& written, const Size& size) {
  if (written.dtype() == DType::Bool)
    throw b
        .error("an index cannot be {}: Kiln has no masks, since shapes never depend on data", written.str())
        .note({},
              "write `where(mask, new, x)` to change some elements, or `sum(where(mask, x, 0))` to add some "
              "up");
  if (isFloat(written.dtype()))
    throw b.error("an index is an integer, not {}: divide with `//`, or cast with `i64(x)`", written.str());

  const std::optional<Size> known = b.sizeOf(written);
  Array index = known ? Array::ofSize(*known, kIndex) : cast(b, written, kIndex);
  // Inside a branch or a loop, a constant that is out of range is no error yet: it may never be reached.
  const std::optional<Size> place = known ? knownPlace(b, *known, size) : std::nullopt;
  if (place && (b.region() == b.functionBody() || !neverInRange(*place, size))) {
    for (const Size& margin : {*place, size - 1 - *place}) b.require(margin, kOutOfRange, {*known, size});
    return Array::ofSize(*place, kIndex);
  }
  const std::optional<Bounds> bounds = index.bounds();
  if (!bounds || !knownInRange(b, *bounds, -size, size)) checkRange(b, index, size);
  if (bounds && b.knownNonNegative(bounds->low)) return index;
  return where(b, less(b, index, Array::ofSize(0)), add(b, index, Array::ofSize(size)), index);
}

/// What a list of indices takes from each axis of a tensor, and how the result is laid out.
class Selection {
 public:
  Selection(Builder& b, const Array& x, const Indices& indices) : b_(b), source_(x.shape()) {
    const int unnamed = countUnnamedAxes(x, indices);
    for (const Index& index : indices) {
      if (const auto* array = std::get_if<Array>(&index)) {
        addIndex(*array);
        continue;
      }
      indicesEnded_ = indexedAt_.has_value();
      if (const auto* slice = std::get_if<Slice>(&index)) addSlice(*slice);
      if (std::holds_alternative<NewAxis>(index)) shape_.emplace_back(1);
      if (std::holds_alternative<Ellipsis>(index))
        for (int i = 0; i < unnamed; ++i) addSlice({});
    }
    while (axes_.size() < source_.size()) addSlice({});
    placeIndexedAxes();
  }

  const Shape& shape() const { return shape_; }

  ir::Value* read(ir::Value* x) {
    int leading = endOf([](const Axis& axis) { return axis.index.has_value(); });
    // `table[i, 0]` reads one element, and not a row to slice it from.
    while (leading > 0 && leading < std::ssize(axes_) && axes_[leading].resultAxis < 0) ++leading;
    if (leading > 0) x = b_.add(Op::Gather, withIndices({x}, leading));
    const int gathered = x->rank() - (static_cast<int>(source_.size()) - leading);
    return b_.reshape(b_.slice(x, window(Shape(x->shape().begin(), x->shape().begin() + gathered), leading)),
                      shape_);
  }

  /// It is one operation on `x` itself, so that a loop can change a part in place.
  ir::Value* write(ir::Value* x, ir::Value* part, ir::Write how) {
    if (endOf([](const Axis& axis) { return axis.index.has_value(); }) == 0) {
      const ir::Window place = window({}, 0);
      return b_.add(Op::Update, {x, b_.reshape(part, place.shape)}, ir::WindowWrite{place, how});
    }
    const int leading = endOf([](const Axis& axis) { return !axis.isWhole; });
    Shape parts = indexShape(leading);
    parts.insert(parts.end(), source_.begin() + leading, source_.end());
    return b_.add(Op::Scatter, withIndices({x, b_.reshape(part, parts)}, leading), how);
  }

 private:
  struct Axis {
    Stride stride;
    std::optional<Array> index;  // In place of the stride, where it is computed or may be out of range.
    int resultAxis = -1;         // For a slice.
    bool isWhole = false;
  };

  int countUnnamedAxes(const Array& x, const Indices& indices) const {
    int named = 0, ellipses = 0;
    for (const Index& index : indices) {
      named += std::holds_alternative<Array>(index) || std::holds_alternative<Slice>(index);
      ellipses += std::holds_alternative<Ellipsis>(index);
    }
    if (ellipses > 1) throw b_.error("an index can hold only one `...`");
    if (named > x.rank())
      throw b_.error("too many indices: {} has rank {}, and this takes {}", x.str(), x.rank(), named);
    return x.rank() - named;
  }

  void addSlice(const Slice& slice) {
    const Size& size = source_[axes_.size()];
    const Stride stride = resolveSlice(b_, slice, size);
    axes_.push_back(
        {stride, std::nullopt, static_cast<int>(shape_.size()), stride.step == 1 && stride.length == size});
    shape_.push_back(stride.length);
  }

  void addIndex(const Array& written) {
    // As in NumPy, the indices' axes stand where the indices do, or first if something parts them.
    if (indicesEnded_ || !indexedAt_) indexedAt_ = indicesEnded_ ? 0 : shape_.size();
    const Size& size = source_[axes_.size()];
    const Array index = checkedIndex(b_, written, size);
    indexed_ = broadcastShapes(b_, indexed_, index.shape());
    if (index.size() && knownInRange(b_, *index.bounds(), 0, size)) {
      axes_.push_back({{*index.size(), 1, 1}});
    } else {
      axes_.push_back({{}, index});
    }
  }

  void placeIndexedAxes() {
    if (!indexedAt_) return;
    shape_.insert(shape_.begin() + *indexedAt_, indexed_.begin(), indexed_.end());
    for (Axis& axis : axes_)
      if (axis.resultAxis >= *indexedAt_) axis.resultAxis += indexed_.size();
  }

  /// One past the last axis for which `matters` holds.
  template <class Predicate>
  int endOf(Predicate matters) const {
    return axes_.rend() - std::find_if(axes_.rbegin(), axes_.rend(), matters);
  }

  /// All of `front`, and then the strides of the axes from `first` on.
  ir::Window window(const Shape& front, int first) const {
    ir::Window window = ir::Window::whole(front);
    for (size_t axis = first; axis < axes_.size(); ++axis) {
      window.starts.push_back(axes_[axis].stride.start);
      window.steps.push_back(axes_[axis].stride.step);
      window.shape.push_back(axes_[axis].stride.length);
    }
    return window;
  }

  /// The part of the result's shape that the first `leading` axes give.
  Shape indexShape(int leading) const {
    int rank = *indexedAt_ + indexed_.size();
    for (int axis = 0; axis < leading; ++axis) rank = std::max(rank, axes_[axis].resultAxis + 1);
    return {shape_.begin(), shape_.begin() + rank};
  }

  /// Appends an index for each of the first `leading` axes, with slices spelled out as positions.
  ir::Values withIndices(ir::Values operands, int leading) {
    const Shape shape = indexShape(leading);
    const Axes indexedAxes = ir::axisRange(*indexedAt_, *indexedAt_ + indexed_.size());
    for (int i = 0; i < leading; ++i) {
      const Axis& axis = axes_[i];
      const Stride& stride = axis.stride;
      if (axis.resultAxis >= 0) {
        const Range range{stride.start, stride.start + stride.length * stride.step, stride.step};
        operands.push_back(range.at(b_, positions(b_, shape, axis.resultAxis)).value());
      } else {
        const Array index = broadcastTo(b_, axis.index.value_or(Array::ofSize(stride.start)), indexed_);
        operands.push_back(b_.broadcast(b_.emit(index), shape, indexedAxes));
      }
    }
    return operands;
  }

  Builder& b_;
  Shape source_;
  std::vector<Axis> axes_;
  Shape shape_;
  Shape indexed_;                 // The shape to which the integer indices broadcast.
  std::optional<int> indexedAt_;  // Where it stands in the result.
  bool indicesEnded_ = false;
};

}  // namespace

Stride resolveSlice(Builder& b, const Slice& slice, const Size& axisSize) {
  if (slice.step == 0 || slice.step == INT64_MIN)
    throw b.error("a slice cannot have the step {}", slice.step);
  if (axisSize.isConstant() && slice.start.value_or(0).isConstant() && slice.stop.value_or(0).isConstant())
    return clampedSlice(slice, axisSize.constantTerm());
  if (!slice.start && !slice.stop && slice.step == 1) return {0, 1, axisSize};

  const bool forward = slice.step > 0;
  const auto place = [&](const std::optional<Size>& bound, const Size& fallback) {
    return !bound ? fallback : negativeForLargeDims(*bound) ? axisSize + *bound : *bound;
  };
  const Size start = place(slice.start, forward ? 0 : axisSize - 1),
             stop = place(slice.stop, forward ? axisSize : -1);
  const Size low = forward ? start : stop + 1, high = forward ? stop : start + 1;
  const std::string message = "the slice `" + toString(slice) + "` does not fit an axis of size {}";
  for (const Size& margin : {low, high - low, axisSize - high}) b.require(margin, message, {axisSize});
  return {start, slice.step, ceilDiv(high - low, std::abs(slice.step))};
}

Array read(Builder& b, const Array& x, const Indices& indices) {
  return x.rearranged(Selection(b, x, indices).read(b.emit(x)));
}

Array write(Builder& b, const Array& x, const Indices& indices, const Array& part, ir::Write how) {
  const Kind kind = x.weak() ? promote(b, x.kind(), part.kind()) : x.kind();
  if (how == ir::Write::Add && kind == kBool)
    throw b.error("bools cannot be added to: use an integer tensor");
  Selection selection(b, x, indices);
  Array stored = convertToStore(b, part, kind, "this tensor");
  if (const int extra = stored.rank() - static_cast<int>(selection.shape().size());
      extra > 0 && elementCount(sizesAt(stored.shape(), ir::axisRange(0, extra))) == 1)
    stored = Array(b.reshape(stored.value(), {stored.shape().begin() + extra, stored.shape().end()}));
  ir::Value* whole = b.emit(convert(b, x, kind));
  return Array(selection.write(whole, b.emit(broadcastTo(b, stored, selection.shape())), how), kind.weak);
}

Array take(Builder& b, const Array& x, const Index& index, int axis) {
  Indices indices(axis, Slice{});
  indices.push_back(index);
  return read(b, x, indices);
}

Array takeAlongAxis(Builder& b, const Array& x, const Array& indices, int axis) {
  if (x.rank() != indices.rank())
    throw b.error("`take_along_axis` needs indices of the tensor's rank, but got {} and {}", x.str(),
                  indices.str());
  Shape others = x.shape();
  others[axis] = 1;
  const Shape shape = broadcastShapes(b, others, indices.shape());
  ir::Values operands{x.value()};
  for (int i = 0; i < x.rank(); ++i) {
    const Array index = i == axis           ? checkedIndex(b, indices, x.shape()[axis])
                        : x.shape()[i] == 1 ? Array::ofSize(0)
                                            : positions(b, shape, i);
    operands.push_back(b.emit(broadcastTo(b, index, shape)));
  }
  return x.rearranged(b.add(Op::Gather, std::move(operands)));
}

Array dynamicSlice(Builder& b, const Array& x, const Array& start, const Size& length, int axis) {
  if (!isInteger(start.dtype()) || start.rank() > 0)
    throw b.error("the start of a `dynamic_slice` is an integer scalar, not {}", start.str());
  constexpr std::string_view kMessage = "a window of {} from {} does not fit an axis of size {}";
  const Size& size = x.shape()[axis];
  b.requireShape({length});
  const Array first = cast(b, start, kIndex);
  const std::optional<Bounds> bounds = first.bounds();
  if (!bounds || !knownInRange(b, *bounds, 0, size - length + 1)) {
    const Array fits =
        both(b, lessEqual(b, Array::ofSize(0), first), lessEqual(b, first, Array::ofSize(size - length)));
    b.check(fits, kMessage, {Array::ofSize(length), first, Array::ofSize(size)});
  } else if (first.size()) {
    return x.rearranged(b.slice(x.value(), axis, *first.size(), length));
  }
  return take(b, x, add(b, positions(b, {length}, 0), first).withBounds(Bounds{0, size - 1}), axis);
}

}  // namespace kiln::numpy
