#include "compiler/tiling/rows/row_costs.h"

#include <algorithm>
#include <cmath>

#include "compiler/analysis/costs.h"
#include "compiler/ir/walk.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

bool isUnfused(const Node& node) {
  const bool fuses = node.op == Op::Gather || node.op == Op::Concat || node.op == Op::Update;
  return node.op == Op::Loop || (kindOf(node.op) == OpKind::Structured && !fuses);
}

Size elementsPerRow(const Value* value, const Sharding& sharding) {
  return sharding.isRows() ? elementCount(sharding.ofRows(value->shape(), 1)) : 0;
}

Size bytesPerRow(const Value* value, const Sharding& sharding) {
  return elementsPerRow(value, sharding) * ir::bytesOf(value->dtype());
}

/// What every tile goes through in full: weights, and partial results.
Values sharedBy(const Node& node, const Split& split) {
  Values shared;
  for (size_t i = 0; i < node.operands.size() && isProduct(node); ++i)
    if (split.inputs[i].isReplicated()) shared.push_back(node.operands[i]);
  for (size_t i = 0; i < node.results.size(); ++i)
    if (split.results[i].isPartial()) shared.push_back(node.results[i]);
  return shared;
}

/// Every tile repeats the nodes of a step that are not cut.
bool repeatsLittle(const Node& loop, const Split& split) {
  constexpr double kMostRepeatedShare = 1. / 8;
  double repeated = 0;
  for (const Node* node : loop.regions[0]->nodes)
    repeated += split.body->contains(node) ? 0 : typicalWork(*node);
  return repeated <= kMostRepeatedShare * typicalWork(*loop.regions[0]);
}

bool loopSuitsTiles(const Node& loop, const Split& split, const Thresholds& thresholds) {
  if (!repeatsLittle(loop, split)) return false;
  const double weights = typical(weightBytesOf(loop, split));
  // A step of plain elementwise work on a known shape is already one well-fitted kernel.
  return (weights > 0 || !split.extent.isConstant()) && weights <= thresholds.largestWeightBytes &&
         typical(bytesOf(sharedBy(loop, split))) <= thresholds.largestWeightBytes;
}

/// Whether each tile would take a few elements from every row of a stored matrix, which a product streams
/// much faster as a whole.
bool cutsAcrossWeights(const Node& product, const Split& split, const Thresholds& thresholds) {
  constexpr int64_t kShortestRunBytes = 1024;
  for (int side = 0; side < 2; ++side) {
    const Value* matrix = product.operand(side);
    const Sharding& sharding = split.inputs[side];
    if (!sharding.isRows() || matrix->rank() != 2 || !matrix->type.bytes().isConstant()) continue;
    const Node* transpose = matrix->producerIf(Op::Transpose);
    const bool isStored = !(transpose ? transpose->operand(0) : matrix)->producer;
    if (isStored && sharding.axis == (transpose ? 0 : 1) &&
        typical(elementsPerRow(matrix, sharding)) * kShortestRunBytes > thresholds.tileBytes)
      return true;
  }
  return false;
}

/// What a row keeps in the cache: all that the passes read and write, and the group's results.
Size bytesPerRow(const RowGroup& group) {
  Size bytes;
  for (const auto& [node, split, isAlsoUsedOutside] : group.members) {
    for (size_t i = 0; i < node->operands.size() && isUnfused(*node); ++i)
      bytes += bytesPerRow(node->operands[i], split.inputs[i]);
    for (size_t i = 0; i < node->results.size(); ++i)
      if (isUnfused(*node) || group.escaping.contains(node->results[i]))
        bytes += bytesPerRow(node->results[i], split.results[i]);
  }
  return bytes;
}

/// Whether a row's reduction is spread over the row again, as in a softmax.
bool rereadsRows(const RowGroup& group) {
  ValueSet reduced;
  for (const auto& [node, split, isAlsoUsedOutside] : group.members) {
    if (node->op == Op::Broadcast && reduced.contains(node->operand(0)) && !isAlsoUsedOutside) return true;
    if (node->op == Op::Reduce || anyIn(node->operands, reduced))
      reduced.insert(node->results.begin(), node->results.end());
  }
  return false;
}

