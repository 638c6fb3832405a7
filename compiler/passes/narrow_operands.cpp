#include "compiler/passes/narrow_operands.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "compiler/analysis/costs.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/type_rules.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// `x` with one position along an axis, if it is made by repeating along that axis; or null.
Value* unrepeated(Builder& builder, Value* x, int axis) {
  Shape shape = x->shape();
  if (std::exchange(shape[axis], 1) == 1) return x;
  const Node* node = x->producer;
  if (!node || node->operands.empty()) return nullptr;
  Value* source = node->operand(0);
  for (Value* base = x; base->producer && isView(*base->producer);) {
    base = base->producer->operand(0);
    if (elementCount(base->shape()) == 1) return builder.broadcast(builder.reshape(base, {}), shape);
  }
  const auto within = [&](int inner, const auto& view) {
    Value* part = unrepeated(builder, source, inner);
    return part ? view(part) : nullptr;
  };
  if (node->op == Op::Broadcast) {
    const Axes& kept = node->get<Broadcasting>().axes;
    const auto spread = [&](Value* part) { return builder.broadcast(part, shape, kept); };
    const auto place = std::ranges::find(kept, axis);
    return place == kept.end() ? spread(source) : within(place - kept.begin(), spread);
  }
  if (node->op == Op::Transpose)
    return within(node->get<Axes>()[axis], [&](Value* part) { return rebuildOn(builder, *node, part); });
  if (node->op == Op::Gather && axis >= node->operand(1)->rank()) {
    return within(axis + source->rank() - x->rank(),
                  [&](Value* part) { return rebuildOn(builder, *node, part); });
  }
  if (node->op == Op::Slice) {
    Window window = node->get<Window>();
    window.starts[axis] = 0;
    window.shape = shape;
    return within(axis, [&](Value* part) { return builder.slice(part, window); });
  }
  if (node->op == Op::Reshape) {
    // Only an axis that the reshape neither splits nor joins can be followed.
    const auto before = [](const Shape& sizes, int end) {
      return elementCount(sizesAt(sizes, axisRange(0, end)));
    };
    for (int inner = 0; inner < source->rank(); ++inner) {
      if (source->shape()[inner] == x->shape()[axis] && before(source->shape(), inner) == before(shape, axis))
        return within(inner, [&](Value* part) { return builder.reshape(part, shape); });
    }
    return nullptr;
  }
  if (kindOf(node->op) == OpKind::Identity) return unrepeated(builder, source, axis);
  if (node->op != Op::Cast && node->op != Op::Mul && node->op != Op::Div) return nullptr;
  Values operands = node->operands;
  for (Value*& operand : operands)
    if (operand = unrepeated(builder, operand, axis); !operand) return nullptr;
  return rebuild(builder, *node, std::move(operands));
}

/// A wide tensor as `(narrow - zero) * scale`. The last two may be null, and all have one shape.
struct Widened {
  Value* narrow;
  Value* zero = nullptr;
  Value* scale = nullptr;
  bool isStored = true;  ///< The narrow tensor is not the result of a formula, and so is in memory anyway.

  bool isPlain() const { return !zero && !scale; }
  template <class View>
  Widened through(const View& view) const {
    return {view(narrow), zero ? view(zero) : nullptr, scale ? view(scale) : nullptr, isStored};
  }
};

Value* withoutAxis(Builder& builder, Value* x, int unitAxis) {
  return builder.reshape(x, sizesAt(x->shape(), otherAxes({unitAxis}, x->rank())));
}

/// A power of two for each line of `x` along `axis`, which keeps its sums with bytes or f16s from
/// overflowing. It is 1 for all but huge numbers.
Expr headroomOf(const Expr& x, int axis) {
  constexpr double kHuge = 0x1p80, kShrunk = 0x1p-48;
  const Expr largest = reduce(apply(Op::Abs, {x}), Combiner::Max, {axis});
  return where(less(kHuge, largest), kShrunk, largest.filled(1));
}

