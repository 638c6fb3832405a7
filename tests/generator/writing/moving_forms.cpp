// Expressions that move elements: views, joins and indexing.

#include "tests/generator/writing/request.h"

namespace kiln::generator {
namespace {

std::optional<Code> reordering(const Request& r) {
  if (r.rank() == 0) return std::nullopt;
  if (r.draft.percent(60)) return Code("flip($, $)", {r.operand(), r.anyAxis()});
  return Code("roll($, $, $)", {r.operand(), r.draft.among({1, -1, 2, 7}), r.anyAxis()});
}

std::optional<Code> transposition(const Request& r) {
  if (r.rank() < 2) return std::nullopt;
  const ir::Axes order = r.draft.permutation(r.rank());
  if (order == ir::axisRange(0, r.rank()))
    return Code("$.T", {r.operand({r.shape.rbegin(), r.shape.rend()})});
  return Code("transpose($, $)", {r.operand(sizesAt(r.shape, ir::inverted(order))), Code::numbers(order)});
}

std::optional<Code> slicing(const Request& r) {
  if (r.rank() == 0) return std::nullopt;
  const int axis = r.anyAxis();
  const Size& n = r.shape[axis];
  const auto [whole, slice] = r.draft.among<std::pair<Size, Code>>({{n + 1, "1:"},
                                                                    {n + 1, ":-1"},
                                                                    {n + 3, "2:-1"},
                                                                    {n * 2, "::2"},
                                                                    {n * 2, "::-2"},
                                                                    {n * 2 + 1, "1::2"},
                                                                    {n * 2, Code(":$", {n})},
                                                                    {n * 2, Code("$:", {n})}});
  const Shape larger = replacing(r.shape, axis, {whole});
  if (!r.draft.fits(larger, 2)) return std::nullopt;
  return Code("$[$$]", {r.operand(larger), skippingTo(axis), slice});
}

std::optional<Code> padding(const Request& r) {
  if (r.rank() == 0 || r.dtype == DType::Bool) return std::nullopt;
  Shape smaller;
  std::string widths;
  for (const Size& size : r.shape) {
    const int added = r.draft.between(0, std::min<int64_t>(r.draft.least(size), 2));
    const int before = r.draft.between(0, added);
    smaller.push_back(size - added);
    widths += Code::numbers({before, added - before}).text() + ", ";
  }
  if (smaller == r.shape) return std::nullopt;
  return Code("pad($, [$], $)", {r.operand(smaller), widths, r.draft.below(2)});
}

std::optional<Code> joining(const Request& r) {
  if (r.rank() == 0) return std::nullopt;
  const int axis = r.anyAxis();
  const Size& n = r.shape[axis];
  if (n == 2 || n == 3) {
    const Shape part = replacing(r.shape, axis, {});
    if (n == 2) return Code("stack([$, $], $)", {r.operand(part), r.operand(part), axis});
    return Code("stack([$, $, $], $)", {r.operand(part), r.operand(part), r.operand(part), axis});
  }
  const Size first = r.draft.among<Size>({1, n - 1, floorDiv(n, 2)});
  if (r.draft.least(first) < 0 || r.draft.least(n - first) < 0) return std::nullopt;
  return Code("concatenate([$, $], $)", {r.operand(replacing(r.shape, axis, {first})),
                                         r.operand(replacing(r.shape, axis, {n - first})), axis});
}

std::optional<Code> reshaping(const Request& r) {
  if (r.rank() == 0) return std::nullopt;
  Shape other = sizesAt(r.shape, r.draft.permutation(r.rank()));
  const int axis = r.anyAxis();
  const Size factor = r.draft.sizeBeside({}, 1);
  if (const auto rest = exactQuotient(other[axis], factor)) {
    other = replacing(other, axis, {*rest, factor});
  } else if (axis > 0) {
    other[axis - 1] *= other[axis];
    other = replacing(other, axis, {});
  }
  if (!r.draft.fits(other)) return std::nullopt;
  return Code("reshape($, $)", {r.operand(other), r.shape});
}

std::optional<Code> repetition(const Request& r) {
  if (r.rank() == 0) return std::nullopt;
  const int axis = r.anyAxis();
  const auto half = exactQuotient(r.shape[axis], 2);
  if (!half) return Code("broadcast_to($, $)", {r.operand(replacing(r.shape, axis, {1})), r.shape});
  const Code part = r.operand(replacing(r.shape, axis, {*half}));
  if (r.draft.percent(50)) return Code("repeat($, 2, $)", {part, axis});
  return Code("tile($, $)", {part, replacing(Shape(r.rank(), 1), axis, {2})});
}

std::optional<Code> triangle(const Request& r) {
  if (r.rank() == 0 || r.dtype == DType::Bool) return std::nullopt;
  const Size& n = r.shape.back();
  if (r.rank() == 2 && r.shape[0] == n && r.draft.percent(40)) return Code("diag($)", {r.operand({n})});
  if (r.rank() >= 2 && r.draft.percent(60))
    return Code("$($, $)", {r.draft.among({"tril", "triu"}), r.operand(), r.draft.between(-1, 1)});
  const Shape square = inserting(r.shape, r.rank(), {n});
  if (!r.draft.fits(square)) return std::nullopt;
  return Code("diagonal($)", {r.operand(square)});
}

/// One position, which is a constant or is computed.
std::optional<Code> picking(const Request& r) {
  const int axis = r.draft.between(0, r.rank());
  const Size n = r.draft.sizeBeside(r.shape, 1);
  const Shape larger = inserting(r.shape, axis, {n});
  if (!r.draft.fits(larger)) return std::nullopt;
  return Code("$[$$]", {r.operand(larger), skippingTo(axis),
                        r.draft.percent(40) ? Code(-r.draft.below(2)) : r.index(n)});
}

/// One or two index tensors stand for a run of the result's axes.
std::optional<Code> gathering(const Request& r) {
  if (r.rank() == 0) return std::nullopt;
  const int first = r.anyAxis(), end = r.draft.between(first + 1, r.rank());
  const Shape run(r.shape.begin() + first, r.shape.begin() + end);
  Shape source = sizesAt(r.shape, ir::otherAxes(ir::axisRange(first, end), r.rank()));
  source = inserting(source, first, {r.draft.sizeBeside(source, 1)});
  if (r.draft.percent(70))
    return Code("$[$$]", {r.operand(source), skippingTo(first), r.index(source[first], run)});
  source = inserting(source, first, {r.draft.sizeBeside(source, 1)});
  if (!r.draft.fits(source)) return std::nullopt;
  return Code("$[$$, $]", {r.operand(source), skippingTo(first), r.index(source[first], run),
                           r.index(source[first + 1], {run.back()})});
}

std::optional<Code> takingAlong(const Request& r) {
  if (r.rank() == 0) return std::nullopt;
  const int axis = r.anyAxis();
  if (r.draft.percent(40)) {
    return Code("dynamic_slice($, $ % 3, $, $)", {r.operand(replacing(r.shape, axis, {r.shape[axis] + 2})),
                                                  r.operand(DType::I64, {}), r.shape[axis], axis});
  }
  const Size n = r.draft.sizeBeside(replacing(r.shape, axis, {}), 1);
  return Code("take_along_axis($, $, $)",
              {r.operand(replacing(r.shape, axis, {n})), r.index(n, r.shape), axis});
}

constexpr Form kMovingForms[] = {{reordering, 4}, {transposition, 6}, {slicing, 3},    {padding, 2},
                                 {joining, 5},    {reshaping, 3},     {repetition, 2}, {triangle, 1},
                                 {picking, 2},    {gathering, 3},     {takingAlong, 2}};

}  // namespace

std::span<const Form> movingForms() { return kMovingForms; }

}  // namespace kiln::generator
