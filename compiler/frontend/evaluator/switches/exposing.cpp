#include "compiler/frontend/evaluator/switches/exposing.h"

#include <limits>
#include <numbers>

#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/module.h"

namespace kiln::frontend {
namespace {

using ir::Op;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

ir::Type vectorOf(const ir::Size& count) { return {ir::DType::F64, {count}}; }

ir::Value* flattened(ir::Builder& b, ir::Value* x) {
  return b.reshape(b.cast(x, ir::DType::F64), {elementCount(x->shape())});
}

ir::Value* joined(ir::Builder& b, const ir::Values& parts) {
  if (parts.empty()) return b.zeros(vectorOf(0));
  return parts.size() == 1 ? parts.front() : b.add(Op::Concat, parts, ir::Along{0});
}

/// Infinities that depend on `x`.
ir::Value* noLevel(ir::Builder& b, ir::Value* x, const ir::Shape& shape) {
  ir::Value* total = b.sum(b.add(Op::Abs, {flattened(b, x)}), {0});
  return b.broadcast(b.add(Op::Add, {total, b.scalar(ir::DType::F64, kInfinity)}), shape);
}

const ir::Shape& shapeOfSides(const ir::Node& node) {
  return (node.op == Op::Reduce ? node.operand(0) : node.result())->shape();
}

struct Switch {
  ir::Value* level;
  ir::Value* side;
  ir::Value* onHeldSide;  // What the operation gives there.
};

/// An element's side says whether it is the extreme, and its level is its lead over the one that is held so.
Switch describeExtreme(ir::Builder& b, const ir::Node& node, ir::Value* held) {
  ir::Value* x = node.operand(0);
  const ir::Axes& axes = node.get<ir::Reduction>().axes;
  const auto spread = [&](ir::Value* v) {
    return b.broadcast(v, x->shape(), ir::otherAxes(axes, x->rank()));
  };
  ir::Value* count = b.sum(held, axes);  // It is NaN if any is free.
  ir::Value* total = b.sum(b.select(b.add(Op::Less, {b.zeros(x->type), held}), x, held), axes);
  ir::Value* isHeld = b.add(Op::Less, {b.zeros(count->type), count});
  ir::Value* mean = b.add(Op::Div, {total, b.select(isHeld, count, b.filled(count->type, 1))});
  ir::Value* extreme = b.select(isHeld, mean, node.result());
  return {b.add(Op::Sub, {x, spread(extreme)}), b.add(Op::Equal, {x, spread(node.result())}), extreme};
}

/// `held` has the shape of the sides, and the dtype of the first operand.
Switch describe(ir::Builder& b, const ir::Node& node, ir::Value* held) {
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
    case Op::Reduce: return describeExtreme(b, node, held);
    default: return {noLevel(b, b.add(Op::Sub, {x, y}), result->shape()), result, heldResult()};
  }
}

class Exposer {
 public:
  explicit Exposer(const ir::NodeSet& switches) : switches_(switches) {}

  ir::Size count(const ir::Region& region) const {
    ir::Size total;
    for (const ir::Node* node : region.nodes) total += count(*node);
    return total;
  }

  Exposed copy(ir::Builder& b, const ir::Region& region, const ir::Values& arguments, ir::Value* held) {
    copies_.map(region.parameters, arguments);
    return copy(b, region, held);
  }

 private:
  ir::Size count(const ir::Node& node) const {
    if (switches_.contains(&node)) return elementCount(shapeOfSides(node));
    ir::Size total;
    for (const ir::Region* arm : armsOf(node)) total += count(*arm);
    if (node.op != Op::Loop) return total;
    const ir::Loop loop = ir::Loop::of(node);
    return isUnbounded(loop.capacity) ? count(*loop.body) : loop.capacity * count(*loop.body);
  }

  Exposed copy(ir::Builder& b, const ir::Region& region, ir::Value* held) {
    ir::Values levels, sides;
    ir::Size start;
    for (const ir::Node* node : region.nodes) {
      const ir::Size length = count(*node);
      if (length == 0) {
        if (node->op != Op::Check) dropChecks(*copies_.clone(b, *node));
        continue;
      }
      const Exposed exposed = copy(b, *node, b.slice(held, 0, start, length));
      copies_.map(node->results, exposed.results);
      levels.push_back(exposed.levels);
      sides.push_back(exposed.sides);
      start += length;
    }
    return {copies_[region.results], joined(b, levels), joined(b, sides)};
  }

