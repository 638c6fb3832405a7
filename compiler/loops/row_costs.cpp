#include "compiler/loops/row_costs.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/walk.h"
#include "compiler/loops/costs.h"

namespace kiln::loops {
namespace {

using namespace ir;

constexpr int64_t kTileBytes = 256 << 10;
constexpr int64_t kFewestRows = 4;
constexpr double kFewKept = 1024;  // A reduction with more has threads along what it keeps.

/// Each tile goes through a product's other operand, or its partial result. A product with a larger one is
/// bound by arithmetic anyway, and is better off with all its rows.
constexpr double kLargestSharedBytes = 128 << 10;
/// How often a tile should use each element of those, to repay packing or summing them.
constexpr double kReuse = 64;

/// A loop's tile reads its weights at every step, so they must stay in the cache; larger ones need more rows.
constexpr double kLargestWeightBytes = 4 << 20;
constexpr double kWeightBytesPerRow = 48 << 10;
constexpr int64_t kFewestLoopRows = 8;
constexpr int64_t kFewestCarriedElements = 64;

bool isProduct(const Node& node) {
  return node.op == Op::Matmul || node.op == Op::Conv || node.op == Op::ConvInputGradient ||
         node.op == Op::ConvFilterGradient;
}

bool isPass(const Node& node) {
  const bool fuses = node.op == Op::Gather || node.op == Op::Concat || node.op == Op::Update;
  return node.op == Op::Loop || (kindOf(node.op) == OpKind::Structured && !fuses);
}

Size elementsPerRow(const Value* value, const Share& share) {
  return share.isRows() ? elementCount(sizesAt(value->shape(), otherAxes({share.axis}, value->rank()))) : 0;
}

Size bytesPerRow(const Value* value, const Share& share) {
  return elementsPerRow(value, share) * ir::bytesOf(value->dtype());
}

/// Whether the pieces are thin columns, which waste cache lines and vectors.
bool cutsColumns(const Value* value, const Share& share) {
  if (!share.isRows()) return false;
  const Size inner = elementCount(sizesAt(value->shape(), axisRange(share.axis + 1, value->rank())));
  return inner == 1 && elementsPerRow(value, share) != 1;
}

/// What every tile goes through in full: weights, and partial results.
Values sharedBy(const Node& node, const Split& split) {
  Values shared;
  for (size_t i = 0; i < node.operands.size() && isProduct(node); ++i)
    if (split.inputs[i].isWhole()) shared.push_back(node.operands[i]);
  for (size_t i = 0; i < node.results.size(); ++i)
    if (split.results[i].isPartial()) shared.push_back(node.results[i]);
  return shared;
}

/// The typical bytes of the matrices that a loop's step multiplies its rows by.
double weightBytes(const Node& loop, const Split& split) {
  double bytes = 0;
  for (const Node* node : loop.regions[0]->nodes) {
    const auto inner = split.body->find(node);
    if (inner == split.body->end()) continue;
    if (node->op == Op::Loop) bytes += weightBytes(*node, inner->second);
    if (isProduct(*node) && inner->second.results[0].isRows())
      bytes += typical(bytesOf(sharedBy(*node, inner->second)));
  }
  return bytes;
}

bool loopSuitsTiles(const Node& loop, const Split& split) {
  const double weights = weightBytes(loop, split);
  // A step of plain elementwise work on a known shape is already one well-fitted kernel.
  return (weights > 0 || !split.extent.isConstant()) && weights <= kLargestWeightBytes &&
         typical(bytesOf(sharedBy(loop, split))) <= kLargestWeightBytes;
}

/// What a row keeps in the cache: all that the passes read and write, and the group's results.
Size bytesPerRow(const RowGroup& group) {
  Size bytes;
  for (const auto& [node, split, staysToo] : group.members) {
    for (size_t i = 0; i < node->operands.size() && isPass(*node); ++i)
      bytes += bytesPerRow(node->operands[i], split.inputs[i]);
    for (size_t i = 0; i < node->results.size(); ++i)
      if (isPass(*node) || group.escaping.contains(node->results[i]))
        bytes += bytesPerRow(node->results[i], split.results[i]);
  }
  return bytes;
}

Size groupWork(const RowGroup& group) {
  Size work;
  for (const Member& member : group.members) work += loops::workOf(*member.node);
  return work;
}

/// Whether a row's reduction is spread over the row again, as in a softmax.
bool rereadsRows(const RowGroup& group) {
  ValueSet reduced;
  for (const auto& [node, split, staysToo] : group.members) {
    if (node->op == Op::Broadcast && reduced.contains(node->operand(0)) && !staysToo) return true;
    if (node->op == Op::Reduce || anyIn(node->operands, reduced))
      reduced.insert(node->results.begin(), node->results.end());
  }
  return false;
}

bool reducesToFew(const Member& member) {
  const Share& share = member.split.results[0];
  if (member.node->op != Op::Reduce || !share.isPartial()) return false;
  // The bounds of indices are cheap beside the work that uses those indices.
  const bool isBound = !isFloat(member.node->result()->dtype()) && share.combiner != Combiner::Sum;
  return !isBound && typicalCount(member.node->result()) <= kFewKept;
}

Size rowsOfLoops(const RowGroup& group) {
  double weights = 0;
  Size carried;
  for (const auto& [node, split, staysToo] : group.members) {
    if (node->op != Op::Loop) continue;
    weights = std::max(weights, weightBytes(*node, split));
    for (int i = 1; i <= node->get<LoopForm>().carryCount; ++i)
      carried += elementsPerRow(node->results[i], split.results[i]);
  }
  const auto forWeights = static_cast<int64_t>(weights / kWeightBytesPerRow);
  return maximum(std::max(forWeights, kFewestLoopRows), floorDiv(kFewestCarriedElements, carried));
}

}  // namespace

bool suitsTiles(const Node& node, const Split& split, bool isBesideLoop) {
  if (provablyAtMost(split.extent, kFewestRows - 1)) return false;
  if (node.op == Op::Loop) return loopSuitsTiles(node, split);
  // Elementwise nodes and most views keep the cut of their operands, for better or worse.
  const bool makesColumns = node.op == Op::Reduce
                                ? cutsColumns(node.operand(0), split.inputs[0])
                                : (node.op == Op::Broadcast || kindOf(node.op) == OpKind::Structured) &&
                                      cutsColumns(node.result(), split.results[0]);
  if (makesColumns && !isBesideLoop) return false;
  const double batch =
      node.op == Op::Matmul
          ? typical(elementCount(sizesAt(node.result()->shape(), axisRange(0, node.result()->rank() - 2))))
          : 1;
  return typical(bytesOf(sharedBy(node, split))) <=
         batch * (isBesideLoop ? kLargestWeightBytes : kLargestSharedBytes);
}

bool suitsAsSeed(const Node& node, const Split& split) {
  if (isView(node) || node.operands.empty() || !suitsTiles(node, split, false)) return false;
  return kindOf(node.op) != OpKind::Elementwise || !cutsColumns(node.result(), split.results[0]);
}

int passesOf(const RowGroup& group) {
  return std::count_if(group.members.begin(), group.members.end(),
                       [](const Member& member) { return isPass(*member.node); });
}

bool gainsFromCache(const RowGroup& group) {
  const auto touchesFloats = [](const Member& member) {
    return isPass(*member.node) && isFloat(member.node->operand(0)->dtype());
  };
  return (passesOf(group) >= 2 && std::any_of(group.members.begin(), group.members.end(), touchesFloats)) ||
         rereadsRows(group);
}

bool gains(const RowGroup& group, Grouping grouping) {
  if (provablyAtMost(groupWork(group), 2 * kThreadWork) || provablyAtMost(group.extent, rowsPerTile(group)))
    return false;
  if (group.hasLoop()) return grouping != Grouping::Locality;
  if (grouping == Grouping::Loops) return false;
  if (gainsFromCache(group)) return true;
  return grouping == Grouping::All && std::any_of(group.members.begin(), group.members.end(), reducesToFew);
}

bool hasHugeRows(const RowGroup& group) {
  return !group.hasLoop() && typical(bytesPerRow(group)) > kTileBytes;
}

Size rowsPerTile(const RowGroup& group) {
  if (group.hasLoop()) return rowsOfLoops(group);
  double shared = 0;
  for (const Member& member : group.members)
    if (isProduct(*member.node))
      for (const Value* value : sharedBy(*member.node, member.split)) shared += typicalCount(value);
  const double workPerRow = std::max(typical(groupWork(group)) / std::max(typical(group.extent), 1.0), 1.0);
  const auto forReuse = static_cast<int64_t>(std::min(std::ceil(kReuse * shared / workPerRow), kReuse));
  const Size row = maximum(bytesPerRow(group), 1);
  const Size wanted = maximum(floorDiv(kTileBytes, row), forReuse);
  return maximum(minimum(wanted, floorDiv(Size::symbol(kAllowanceSymbol), row)), 1);
}

}  // namespace kiln::loops