bool reducesToFew(const Member& member, const Thresholds& thresholds) {
  const Sharding& sharding = member.split.results[0];
  const bool fillsBins = member.node->op == Op::Scatter && uniformConstant(member.node->operand(0)) &&
                         member.node->result()->shape().front() != member.split.extent;
  if ((member.node->op != Op::Reduce && !fillsBins) || !sharding.isPartial()) return false;
  // The bounds of indices are cheap beside the work that uses those indices.
  const bool isBound = !isFloat(member.node->result()->dtype()) && sharding.combiner != Combiner::Sum;
  return !isBound && typicalCount(member.node->result()) <= thresholds.fewKept;
}

/// Whether its rows are likely to be many. A vector or a square matrix in a step is as often a small state,
/// for which tiles would be all overhead.
bool goesThroughTable(const RowGroup& group) {
  return group.extent.isConstant() || std::ranges::any_of(group.members, [&](const Member& member) {
           return std::ranges::any_of(member.node->operands, [&](const Value* operand) {
             return longAxes(operand->shape()).size() > 1 &&
                    std::ranges::count(operand->shape(), group.extent) == 1;
           });
         });
}

Size rowsOfLoops(const RowGroup& group, const Thresholds& thresholds) {
  Size weights, carried;
  for (const auto& [node, split, isAlsoUsedOutside] : group.members) {
    if (node->op != Op::Loop) continue;
    weights = maximum(weights, weightBytesOf(*node, split));
    for (int i = 1; i <= node->get<LoopForm>().carryCount; ++i)
      carried += elementsPerRow(node->results[i], split.results[i]);
  }
  Size rows = maximum(floorDiv(weights, static_cast<int64_t>(thresholds.weightBytesPerRow)),
                      thresholds.fewestLoopRows);
  if (weights == 0) rows = minimum(rows, floorDiv(thresholds.ampleCarriedElements, carried) + 1);
  return maximum(rows, floorDiv(thresholds.fewestCarriedElements, carried));
}

}  // namespace

Size weightBytesOf(const Node& loop, const Split& split) {
  const Values elements = each(Loop::of(loop).sequences, &Sequence::element);
  Size bytes;
  for (const Node* node : loop.regions[0]->nodes) {
    const auto inner = split.body->find(node);
    if (inner == split.body->end()) continue;
    if (node->op == Op::Loop) bytes += weightBytesOf(*node, inner->second);
    if (!isProduct(*node) || !inner->second.results[0].isRows()) continue;
    for (const Value* shared : sharedBy(*node, inner->second))
      if (std::ranges::count(elements, behindViews(shared)) == 0) bytes += shared->type.bytes();
  }
  return bytes;
}

RowPolicy policyFor(Grouping grouping, const Thresholds& thresholds) {
  return {.suits = [&](const Node& node, const Split& split,
                       bool isBesideLoop) { return suitsTiles(node, split, isBesideLoop, thresholds); },
          .suitsAsSeed = [&](const Node& node,
                             const Split& split) { return suitsAsSeed(node, split, thresholds); },
          .gain =
              [&, grouping](const RowGroup& group) {
                return isProfitable(group, grouping, thresholds) ? 1 + unfusedCount(group) : 0;
              }};
}

Size groupWork(const RowGroup& group) {
  Size work;
  for (const Member& member : group.members) work += workOf(*member.node);
  return work;
}

bool cutsColumns(const Value* value, const Sharding& sharding) {
  if (!sharding.isRows()) return false;
  const Size inner = elementCount(sizesAt(value->shape(), axisRange(sharding.axis + 1, value->rank())));
  return inner * sharding.inner == 1 && elementsPerRow(value, sharding) != 1;
}

bool suitsTiles(const Node& node, const Split& split, bool isBesideLoop, const Thresholds& thresholds) {
  if (provablyAtMost(split.extent, thresholds.fewestRows - 1)) return false;
  if (node.op == Op::Loop) return loopSuitsTiles(node, split, thresholds);
  // Elementwise nodes and most views keep the cut of their operands, for better or worse.
  const bool makesColumns = node.op == Op::Reduce
                                ? cutsColumns(node.operand(0), split.inputs[0])
                                : (node.op == Op::Broadcast || kindOf(node.op) == OpKind::Structured) &&
                                      cutsColumns(node.result(), split.results[0]);
  if (makesColumns && !isBesideLoop) return false;
  if (node.op == Op::Matmul && !isBesideLoop && cutsAcrossWeights(node, split, thresholds)) return false;
  // A few rows of a weight's gradient would each go through all the examples, and keep them waiting.
  const Size shared = bytesOf(sharedBy(node, split));
  if (split.extent.isConstant() && !shared.isConstant() && isProduct(node) && !isBesideLoop) return false;
  const double batch =
      node.op == Op::Matmul
          ? typical(elementCount(sizesAt(node.result()->shape(), axisRange(0, node.result()->rank() - 2))))
          : 1;
  return typical(shared) <=
         batch * (isBesideLoop ? thresholds.largestWeightBytes : thresholds.largestSharedBytes);
}

