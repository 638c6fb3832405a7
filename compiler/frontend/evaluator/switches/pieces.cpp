#include "compiler/frontend/evaluator/switches/pieces.h"

#include <limits>
#include <numbers>

namespace kiln::frontend {
namespace {

using ir::Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

ir::Value* ifHeld(ir::Builder& b, ir::Value* held, ir::Value* then, ir::Value* otherwise) {
  return b.select(b.add(Op::Equal, {held, held}), then, otherwise);
}

/// Repeats a value that is like the result of a reduction along its axes.
ir::Value* spread(ir::Builder& b, const ir::Node& reduction, ir::Value* value) {
  const ir::Value* x = reduction.operand(0);
  return b.broadcast(value, x->shape(), ir::otherAxes(reduction.get<ir::Reduction>().axes, x->rank()));
}

/// An element's side says whether it is the extreme, and its level is its lead over the one that is held so.
Pieces chosenExtreme(ir::Builder& b, const ir::Node& node, ir::Value* held) {
  ir::Value* x = node.operand(0);
  const ir::Axes& axes = node.get<ir::Reduction>().axes;
  ir::Value* count = b.sum(held, axes);  // It is NaN if any is free.
  ir::Value* total = b.sum(b.select(b.add(Op::Less, {b.zeros(x->type), held}), x, held), axes);
  ir::Value* isHeld = b.add(Op::Less, {b.zeros(count->type), count});
  ir::Value* mean = b.add(Op::Div, {total, b.select(isHeld, count, b.filled(count->type, 1))});
  ir::Value* extreme = b.select(isHeld, mean, node.result());
  return {b.add(Op::Sub, {x, spread(b, node, extreme)}),
          b.add(Op::Equal, {x, spread(b, node, node.result())}), extreme};
}

/// Where a side is free, the result means nothing.
Pieces onHeldSides(ir::Builder& b, const ir::Node& node, ir::Value* held) {
  ir::Value *x = node.operand(0), *y = node.operands.back(), *result = node.result();
  const auto isPositive = [&](ir::Value* v) { return b.add(Op::Less, {b.zeros(v->type), v}); };
  const auto isNegative = [&](ir::Value* v) { return b.add(Op::Less, {v, b.zeros(v->type)}); };
  const auto heldResult = [&] { return b.cast(held, result->dtype()); };
  switch (node.op) {
    case Op::Less:
    case Op::LessEqual: return {b.add(Op::Sub, {y, x}), result, heldResult()};
    case Op::Sign:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Cast: return {x, result, heldResult()};
    case Op::FloorDiv: return {b.add(Op::Div, {x, y}), result, held};
    case Op::Mod:
      return {b.add(Op::Div, {x, y}), b.add(Op::FloorDiv, {x, y}),
              b.add(Op::Sub, {x, b.add(Op::Mul, {held, y})})};
    case Op::Arctan2: {
      ir::Value* side = b.cast(isNegative(result), x->dtype());
      ir::Value* turn = b.select(isNegative(y), b.filled(x->type, 2 * std::numbers::pi), b.zeros(x->type));
      return {x, side, b.add(Op::Add, {result, b.add(Op::Mul, {turn, b.add(Op::Sub, {side, held})})})};
    }
    case Op::Abs: return {x, isPositive(x), b.select(isPositive(held), x, b.add(Op::Neg, {x}))};
    case Op::Minimum:
    case Op::Maximum: {
      ir::Value* lead = node.op == Op::Maximum ? b.add(Op::Sub, {x, y}) : b.add(Op::Sub, {y, x});
      return {lead, isPositive(lead), b.select(isPositive(held), x, y)};
    }
    default: return {noLevel(b, b.add(Op::Sub, {x, y}), result->shape()), result, heldResult()};
  }
}

/// The level of an element is its lead over all the others. Tied extremes share their weight, and have none.
Pieces mixedExtreme(ir::Builder& b, const ir::Node& node, ir::Value* held) {
  ir::Value *x = node.operand(0), *extreme = spread(b, node, node.result());
  const auto& [combiner, axes] = node.get<ir::Reduction>();
  ir::Value* isExtreme = b.add(Op::Equal, {x, extreme});
  ir::Value* marks = b.cast(isExtreme, x->dtype());
  ir::Value* side = b.add(Op::Div, {marks, spread(b, node, b.sum(marks, axes))});

  ir::Value* last = b.filled(x->type, combiner == ir::Combiner::Max ? -kInfinity : kInfinity);
  ir::Value* second = spread(b, node, b.reduce(b.select(isExtreme, last, x), combiner, axes));
  ir::Value* isAlone = b.add(Op::Equal, {side, b.filled(x->type, 1)});
  ir::Value* level = b.add(Op::Sub, {x, b.select(isExtreme, b.select(isAlone, second, last), extreme)});

  ir::Value* pulls = ifHeld(b, held, b.add(Op::Mul, {held, b.add(Op::Sub, {x, extreme})}), b.zeros(x->type));
  return {level, side, b.add(Op::Add, {node.result(), b.sum(pulls, axes)})};
}

/// A kink that gives `then` where `side` is true.
Pieces mixed(ir::Builder& b, const ir::Node& node, ir::Value* side, ir::Value* then, ir::Value* otherwise,
             ir::Value* held) {
  ir::Value* gap = b.add(Op::Sub, {then, otherwise});
  return {gap, side,
          ifHeld(b, held, b.add(Op::Add, {otherwise, b.add(Op::Mul, {held, gap})}), node.result())};
}

}  // namespace

const ir::Shape& shapeOfSides(const ir::Node& node) {
  return (node.op == Op::Reduce ? node.operand(0) : node.result())->shape();
}

Pieces chosenPieces(ir::Builder& b, const ir::Node& node, ir::Value* held) {
  if (node.op == Op::Reduce) return chosenExtreme(b, node, held);
  const auto [level, side, result] = onHeldSides(b, node, held);
  return {level, side, ifHeld(b, held, result, node.result())};
}

Pieces mixedPieces(ir::Builder& b, const ir::Node& node, ir::Value* held) {
  ir::Value *x = node.operand(0), *y = node.operands.back();
  switch (node.op) {
    case Op::Select: return mixed(b, node, x, node.operand(1), y, held);
    case Op::Abs: return mixed(b, node, b.add(Op::Less, {b.zeros(x->type), x}), x, b.add(Op::Neg, {x}), held);
    case Op::Maximum: return mixed(b, node, b.add(Op::Less, {y, x}), x, y, held);
    case Op::Minimum: return mixed(b, node, b.add(Op::Less, {x, y}), x, y, held);
    case Op::Reduce: return mixedExtreme(b, node, held);
    default: return chosenPieces(b, node, held);
  }
}

Pieces scaledPieces(ir::Builder& b, const ir::Node& node, ir::Value* held) {
  ir::Value *length = node.result(), *factor = held;
  if (node.op == Op::Pow) {
    length = b.add(Op::Sqrt, {node.operand(0)});
    factor = b.add(Op::Pow, {b.add(Op::Mul, {held, held}), node.operand(1)});
  }
  return {length, b.filled(length->type, node.op == Op::Abs ? 1 : 0),
          ifHeld(b, held, b.add(Op::Mul, {factor, node.result()}), node.result())};
}

ir::Value* flattened(ir::Builder& b, ir::Value* x) {
  return b.reshape(b.cast(x, ir::DType::F64), {elementCount(x->shape())});
}

ir::Value* noLevel(ir::Builder& b, ir::Value* x, const ir::Shape& shape) {
  ir::Value* total = b.sum(b.add(Op::Abs, {flattened(b, x)}), {0});
  return b.broadcast(b.add(Op::Add, {total, b.scalar(ir::DType::F64, kInfinity)}), shape);
}

}  // namespace kiln::frontend
