#include <algorithm>
#include <cmath>

#include "compiler/interpreter/operations.h"

namespace kiln::interpreter {
namespace {

using ir::Combiner;
using ir::Literal;

/// Calls `visit(places, number)` for each set of elements that differ only along `axes`, in row-major order.
template <class Visit>
void forEachLane(const Index& shape, const ir::Axes& axes, const Visit& visit) {
  const ir::Axes kept = ir::otherAxes(axes, shape.size());
  std::vector<Index> lanes(countOf(pick(shape, kept)));
  forEachIndex(shape, [&](const Index& index, int64_t place) {
    int64_t lane = 0;
    for (int axis : kept) lane = lane * shape[axis] + index[axis];
    lanes[lane].push_back(place);
  });
  for (size_t lane = 0; lane < lanes.size(); ++lane) visit(lanes[lane], lane);
}

bool isBelow(WideFloat a, WideFloat b) { return a < b; }
bool isBelow(WideInteger a, WideInteger b) { return static_cast<int64_t>(a) < static_cast<int64_t>(b); }

template <class Wide>
Wide combine(Combiner combiner, Wide total, Wide x) {
  if (combiner == Combiner::Sum) return total + x;
  if (combiner == Combiner::Product) return total * x;
  const bool wins = combiner == Combiner::Max ? isBelow(total, x) : isBelow(x, total);
  return wins || std::isnan(x) ? x : total;
}

/// Calls `take(place in the result, place in x)` for the first `kept` of each row, in the selection's order.
template <class Take>
void orderRows(const Literal& x, int64_t kept, const ir::Selection& selection, Take take) {
  const auto precedes = [&](int64_t i, int64_t j) {
    const bool isFloat = ir::isFloat(x.dtype());
    if (isFloat && std::isnan(x.floatAt(i)) != std::isnan(x.floatAt(j)))
      return std::isnan(x.floatAt(j)) == selection.isNanLast;
    if (!selection.ascends) std::swap(i, j);
    return isFloat ? x.floatAt(i) < x.floatAt(j) : x.integerAt(i) < x.integerAt(j);
  };
  forEachLane(x.shape(), {static_cast<int>(x.shape().size()) - 1}, [&](Index places, int64_t lane) {
    std::sort(places.begin(), places.end(), [&](int64_t i, int64_t j) {
      return (i < j) != selection.reversesTies && i != j ? !precedes(j, i) : precedes(i, j);
    });
    for (int64_t i = 0; i < kept; ++i) take(lane * kept + i, places[i]);
  });
}

ir::Selection sortedOrder() { return {.ascends = true, .isNanLast = true}; }

}  // namespace

void reduce(Literal& result, const Literal& x, const ir::Reduction& reduction) {
  const Literal identity = ir::identityOf(reduction.combiner, x.dtype());
  withWideType(x.dtype(), [&]<class Wide>(Wide) {
    forEachLane(x.shape(), reduction.axes, [&](const Index& places, int64_t lane) {
      Wide total = wideAt<Wide>(identity, 0);
      for (int64_t place : places) total = combine(reduction.combiner, total, wideAt<Wide>(x, place));
      setWide(result, lane, total);
    });
  });
}

void accumulate(Literal& result, const Literal& x, const ir::Accumulation& accumulation) {
  const Literal identity = ir::identityOf(accumulation.combiner, x.dtype());
  withWideType(x.dtype(), [&]<class Wide>(Wide) {
    forEachLane(x.shape(), {accumulation.axis}, [&](Index places, int64_t) {
      if (accumulation.reverse) std::reverse(places.begin(), places.end());
      Wide total = wideAt<Wide>(identity, 0);
      for (int64_t place : places) {
        total = combine(accumulation.combiner, total, wideAt<Wide>(x, place));
        setWide(result, place, total);
      }
    });
  });
}

void argsort(Literal& result, const Literal& x) { argTopK(result, x, sortedOrder()); }

void sort(Literal& result, const Literal& x) {
  withWideType(x.dtype(), [&]<class Wide>(Wide) {
    orderRows(x, x.shape().back(), sortedOrder(),
              [&](int64_t to, int64_t from) { setWide(result, to, wideAt<Wide>(x, from)); });
  });
}

void argTopK(Literal& result, const Literal& x, const ir::Selection& selection) {
  orderRows(x, result.shape().back(), selection,
            [&](int64_t to, int64_t from) { result.setInteger(to, from % x.shape().back()); });
}

void normalizeExponentials(Literal& result, ir::Op op, const Literal& x, const ir::Axes& axes) {
  forEachLane(x.shape(), axes, [&](const Index& places, int64_t lane) {
    WideFloat shift = -INFINITY;
    for (int64_t place : places) shift = combine<WideFloat>(Combiner::Max, shift, x.floatAt(place));
    if (op == ir::Op::LogSumExp && std::isinf(shift)) return setWide(result, lane, shift);
    WideFloat total = 0;
    for (int64_t place : places) total += std::exp(x.floatAt(place) - shift);
    if (op == ir::Op::LogSumExp) return setWide(result, lane, shift + std::log(total));
    for (int64_t place : places) {
      const WideFloat shifted = x.floatAt(place) - shift;
      setWide(result, place, op == ir::Op::Softmax ? std::exp(shifted) / total : shifted - std::log(total));
    }
  });
}

void normalizeLengths(Literal& result, ir::Op op, const Literal& x, const ir::Axes& axes) {
  forEachLane(x.shape(), axes, [&](const Index& places, int64_t lane) {
    long double squares = 0;  // Its range holds the square of any f64.
    for (int64_t place : places) squares += static_cast<long double>(x.floatAt(place)) * x.floatAt(place);
    const long double length = std::sqrt(squares);
    if (op == ir::Op::Norm) return result.setFloat(lane, static_cast<double>(length));
    for (int64_t place : places)
      result.setFloat(place, length == 0 ? 0 : static_cast<double>(x.floatAt(place) / length));
  });
}

}  // namespace kiln::interpreter
