#include "compiler/numpy/shaping.h"

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/reductions.h"

namespace kiln::frontend {
namespace {

template <ir::Triangle kept>
Value triangle(Call call) {
  return np::triangle(call.b, call.array("x"), kept, call.array("k"));
}

Value transpose(Call call) {
  const Array x = call.array("x");
  return call.has("axes") ? np::transpose(call.b, x, normalizeAxes(call.b, call.integers("axes"), x.rank()))
                          : np::transpose(call.b, x);
}

Value swapAxes(Call call) {
  const Array x = call.array("x");
  return np::swapAxes(call.b, x, call.axis(x.rank(), "axis1"), call.axis(x.rank(), "axis2"));
}

Value expandDims(Call call) {
  const Array x = call.array("x");
  return keepDims(call.b, x, call.axes(x.rank() + call.integers("axis").size()));
}

Value concatenate(Call call) {
  const Arrays parts = call.arrays("list");
  if (parts.front().rank() == 0) throw call.b.error("scalars have no axis to concatenate along: use `stack`");
  return np::concatenate(call.b, parts, call.axis(parts.front().rank()));
}

Value stack(Call call) {
  const Arrays parts = call.arrays("list");
  return np::stack(call.b, parts, call.axis(parts.front().rank() + 1));
}

Value split(Call call) {
  const Array x = call.array("x");
  const int64_t count = call.integer("n");
  if (count < 1) throw call.b.error("`split` makes at least 1 part, not {}", count);
  checkListLength(call.b, count);
  const Arrays parts = np::split(call.b, x, count, call.axis(x.rank()));
  return makeList(call.b, {parts.begin(), parts.end()});
}

Value repeat(Call call) {
  const Array x = call.array("x");
  return np::repeat(call.b, x, call.size("n"), call.axis(x.rank()));
}

Value roll(Call call) {
  Array x = call.array("x");
  const std::vector<int64_t> axes = call.integers("axis");
  const Values shifts = itemsOrSelf(call.value("shift"));
  if (shifts.size() != 1 && shifts.size() != axes.size())
    throw call.b.error("`roll` has {} shifts for {} axes", shifts.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i)
    x = np::roll(call.b, x, toTensor(call.b, shifts[i % shifts.size()], "a shift"),
                 normalizeAxis(call.b, axes[i], x.rank()));
  return x;
}

Value pad(Call call) {
  std::vector<np::Padding> widths;
  for (const Value& pair : itemsOrSelf(call.value("widths"))) {
    if (!pair.items() || pair.items()->size() != 2)
      throw mustBe(call.b, "each axis's padding", "`[before, after]`", pair);
    widths.push_back({toSize(call.b, pair.items()->front(), "a padding"),
                      toSize(call.b, pair.items()->back(), "a padding")});
  }
  return np::pad(call.b, call.array("x"), widths, call.array("value"));
}

Value takeAlongAxis(Call call) {
  const Array x = call.array("x");
  return np::takeAlongAxis(call.b, x, call.array("indices"), call.axis(x.rank()));
}

Value dynamicSlice(Call call) {
  const Array x = call.array("x");
  return np::dynamicSlice(call.b, x, call.array("start"), call.size("size"), call.axis(x.rank()));
}

Value trace(Call call) {
  const Array diagonal = np::diagonal(call.b, call.array("x"), 0);
  return sum(call.b, diagonal, {diagonal.rank() - 1});
}

}  // namespace

std::vector<Builtin> shapingBuiltins() {
  return {
      {"reshape(x, shape)",
       [](Call call) -> Value { return reshape(call.b, call.array("x"), call.shape("shape")); }},
      {"transpose(x, axes=None)", transpose},
      {"swapaxes(x, axis1, axis2)", swapAxes},
      {"expand_dims(x, axis)", expandDims},
      {"squeeze(x, axis)", alongAxes<np::squeeze>},
      {"broadcast_to(x, shape)",
       [](Call call) -> Value { return full(call.b, call.shape("shape"), call.array("x")); }},
      {"concatenate(list, axis=0)", concatenate},
      {"stack(list, axis=0)", stack},
      {"split(x, n, axis=0)", split},
      {"repeat(x, n, axis)", repeat},
      {"tile(x, reps)", [](Call call) -> Value { return tile(call.b, call.array("x"), call.shape("reps")); }},
      {"flip(x, axis)", alongAxes<np::flip>},
      {"roll(x, shift, axis)", roll},
      {"pad(x, widths, value=0)", pad},
      {"take_along_axis(x, indices, axis=-1)", takeAlongAxis},
      {"dynamic_slice(x, start, size, axis=0)", dynamicSlice},
      {"diag(x, k=0)", [](Call call) -> Value { return diag(call.b, call.array("x"), call.integer("k")); }},
      {"diagonal(x, offset=0)",
       [](Call call) -> Value { return diagonal(call.b, call.array("x"), call.integer("offset")); }},
      {"trace(x)", trace},
      {"where(condition, x, y)",
       [](Call call) -> Value {
         return where(call.b, call.array("condition"), call.array("x"), call.array("y"));
       }},
      {"tril(x, k=0)", triangle<ir::Triangle::Lower>},
      {"triu(x, k=0)", triangle<ir::Triangle::Upper>},
  };
}

}  // namespace kiln::frontend
