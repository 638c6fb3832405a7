#include "compiler/interpreter/operations.h"

namespace kiln::interpreter {
namespace {

using ir::Literal;

void writeElement(Literal& x, int64_t place, const Literal& part, int64_t partPlace, ir::Write write) {
  if (write == ir::Write::Set) return copyElements(x, place, part, partPlace);
  withWideType(x.dtype(), [&]<class Wide>(Wide) {
    setWide(x, place, wideAt<Wide>(x, place) + wideAt<Wide>(part, partPlace));
  });
}

/// Calls `visit(place in x, place in the window)` for each element of the window that lies in x.
template <class Visit>
void forEachInWindow(const Literal& x, const KnownWindow& window, const Visit& visit) {
  Index position(window.shape.size());
  forEachIndex(window.shape, [&](const Index& index, int64_t partPlace) {
    for (size_t axis = 0; axis < index.size(); ++axis)
      position[axis] = window.starts[axis] + index[axis] * window.steps[axis];
    if (const int64_t place = placeOf(position, x.shape()); place >= 0) visit(place, partPlace);
  });
}

/// Calls `visit(place in x, place in the parts)` for each element that an index within range picks.
template <class Visit>
void forEachPicked(const Literal& x, std::span<const Literal> indices, const Visit& visit) {
  const int64_t width = countOf(std::span(x.shape()).subspan(indices.size()));
  Index position(indices.size());
  for (int64_t i = 0; i < indices.front().size(); ++i) {
    for (size_t axis = 0; axis < indices.size(); ++axis) position[axis] = indices[axis].integerAt(i);
    const int64_t row = placeOf(position, x.shape());
    for (int64_t j = 0; row >= 0 && j < width; ++j) visit(row * width + j, i * width + j);
  }
}

}  // namespace

void fillIota(Literal& result, int axis) {
  forEachIndex(result.shape(),
               [&](const Index& index, int64_t place) { result.setInteger(place, index[axis]); });
}

void broadcast(Literal& result, const Literal& x, const ir::Axes& axes) {
  forEachIndex(result.shape(), [&](const Index& index, int64_t place) {
    int64_t source = 0;
    for (int axis : axes) source = source * result.shape()[axis] + index[axis];
    copyElements(result, place, x, source);
  });
}

void transpose(Literal& result, const Literal& x, const ir::Axes& axes) {
  Index source(axes.size());
  forEachIndex(result.shape(), [&](const Index& index, int64_t place) {
    for (size_t axis = 0; axis < axes.size(); ++axis) source[axes[axis]] = index[axis];
    copyElements(result, place, x, placeOf(source, x.shape()));
  });
}

void slice(Literal& result, const Literal& x, const KnownWindow& window) {
  forEachInWindow(x, window,
                  [&](int64_t place, int64_t partPlace) { copyElements(result, partPlace, x, place); });
}

void concat(Literal& result, const Literals& parts, int axis) {
  KnownWindow window{Index(result.shape().size(), 0), Index(result.shape().size(), 1), {}};
  for (const Literal& part : parts) {
    window.shape = part.shape();
    update(result, part, window, ir::Write::Set);
    window.starts[axis] += part.shape()[axis];
  }
}

void gather(Literal& result, const Literal& x, std::span<const Literal> indices) {
  forEachPicked(x, indices,
                [&](int64_t place, int64_t partPlace) { copyElements(result, partPlace, x, place); });
}

void update(Literal& x, const Literal& part, const KnownWindow& window, ir::Write write) {
  forEachInWindow(x, window,
                  [&](int64_t place, int64_t partPlace) { writeElement(x, place, part, partPlace, write); });
}

void scatter(Literal& x, const Literal& parts, std::span<const Literal> indices, ir::Write write) {
  forEachPicked(x, indices,
                [&](int64_t place, int64_t partPlace) { writeElement(x, place, parts, partPlace, write); });
}

}  // namespace kiln::interpreter