/// wide @ narrow, or narrow @ wide if `side` is 0. Null if the scale varies along both axes.
Value* multiplyWidened(Expr wide, const Widened& twin, int side, Guards guards) {
  Builder& builder = wide.builder();
  // These axes of the narrow matrix are summed and kept. They are the opposite in the wide one, and the
  // result has each kept axis where its operand does.
  const int kept = wide->rank() - 2 + side, summed = wide->rank() - 1 - side;
  const auto spreadLike = [&](const Expr& like, Value* part, int unitAxis) {
    return spread(wide.with(withoutAxis(builder, part, unitAxis)), like->shape(), {summed});
  };
  const Guards wideFirst = side == 1 ? guards : guards.swapped();
  Value* scalesAfter = twin.scale ? unrepeated(builder, twin.scale, summed) : nullptr;
  if (twin.scale && !scalesAfter) {
    Value* scalesBefore = unrepeated(builder, twin.scale, kept);
    if (!scalesBefore) return nullptr;
    wide = multiply(wide, spreadLike(wide, scalesBefore, kept), wideFirst);
  }
  const auto timesNarrow = [&, narrow = wide.with(twin.narrow)](const Expr& x) {
    return side == 1 ? matmul(x, narrow, guards) : matmul(narrow, x, guards);
  };
  if (!scalesAfter) return timesNarrow(wide).value();
  // The scales may be all that keeps the sums in range.
  const Expr headroom = headroomOf(wide, kept);
  const Expr sums = timesNarrow(wide * spread(headroom, wide->shape(), {kept}));
  const Expr scaled = multiply(sums, spreadLike(sums, scalesAfter, summed), wideFirst);
  return (scaled * spread(1 / headroom, sums->shape(), {kept})).value();
}

/// (a - zero) @ (b - zero) for bytes, exactly; `left` is the first factor in full. Null if a zero point
/// varies along the sum.
Value* multiplyBytes(const Expr& left, const Widened& a, const Widened& b) {
  Builder& builder = left.builder();
  const int rows = left->rank() - 2, columns = left->rank() - 1;
  Value* rowZeros = a.zero ? unrepeated(builder, a.zero, columns) : nullptr;
  Value* columnZeros = b.zero ? unrepeated(builder, b.zero, rows) : nullptr;
  if ((a.zero && !rowZeros) || (b.zero && !columnZeros)) return nullptr;

  // A row of ones gives the sums of the columns of `b`, without another pass over it.
  Type ones = a.narrow->type;
  const Size m = std::exchange(ones.shape[rows], 1);
  Value* first =
      rowZeros ? builder.add(Op::Concat, {a.narrow, builder.filled(ones, 1)}, Along{rows}) : a.narrow;
  Value* all = builder.matmul(first, b.narrow);
  Expr result = left.with(rowZeros ? builder.slice(all, rows, 0, m) : all);
  const auto line = [&](Value* part, int unitAxis) {
    return left.with(withoutAxis(builder, part, unitAxis));
  };
  if (rowZeros) {
    const Expr totals = line(builder.slice(all, rows, m, 1), rows);
    result = result - perRow(line(rowZeros, columns), result) * perColumn(totals, result);
  }
  if (columnZeros)
    result = result - perRow(sum(left, {columns}), result) * perColumn(line(columnZeros, rows), result);
  return result.value();
}

/// Builds a narrow twin beside each widened tensor. Those that no product takes go with the dead code.
class OperandNarrower {
 public:
  Value* visit(Builder& builder, const Node& node) {
    if (node.op == Op::Matmul) return product(builder, node);
    if (const std::optional<Widened> twin = twinOf(builder, node)) twins_.emplace(node.result(), *twin);
    return nullptr;
  }

 private:
  const Widened* find(const Value* value) const {
    const auto twin = twins_.find(value);
    return twin == twins_.end() ? nullptr : &twin->second;
  }