  Exposed copy(ir::Builder& b, const ir::Node& node, ir::Value* held) {
    switch (node.op) {
      case Op::Call: return copy(b, *ir::Call::of(node).body, held);
      case Op::If: return copyBranch(b, node, held);
      case Op::Loop: return copyLoop(b, ir::Loop::of(node), held);
      default: return copySwitch(b, *copies_.clone(b, node), held);
    }
  }

  static Exposed copySwitch(ir::Builder& b, const ir::Node& node, ir::Value* held) {
    held = b.cast(b.reshape(held, shapeOfSides(node)), node.operand(0)->dtype());
    const auto [level, side, onHeldSide] = describe(b, node, held);
    ir::Value* result = node.op == Op::Reduce
                            ? onHeldSide
                            : b.select(b.add(Op::Equal, {held, held}), onHeldSide, node.result());
    return {{result}, flattened(b, level), flattened(b, side)};
  }

  /// The arm that is not taken gives zeros.
  Exposed copyBranch(ir::Builder& b, const ir::Node& node, ir::Value* held) {
    const ir::Size lengths[] = {count(*node.regions[0]), count(*node.regions[1])};
    const auto copyArm = [&](int arm) {
      ir::Builder inside = b.nested();
      const Exposed exposed =
          copy(inside, *node.regions[arm], inside.slice(held, 0, arm * lengths[0], lengths[arm]));
      ir::Value* other = inside.zeros(vectorOf(lengths[1 - arm]));
      ir::Values& results = inside.region()->results = exposed.results;
      for (ir::Value* own : {exposed.levels, exposed.sides})
        results.push_back(joined(inside, arm == 0 ? ir::Values{own, other} : ir::Values{other, own}));
      return inside.region();
    };
    ir::Region *then = copyArm(0), *otherwise = copyArm(1);
    const ir::Values& results = b.branch(copies_[node.operand(0)], then, otherwise)->results;
    return {{results.begin(), results.end() - 2}, results.end()[-2], results.back()};
  }

  /// An unbounded loop adds up the sides of its steps, which shows a change but cannot be held.
  Exposed copyLoop(ir::Builder& b, const ir::Loop& loop, ir::Value* held) {
    const ir::Type row = vectorOf(count(*loop.body));
    ir::LoopBuilder builder(b, loop.capacity, copies_[loop.count]);
    ir::Builder& body = builder.body();
    ir::Loop& building = builder.loop();
    building.reverse = loop.reverse;
    building.pin = loop.pin;
    copies_.map(loop.index, building.index);
    for (const ir::Carry& carry : loop.carries)
      copies_.map(carry.current, builder.addCarry(copies_[carry.initial]));
    for (const auto& [whole, element] : loop.sequences)
      copies_.map(element, builder.addSequence(copies_[whole]));

    held = isUnbounded(loop.capacity)
               ? b.filled(row, kNan)
               : builder.addSequence(b.reshape(held, withLeading(loop.capacity, row.shape)));
    const Exposed step = copy(body, *loop.body, held);
    building.proceed = copies_[loop.proceed];
    setNext(building.carries, copies_[each(loop.carries, &ir::Carry::next)]);
    for (const ir::Output& output : loop.outputs) builder.addOutput(copies_[output.part]);
    for (ir::Value* part : {step.levels, step.sides}) {
      if (isUnbounded(loop.capacity)) {
        ir::Value* total = builder.addCarry(b.zeros(row));
        building.carries.back().next = body.add(Op::Add, {total, part});
      } else {
        builder.addOutput(part);
      }
    }

    const ir::Loop built = builder.finish();
    ir::Values finals = each(built.carries, &ir::Carry::final),
               wholes = each(built.outputs, &ir::Output::whole);
    ir::Values& added = isUnbounded(loop.capacity) ? finals : wholes;
    ir::Value *levels = flattened(b, added.end()[-2]), *sides = flattened(b, added.back());
    added.resize(added.size() - 2);
    if (isUnbounded(loop.capacity)) levels = noLevel(b, levels, row.shape);
    return {ir::Values{built.stepsRun} + finals + wholes, levels, sides};
  }

  const ir::NodeSet& switches_;
  ir::Cloner copies_;
};

}  // namespace

ir::Size countSides(const ir::Region& function, const ir::NodeSet& switches) {
  return Exposer(switches).count(function);
}

Exposed exposeSwitches(ir::Builder& b, const ir::Region& function, const ir::NodeSet& switches,
                       const ir::Values& arguments, ir::Value* held) {
  return Exposer(switches).copy(b, function, arguments, held);
}

}  // namespace kiln::frontend
