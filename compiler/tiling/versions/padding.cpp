#include "compiler/tiling/versions/padding.h"

#include <algorithm>
#include <limits>

#include "compiler/analysis/accumulators.h"
#include "compiler/ir/axis_rules.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/signature.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rules.h"

namespace kiln::tiling {
namespace {

using namespace ir;

bool isPadded(const Size& size, const DimBounds& bounds) {
  return size.asSymbol() && bounds.contains(*size.asSymbol());
}

Axes paddedAxes(const Value* value, const DimBounds& bounds) {
  Axes axes = axisRange(0, value->rank());
  std::erase_if(axes, [&](int axis) { return !isPadded(value->shape()[axis], bounds); });
  return axes;
}

bool mentionsAny(const Size& size, const DimBounds& bounds) {
  return std::ranges::any_of(bounds, [&](const auto& bound) { return mentions(size, bound.first); });
}

/// Whether all the padded axes of an operand, or else of the first result, are indices of the node.
bool hasOnlyIndices(const Node& node, std::optional<size_t> operand, const DimBounds& bounds) {
  Axes others = paddedAxes(operand ? node.operand(*operand) : node.result(), bounds);
  for (const Index& index : indicesOf(node))
    std::erase(others, operand ? index.operands[*operand] : index.result);
  return others.empty();
}

/// Along each axis with padding, the window must take all, or else a part at a fixed place.
bool windowTakesPadding(const Node& node, const DimBounds& bounds) {
  const Window& window = node.op == Op::Slice ? node.get<Window>() : node.get<WindowWrite>().window;
  const Shape& whole = node.operand(0)->shape();
  const Shape room = paddedShape(whole, bounds);
  return std::ranges::all_of(axisRange(0, whole.size()), [&](int axis) {
    if (spans(window, whole, axis)) return true;
    if (!isPadded(whole[axis], bounds)) return !isPadded(window.shape[axis], bounds);
    const Size& first = window.starts[axis];
    const Size last = first + (window.shape[axis] - 1) * window.steps[axis];
    const int64_t most = room[axis].constantTerm();
    return window.shape[axis].isConstant() && hasAtMost({first}, most - 1) && hasAtMost({last}, most - 1);
  });
}

/// True at the real elements.
Value* isReal(Builder& builder, const Shape& real, const Shape& shape, const Axes& axes) {
  Value* all = builder.filled({DType::Bool, shape}, 1);
  for (const int axis : axes) {
    Value* limit = builder.broadcast(builder.sizeValue(real[axis]), {shape[axis]});
    Value* within = builder.add(Op::Less, {builder.iota({shape[axis]}, 0), limit});
    all = builder.add(Op::BitAnd, {all, builder.broadcast(within, shape, {axis})});
  }
  return all;
}

/// Its shapes grow, and its positions stay.
Attribute paddedAttribute(const Node& node, const DimBounds& bounds) {
  Attribute attribute = node.attribute;
  if (Shape* shape = statedShape(attribute)) *shape = paddedShape(*shape, bounds);
  return attribute;
}

}  // namespace

Shape paddedShape(Shape shape, const DimBounds& bounds) {
  for (Size& size : shape)
    if (isPadded(size, bounds)) size = bounds.at(*size.asSymbol());
  return shape;
}

bool takesPadding(const Node& node, const DimBounds& bounds) {
  bool isAffected = false;
  for (const Value* value : inputsOf(node) + node.results) {
    for (const Size& size : value->shape()) {
      if (mentionsAny(size, bounds) && !isPadded(size, bounds)) return false;
      isAffected |= isPadded(size, bounds);
    }
  }
  if (!isAffected) return node.regions.empty();
  switch (infoOf(node.op).axes) {
    case AxisRule::Opaque:
    case AxisRule::Images: return false;
    case AxisRule::Gather:
    case AxisRule::Scatter: return true;
    case AxisRule::Matrices:  // The padding's eigenvalues would be sorted in among the others.
      return node.op == Op::Matmul ||
             (node.op != Op::Eigh && Signature::of(node.op).operands.front() == "nn");
    case AxisRule::Window: return windowTakesPadding(node, bounds);
    default: break;
  }
  for (size_t i = 0; i < node.operands.size(); ++i)
    if (!hasOnlyIndices(node, i, bounds)) return false;
  return hasOnlyIndices(node, std::nullopt, bounds);
}

void Padder::copyLoop(Builder& builder, const Node& node) {
  outside_ = &builder;
  builder.origin = node.origin;
  const Loop original = Loop::of(node);
  LoopBuilder copy(builder, original.capacity, copies_[original.count]);
  Builder& body = copy.body();
  Loop& loop = copy.loop();
  loop.reverse = original.reverse;
  loop.pin = original.pin;
  define(body, original.index, loop.index);
  // A sum that goes on from an outer loop starts at zero, so that it is still seen to be only added to.
  const ValueSet sums = analysis::Accumulators::of(original).currents;
  const auto goesOn = [&](const Carry& carry) {
    return sums.contains(carry.current) && !carry.initial->producer &&
           !paddedAxes(carry.initial, bounds_).empty();
  };
  for (const Carry& carry : original.carries) {
    const Type type{carry.initial->dtype(), paddedShape(carry.initial->shape(), bounds_)};
    define(body, carry.current, copy.addCarry(goesOn(carry) ? builder.zeros(type) : padded(carry.initial)));
  }
  for (const auto& [whole, element] : original.sequences) {
    // Padding a whole sequence would take memory for each step.
    const bool hasPadding =
        padded_.contains(whole) && whole->producerIf(Op::Loop) && !isPadded(whole->shape()[0], bounds_);
    define(body, element,
           hasPadding ? copy.addSequence(padded_[whole]) : pad(body, copy.addSequence(copies_[whole])));
  }

  for (const Node* inner : original.body->nodes) {
    body.origin = inner->origin;
    // A table that is indexed may be far larger than anything in the step.
    const bool readsTable = inner->op == Op::Gather && !padded_.contains(inner->operand(0));
    Values results;
    if (takesPadding(*inner, bounds_) && !readsTable) {
      results = copyPadded(body, *inner);
    } else {
      for (Value* result : copies_.clone(body, *inner)->results) results.push_back(pad(body, result));
    }
    for (size_t i = 0; i < results.size(); ++i) define(body, inner->result(i), results[i]);
  }

  body.origin = node.origin;
  for (size_t i = 0; i < loop.carries.size(); ++i) loop.carries[i].next = padded(original.carries[i].next);
  loop.proceed = copies_[original.proceed];
  for (const Output& output : original.outputs) {
    copy.addOutput(padded(output.part));
    copy.addOutput(copies_[output.part]);
  }
  const Loop made = copy.finish();
  define(builder, original.stepsRun, made.stepsRun);
  for (size_t i = 0; i < made.carries.size(); ++i) {
    const Carry& carry = original.carries[i];
    define(builder, carry.final, made.carries[i].final);
    if (!goesOn(carry)) continue;
    copies_.map(carry.final, builder.add(Op::Add, {copies_[carry.initial], copies_[carry.final]}));
    padded_.erase(carry.final);
  }
  for (size_t i = 0; i < original.outputs.size(); ++i) {
    const Value* whole = original.outputs[i].whole;
    const bool isAlike = made.outputs[2 * i].whole->type == whole->type;
    if (!isPadded(original.capacity, bounds_)) padded_[whole] = made.outputs[2 * i].whole;
    copies_.map(whole, made.outputs[2 * i + (isAlike ? 0 : 1)].whole);
    made.outputs[2 * i].whole->name = made.outputs[2 * i + 1].whole->name = whole->name;
  }
}

Value* Padder::padded(Value* original) {
  if (const auto found = padded_.find(original); found != padded_.end()) return found->second;
  // It comes from outside the loop. A view stays one, so that a constant is still known to be constant.
  const Node* node = original->producer;
  const bool isVirtual =
      node && (node->op == Op::Broadcast || node->op == Op::Transpose || node->op == Op::Iota);
  Value* copy = isVirtual && takesPadding(*node, bounds_) ? copyPadded(*outside_, *node).front()
                                                          : pad(*outside_, copies_[original]);
  return padded_[original] = copy;
}

/// A gather reads zeros beyond the end.
Value* Padder::pad(Builder& builder, Value* value) const {
  const Axes axes = paddedAxes(value, bounds_);
  if (axes.empty()) return value;
  const Shape picked = sizesAt(paddedShape(value->shape(), bounds_), axisRange(0, axes.back() + 1));
  Values operands{value};
  for (int axis = 0; axis <= axes.back(); ++axis) operands.push_back(builder.iota(picked, axis));
  return builder.add(Op::Gather, std::move(operands));
}

void Padder::define(Builder& builder, const Value* original, Value* copy) {
  if (copy->name.empty()) copy->name = original->name;
  padded_[original] = copy;
  copies_.map(original, builder.slice(copy, Window::whole(original->shape())));
}

Values Padder::copyPadded(Builder& builder, const Node& node) {
  Values operands;
  for (Value* operand : node.operands) operands.push_back(padded(operand));
  maskOperands(builder, node, operands);
  Values results = builder.addNode(node.op, std::move(operands), paddedAttribute(node, bounds_))->results;
  if (node.op == Op::Cholesky) {
    // A pivot of zero makes only the later rows NaN, and those may all be padding.
    const Expr factor(builder, results[0]);
    const Expr isPivot = onDiagonal(factor);
    results[0] = where(isPivot & equal(factor, 0), std::numeric_limits<double>::quiet_NaN(), factor).value();
  }
  return results;
}

Value* Padder::masked(Builder& builder, Value* original, const Axes& axes, Value* fill) {
  Value* x = padded(original);
  return builder.select(isReal(builder, original->shape(), x->shape(), axes), x,
                        builder.broadcast(fill, x->shape()));
}

void Padder::maskOperands(Builder& builder, const Node& node, Values& operands) {
  const auto fillAll = [&](size_t i, Value* fill) {
    operands[i] = masked(builder, node.operand(i), paddedAxes(node.operand(i), bounds_), fill);
  };
  const auto zero = [&](size_t i) { return builder.scalar(operands[i]->dtype(), 0); };
  switch (infoOf(node.op).axes) {
    case AxisRule::Reduction: {
      Axes axes = node.get<Reduction>().axes;
      std::erase_if(axes, [&](int axis) { return !isPadded(node.operand(0)->shape()[axis], bounds_); });
      Value* identity = builder.constant(identityOf(node.get<Reduction>().combiner, operands[0]->dtype()));
      operands[0] = masked(builder, node.operand(0), axes, identity);
      return;
    }
    case AxisRule::Matrices: {
      if (!isPadded(node.operand(0)->shape().back(), bounds_)) return;
      for (size_t i = 0; i < operands.size(); ++i) {
        // A matrix and its transpose share one mask.
        Value* source = passes::untransposed(node.operand(i));
        Value* matrix = source ? source : node.operand(i);
        Value* fill = node.op == Op::Matmul || i > 0
                          ? zero(i)
                          : builder.cast(onDiagonal({builder, operands[0]}).value(), operands[0]->dtype());
        Value* result = masked(builder, matrix, paddedAxes(matrix, bounds_), fill);
        operands[i] = source ? builder.matrixTranspose(result) : result;
      }
      return;
    }
    case AxisRule::Gather: return fillAll(0, zero(0));
    case AxisRule::Scatter: return fillAll(2, builder.sizeValue(-1));
    default: return;
  }
}

}  // namespace kiln::tiling
