#include "compiler/onnx/broadcasting.h"

#include <algorithm>
#include <numeric>

#include "compiler/numpy/promotion.h"
#include "compiler/numpy/sizes.h"
#include "compiler/onnx/size_formulas.h"

namespace kiln::onnx {
namespace {

/// It is not negative just if the two are equal.
Size equalityMargin(const Size& first, const Size& second) { return minimum(first - second, second - first); }

/// As with `2 * N`.
bool stepsOverOne(const Size& size) {
  int64_t step = 0;
  for (const Size::Term& term : size.terms()) step = std::gcd(step, term.coefficient);
  return (size - 1).constantTerm() % step != 0;
}

}  // namespace

/// Whether `from` is a formula that may be 1 in a call where `to` is not. A wrong yes costs only speed.
bool Broadcaster::mayStretch(const Size& from, const Size& to) const {
  if (!stretchesDims_ || from.isConstant() || from == to || to == 1) return false;
  if (b_.knownNonNegative(from - 2) || stepsOverOne(from) || b_.knownNonNegative(equalityMargin(from, to)))
    return false;
  const Size terms = from - from.constantTerm();
  if (const std::string* dim = terms.asSymbol())
    return substitute(to, *dim, 1 - Size(from.constantTerm())) != 1;
  // As with `minimum(N, 512)` beside `N`.
  return !provablyAtMost(minimum(to, 2), from) || !provablyAtMost(from, to);
}

std::set<Size> Broadcaster::sourcesOf(const Size& size) const {
  const auto found = sources_.find(size);
  return found == sources_.end() ? std::set<Size>{size} : found->second;
}

std::optional<Size> Broadcaster::sizeIfEitherStretches(const Size& first, const Size& second) {
  if (first == 1 || second == 1) return std::nullopt;
  const bool firstMay = mayStretch(first, second), secondMay = mayStretch(second, first);
  if (!firstMay && !secondMay) return std::nullopt;
  if (firstMay != secondMay) return firstMay ? second : first;

  std::set<Size> sources = sourcesOf(first);
  sources.merge(sourcesOf(second));
  Size least = *sources.begin(), most = least;
  for (const Size& source : sources) {
    least = minimum(least, source);
    most = maximum(most, source);
  }
  const Size size = most * minimum(least, 1);  // 1 stretches to 0 too.
  if (!isShortFormula(size)) return std::nullopt;
  sources_.emplace(size, std::move(sources));
  return size;
}

Shape Broadcaster::commonShape(Shape first, Shape second) {
  for (auto x = first.rbegin(), y = second.rbegin(); x != first.rend() && y != second.rend(); ++x, ++y)
    if (const std::optional<Size> size = sizeIfEitherStretches(*x, *y)) *x = *y = *size;
  return broadcastShapes(b_, first, second);
}

Tensor Broadcaster::stretch(const Tensor& x, const Shape& shape) const {
  const int added = static_cast<int>(shape.size()) - x.rank();
  Shape stretched = x.shape();
  int gatheredRank = 0;
  for (int axis = std::max(-added, 0); axis < x.rank(); ++axis) {
    const Size &own = x.extent(axis), &wanted = shape[added + axis];
    if (!mayStretch(own, wanted)) continue;
    b_.requireShape({wanted});
    b_.require(maximum(equalityMargin(own, wanted), equalityMargin(own, 1)),
               "a size of {} does not broadcast to {}", {own, wanted});
    stretched[axis] = wanted;
    gatheredRank = axis + 1;
  }
  if (gatheredRank == 0) return x;

  const Shape places(stretched.begin(), stretched.begin() + gatheredRank);
  ir::Values operands{x.value()};
  for (int axis = 0; axis < gatheredRank; ++axis) {
    const Size& own = x.extent(axis);
    const Tensor place = x.with(Array(b_.iota(places, axis)));
    operands.push_back((own == places[axis] ? place : place * minimum(own - 1, 1)).value());
  }
  return x.with(x.rearranged(b_.add(Op::Gather, std::move(operands))));
}

std::vector<Tensor> Broadcaster::stretchTogether(const Arrays& operands) {
  Shape shape;
  for (const Array& x : operands) shape = commonShape(shape, x.shape());
  std::vector<Tensor> stretched;
  for (const Array& x : operands) stretched.push_back(stretch({b_, x}, shape));
  return stretched;
}

}  // namespace kiln::onnx
