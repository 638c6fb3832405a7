#include "tests/generator/writing/request.h"

#include <algorithm>

namespace kiln::generator {
namespace {

constexpr int kFormAttempts = 12;
constexpr size_t kUsualGlobals = 10;

/// Any float variable as any shape: axes of equal size are kept, and the others averaged or added.
Code adapted(const Variable& variable, const Shape& shape) {
  const Shape& own = variable.type.shape;
  ir::Axes kept;
  Shape withOnes;
  for (const Size& size : shape) {
    const ir::Axes free = ir::otherAxes(kept, own.size());
    const auto match = std::find_if(free.begin(), free.end(), [&](int axis) { return own[axis] == size; });
    if (match != free.end()) kept.push_back(*match);
    withOnes.push_back(match != free.end() ? size : 1);
  }
  Code code = variable.name;
  if (const ir::Axes dropped = ir::otherAxes(kept, own.size()); !dropped.empty())
    code = Code("(sum($, $) / $)", {code, Code::numbers(dropped), elementCount(sizesAt(own, dropped)) + 1});
  if (!std::is_sorted(kept.begin(), kept.end())) {
    ir::Axes order;
    for (const int axis : kept)
      order.push_back(std::count_if(kept.begin(), kept.end(), [&](int other) { return other < axis; }));
    code = Code("transpose($, $)", {code, Code::numbers(order)});
  }
  return kept.size() == shape.size() ? code : Code("broadcast_to(reshape($, $), $)", {code, withOnes, shape});
}

/// Positions below `limit` that follow one axis of the shape, or none. The compiler sees through these, and
/// makes addresses of them.
Code regularPositions(Draft& draft, const Size& limit, const Shape& shape) {
  const int axis = draft.below(shape.size());
  const Size& n = shape[axis];
  if (draft.least(limit - n) < 0 || draft.percent(15))
    return {"broadcast_to(arange($)[$], $)", {limit, draft.among({":1", "-1:", "0", "-1"}), shape}};
  const Code run =
      draft.among<Code>({Code("arange($)", {n}), Code("arange($)", {n}), Code("arange($)[::-1]", {n}),
                         Code("(arange($) // 2)", {n}), Code("(arange($) - $)", {n, n}),
                         Code("(arange($) + $)", {n, limit - n})});
  if (shape.size() == 1) return run;
  return {"broadcast_to(reshape($, $), $)", {run, replacing(Shape(shape.size(), 1), axis, {n}), shape}};
}

Code constant(Draft& draft, const Type& type) {
  if (!type.shape.empty() && type.dtype == DType::I64 && draft.percent(50))
    return regularPositions(draft, type.shape.back() + 1, type.shape);
  if (!type.shape.empty() && type.dtype != DType::Bool && draft.percent(40))
    return {"broadcast_to($(arange($) % 5), $)", {type.dtype, type.shape.back(), type.shape}};
  return {"$($)", {type.dtype, Code("full($, $)", {type.shape, draft.among({0, 1, 1, 2})})}};
}

Code leaf(Draft& draft, const Type& type) {
  if (draft.percent(4)) return constant(draft, type);
  const auto read = [&](const Variable& variable) {
    draft.setRead(variable.name, true);
    return variable;
  };
  const auto alike = draft.find([&](const Variable& v) { return v.type == type; });
  if (alike && draft.percent(80)) return read(*alike).name;
  const bool isCrowded = draft.globals.size() >= kUsualGlobals;
  const auto other = draft.find([&](const Variable& v) {
    return isFloat(type.dtype) && v.type.dtype == type.dtype &&
           (isCrowded || v.kind == Variable::Kind::Local);
  });
  if (other && draft.percent(isCrowded ? 60 : 35)) return adapted(read(*other), type.shape);
  const bool canBeStored = std::all_of(type.shape.begin(), type.shape.end(), std::mem_fn(&Size::isConstant));
  return (canBeStored && draft.percent(25) ? draft.addStored(type) : draft.addArgument(type)).name;
}

}  // namespace

Code expression(Draft& draft, const Type& type, int depth) {
  std::optional<Code> code;
  for (int attempt = 0; depth > 0 && !code && attempt < kFormAttempts; ++attempt) {
    const auto family = draft.among({elementwiseForms, movingForms, combiningForms});
    code = draft.weighted(family()).write({draft, type.dtype, type.shape, depth});
  }
  if (!code) code = leaf(draft, type);
  code->type = type;
  return *code;
}

Code indices(Draft& draft, const Size& axis, const Shape& shape, int depth) {
  if (!shape.empty() && draft.percent(35)) return regularPositions(draft, axis, shape);
  const Code any = expression(draft, {draft.percent(85) ? DType::I64 : DType::I32, shape}, depth - 1);
  return draft.percent(80) ? Code("$ % $", {any, axis}) : Code("$ % $ - $", {any, axis, axis});
}

std::string skippingTo(int axis) { return axis == 0 ? "" : ":, " + skippingTo(axis - 1); }

Shape replacing(Shape shape, int axis, const Shape& sizes) {
  shape.erase(shape.begin() + axis);
  return inserting(std::move(shape), axis, sizes);
}

Shape inserting(Shape shape, int axis, const Shape& sizes) {
  shape.insert(shape.begin() + axis, sizes.begin(), sizes.end());
  return shape;
}

Code Request::stretchedOperand() const {
  if (draft.percent(60)) return operand();
  Shape smaller(shape.begin() + draft.between(0, rank()), shape.end());
  for (Size& size : smaller)
    if (draft.percent(30)) size = 1;
  return operand(smaller);
}

}  // namespace kiln::generator
