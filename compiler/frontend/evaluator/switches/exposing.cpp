#include "compiler/frontend/evaluator/switches/exposing.h"

#include <limits>

#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/module.h"

namespace kiln::frontend {
namespace {

using ir::Op;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

ir::Type vectorOf(const ir::Size& count) { return {ir::DType::F64, {count}}; }

ir::Value* joined(ir::Builder& b, const ir::Values& parts) {
  if (parts.empty()) return b.zeros(vectorOf(0));
  return parts.size() == 1 ? parts.front() : b.add(Op::Concat, parts, ir::Along{0});
}

class Exposer {
 public:
  explicit Exposer(const Switches& switches, DescribePieces describe = nullptr)
      : switches_(switches), describe_(describe) {}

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
    ir::Size total;
    if (switches_.all.contains(&node)) {
      if (node.op != Op::Call) return elementCount(shapeOfSides(node));
      for (const ir::Value* result : node.results) total += elementCount(result->shape());
      return total;
    }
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
      case Op::Call:
        return switches_.all.contains(&node) ? copySearch(b, node) : copy(b, *ir::Call::of(node).body, held);
      case Op::If: return copyBranch(b, node, held);
      case Op::Loop: return copyLoop(b, ir::Loop::of(node), held);
      default: return copySwitch(b, node, held);
    }
  }

  Exposed copySwitch(ir::Builder& b, const ir::Node& original, ir::Value* held) {
    const ir::Node& node = *copies_.clone(b, original);
    held = b.cast(b.reshape(held, shapeOfSides(node)), node.operands.back()->dtype());
    auto [level, side, result] = describe_(b, node, held);
    if (switches_.sealed.contains(&original)) level = b.add(Op::Neg, {noLevel(b, level, level->shape())});
    return {{result}, flattened(b, level), flattened(b, side)};
  }

  Exposed copySearch(ir::Builder& b, const ir::Node& original) {
    const ir::Node& call = *copies_.clone(b, original);
    ir::Values levels, sides;
    for (ir::Value* result : call.results) {
      ir::Value* side = sides.emplace_back(flattened(b, result));
      ir::Value* magnitudes = joined(b, {b.add(Op::Abs, {side}), b.zeros(vectorOf(1))});  // It may be empty.
      levels.push_back(b.broadcast(b.reduce(magnitudes, ir::Combiner::Max, {0}), side->shape()));
    }
    return {call.results, joined(b, levels), joined(b, sides)};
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

  const Switches& switches_;
  DescribePieces describe_;
  ir::Cloner copies_;
};

}  // namespace

ir::Size countSides(const ir::Region& function, const Switches& switches) {
  return Exposer(switches).count(function);
}

Exposed exposeSwitches(ir::Builder& b, const ir::Region& function, const Switches& switches,
                       DescribePieces describe, const ir::Values& arguments, ir::Value* held) {
  return Exposer(switches, describe).copy(b, function, arguments, held);
}

}  // namespace kiln::frontend