  std::optional<Widened> twinOf(Builder& builder, const Node& node) const {
    if (node.operands.empty() || node.result()->rank() == 0) return std::nullopt;
    if (node.op == Op::Cast) return twinOfCast(builder, node);
    const int side =
        node.op == Op::Mul && (!find(node.operand(0)) || node.operand(0)->producerIf(Op::Broadcast)) ? 1 : 0;
    const Widened* source = find(node.operand(side));
    if (!source) return std::nullopt;
    if (isView(node) || kindOf(node.op) == OpKind::Identity || node.op == Op::Gather)
      return source->through([&](Value* part) { return rebuildOn(builder, node, part); });
    Widened twin = *source;
    // A bf16 has an f32's range, so nothing would bound its sums before they were scaled.
    const bool mayScale = isFloat(node.result()->dtype()) && twin.narrow->dtype() != DType::BF16;
    if (node.operands.size() != 2) return std::nullopt;
    const Expr other(builder, node.operand(1 - side));
    if (node.op == Op::Mul && mayScale) {
      twin.scale = (twin.scale ? other.with(twin.scale) * other : other).value();
    } else if (node.op == Op::Div && isInteger(twin.narrow->dtype())) {
      twin.scale = (twin.scale ? other.with(twin.scale) / other : 1 / other).value();
    } else if (node.op == Op::Sub && twin.isPlain() && node.result()->dtype() == DType::I32) {
      // Only in integers can it be taken off after the sum: in floats, that would cancel digits.
      twin.zero = other.value();
    } else {
      return std::nullopt;
    }
    return twin;
  }

  std::optional<Widened> twinOfCast(Builder& builder, const Node& cast) const {
    Value* source = cast.operand(0);
    const DType from = source->dtype(), to = cast.result()->dtype();
    const Widened* twin = isByte(to) ? nullptr : find(source);
    if (twin && twin->isPlain() && holdsExactly(to, twin->narrow->dtype())) return *twin;
    if (twin && twin->scale && to == DType::F32)
      return Widened{
          .narrow = twin->narrow, .scale = builder.cast(twin->scale, to), .isStored = twin->isStored};
    if ((!isByte(from) && !isHalf(from)) || !holdsExactly(to, from)) return std::nullopt;
    const Node* maker = behindViews(source)->producer;
    return Widened{.narrow = source, .isStored = !maker || kindOf(maker->op) != OpKind::Elementwise};
  }

  Value* product(Builder& builder, const Node& node) const {
    const Widened *left = find(node.operand(0)), *right = find(node.operand(1));
    if (node.result()->dtype() != DType::F32) {
      if (node.result()->dtype() != DType::I32 || !left || !right) return nullptr;
      if (node.result()->shape().back() != 1) return multiplyBytes({builder, node.operand(0)}, *left, *right);
      // The routine's vectors run along the rows of the result.
      const auto flip = [&](Value* part) { return builder.matrixTranspose(part); };
      Value* row = multiplyBytes({builder, flip(node.operand(1))}, right->through(flip), left->through(flip));
      return row ? flip(row) : nullptr;
    }

    // Only one can stay narrow, and weights gain most.
    const auto gain = [](const Widened* twin) {
      return std::tuple(twin->isStored, elementCount(twin->narrow->shape()).isConstant(),
                        analysis::typicalCount(twin->narrow));
    };
    const Guards guards = guardsIn(node.attribute);
    if (left && left->isStored && (!right || gain(left) > gain(right))) {
      if (Value* result = multiplyWidened({builder, node.operand(1)}, *left, 0, guards)) return result;
    }
    // A batch of small products is faster on f32, and what was just computed must be stored in any case.
    if (!right || (!right->isStored && node.result()->rank() > 2)) return nullptr;
    return multiplyWidened({builder, node.operand(0)}, *right, 1, guards);
  }

  std::unordered_map<const Value*, Widened> twins_;
};

}  // namespace

void narrowOperands(Function& function) {
  OperandNarrower narrower;
  applyRule(function.graph, *function.body,
            [&](Builder& builder, const Node& node) { return narrower.visit(builder, node); });
}

}  // namespace kiln::passes