bool suitsAsSeed(const Node& node, const Split& split, const Thresholds& thresholds) {
  if (isView(node) || node.operands.empty() || !suitsTiles(node, split, false, thresholds)) return false;
  return kindOf(node.op) != OpKind::Elementwise || !cutsColumns(node.result(), split.results[0]);
}

int unfusedCount(const RowGroup& group) {
  return std::count_if(group.members.begin(), group.members.end(),
                       [](const Member& member) { return isUnfused(*member.node); }) -
         group.fusedReductions;
}

bool gainsFromCache(const RowGroup& group) {
  const auto touchesFloats = [](const Member& member) {
    return isUnfused(*member.node) && isFloat(member.node->operand(0)->dtype());
  };
  return (unfusedCount(group) >= 2 &&
          std::any_of(group.members.begin(), group.members.end(), touchesFloats)) ||
         rereadsRows(group);
}

bool isProfitable(const RowGroup& group, Grouping grouping, const Thresholds& thresholds) {
  if (provablyAtMost(groupWork(group), 2 * thresholds.threadWork) ||
      provablyAtMost(group.extent, rowsPerTile(group, thresholds)))
    return false;
  if (grouping == Grouping::Step && (group.hasLoop() || !goesThroughTable(group))) return false;
  if (group.hasLoop()) return grouping != Grouping::Locality;
  if (grouping == Grouping::Loops) return false;
  if (gainsFromCache(group)) return true;
  return grouping != Grouping::Locality &&
         std::any_of(group.members.begin(), group.members.end(),
                     [&](const Member& member) { return reducesToFew(member, thresholds); });
}

bool hasHugeRows(const RowGroup& group, const Thresholds& thresholds) {
  return !group.hasLoop() && typical(bytesPerRow(group)) > thresholds.tileBytes;
}

Size rowsPerTile(const RowGroup& group, const Thresholds& thresholds) {
  if (group.hasLoop()) return rowsOfLoops(group, thresholds);
  double shared = 0;
  for (const Member& member : group.members)
    if (isProduct(*member.node))
      for (const Value* value : sharedBy(*member.node, member.split)) shared += typicalCount(value);
  const double workPerRow = std::max(typical(groupWork(group)) / std::max(typical(group.extent), 1.0), 1.0);
  const auto forReuse =
      static_cast<int64_t>(std::min(std::ceil(thresholds.reuse * shared / workPerRow), thresholds.reuse));
  const Size row = maximum(bytesPerRow(group), 1);
  const Size wanted = maximum(floorDiv(thresholds.tileBytes, row), forReuse);
  return maximum(minimum(wanted, floorDiv(Size::symbol(kQuotaSymbol), row)), 1);
}

Footprint footprintOf(const RowGroup& group) {
  // A value is stored if work that does not fuse makes or reads it, or if several nodes read it.
  std::unordered_map<const Value*, NodeSet> readers;
  ValueSet stored, shared;
  Footprint footprint;
  for (const auto& [node, split, isAlsoUsedOutside] : group.members) {
    if (isView(*node)) continue;
    for (const Value* operand : node->operands) {
      NodeSet& others = readers[behindViews(operand)];
      others.insert(node);
      if (others.size() > 1 || (isUnfused(*node) && node->op != Op::Reduce))
        stored.insert(behindViews(operand));
    }
    if (isUnfused(*node)) stored.insert(node->results.begin(), node->results.end());
    for (const Value* value : sharedBy(*node, split))
      if (shared.insert(behindViews(value)).second) footprint.shared += behindViews(value)->type.bytes();
  }
  for (const auto& [node, split, isAlsoUsedOutside] : group.members)
    if (stored.contains(node->result())) footprint.row += bytesPerRow(node->result(), split.results[0]);
  return footprint;
}

}  // namespace kiln::tiling
