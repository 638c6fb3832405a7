#include "compiler/schedule/cuda/host_values.h"

#include <algorithm>

#include "compiler/ir/control_flow.h"
#include "compiler/schedule/fusion/fusion.h"

namespace kiln::schedule {
namespace {

using ir::Op;

bool isIntegerScalar(const ir::Value* value) { return value->rank() == 0 && !ir::isFloat(value->dtype()); }
bool isIntegerTable(const ir::Value* value) { return value->rank() == 1 && value->dtype() == ir::DType::I64; }

/// Whether it is an operation on scalars, or reads or writes one element of a table.
bool suitsHost(const ir::Node& node) {
  if (node.op == Op::Gather || node.op == Op::Scatter)
    return isIntegerTable(node.operand(0)) &&
           std::all_of(node.operands.begin() + 1, node.operands.end(), isIntegerScalar);
  const bool isElementwise =
      ir::kindOf(node.op) == ir::OpKind::Elementwise || node.op == Op::SnapshotDistance;
  return isElementwise && isIntegerScalar(node.result()) &&
         std::ranges::all_of(node.operands, isIntegerScalar);
}

}  // namespace

/// Carries make cycles, so it starts from all that might be kept, and strikes values out until none has to
/// go.
HostValues::HostValues(const ir::Function& function) {
  for (size_t i = 0; i < function.arguments.size(); ++i)
    if (isIntegerScalar(function.body->parameters[i])) given_.insert(function.body->parameters[i]);
  assume(*function.body);
  giveToDevice(function.body->results);
  for (size_t before = kept_.size() + 1; kept_.size() < before;) {
    before = kept_.size();
    refute(*function.body);
  }
}

bool HostValues::knows(const ir::Value* value) const {
  if (kept_.contains(value) || given_.contains(value)) return true;
  if (isIntegerTable(value))
    return ir::behindViews(value)->producerIf(Op::Undefined) && isFree(*value->producer);
  return isIntegerScalar(value) && value->producer && isFree(*value->producer) &&
         std::ranges::all_of(value->producer->operands, [](ir::Value* operand) { return !rootOf(operand); });
}

void HostValues::assume(const ir::Region& region) {
  const auto mayKeep = [&](const ir::Value* value) {
    if (isIntegerScalar(value) || isIntegerTable(value)) kept_.insert(value);
  };
  ir::forEachNode(region, [&](const ir::Node& node) {
    if (node.op == Op::Loop) {
      const ir::Loop loop = ir::Loop::of(node);
      given_.insert(loop.index);
      if (!loop.mayBreak()) given_.insert(loop.stepsRun);
    } else if (node.op == Op::Tile) {
      const ir::Tile tile = ir::Tile::of(node);
      if (!tile.mayStop()) given_.insert(tile.finalEnd);
      for (const ir::Carry& carry : tile.form.parallel ? std::vector<ir::Carry>{} : tile.carries) {
        mayKeep(carry.current);
        mayKeep(carry.final);
      }
    } else if (node.op == Op::If || (!isFree(node) && suitsHost(node))) {
      std::ranges::for_each(node.results, mayKeep);
    }
  });
}

void HostValues::refute(const ir::Region& region) {
  for (const ir::Node* node : region.nodes) {
    if (node->op == Op::Tile) {
      refuteTile(*node);
    } else if (node->op == Op::If) {
      for (const ir::Region* arm : node->regions) {
        refute(*arm);
        for (size_t i = 0; i < arm->results.size(); ++i) flow(arm->results[i], node->result(i));
      }
    } else {
      refutePlain(*node);
    }
  }
}

void HostValues::refuteTile(const ir::Node& node) {
  const ir::Tile tile = ir::Tile::of(node);
  for (const ir::Carry& carry : tile.carries) flow(carry.initial, carry.current);
  // The host has fetched the end by the time that it runs the body.
  const bool isFetched = !tile.form.parallel && !knows(tile.end) && given_.insert(tile.end).second;
  refute(*tile.body);
  for (const ir::Carry& carry : tile.carries) {
    flow(carry.next, carry.current);
    flow(carry.current, carry.final);
    flow(carry.final, carry.current);
  }
  if (isFetched) given_.erase(tile.end);
  giveToDevice(each(tile.outputs, &ir::Output::part));
}

void HostValues::refutePlain(const ir::Node& node) {
  for (const ir::Region* body : node.regions) {
    refute(*body);
    giveToDevice(body->results);
  }
  const bool isKept = node.regions.empty() && node.results.size() == 1 && kept_.contains(node.result());
  const auto isAtHand = [&](const ir::Value* value) {
    return node.op == Op::Gather && value == node.operand(0) ? kept_.contains(value) : knows(value);
  };
  if (isKept && std::ranges::all_of(node.operands, isAtHand)) return;
  if (isKept) kept_.erase(node.result());
  giveToDevice(node.operands);
}

void HostValues::flow(const ir::Value* from, const ir::Value* to) {
  if (!knows(from)) kept_.erase(to);
  if (!kept_.contains(to) && from->rank() > 0) kept_.erase(from);
}

/// A scalar can be a kernel's parameter, and so may stay.
void HostValues::giveToDevice(const ir::Values& values) {
  for (const ir::Value* value : values)
    if (value->rank() > 0) kept_.erase(value);
}

}  // namespace kiln::schedule
