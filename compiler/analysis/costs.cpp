#include "compiler/analysis/costs.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/module.h"
#include "compiler/ir/signature.h"
#include "compiler/ir/walk.h"

namespace kiln::analysis {
namespace {

using namespace ir;

/// Each row of a factorization or a solve has a division or a root that the next must wait for.
constexpr int kPivotCost = 40;

Size countOf(const Value* value) { return elementCount(value->shape()); }

Size matrixWork(const Node& node) {
  const Shape& shape = node.operand(0)->shape();
  const Size pivots = node.op == Op::Matmul ? 0 : elementCount({shape.begin(), shape.end() - 1});
  return volumeOf(node) + kPivotCost * pivots;
}

/// Each element of y meets each element of one output channel's filter.
Size convolutionWork(const Node& node) {
  const Value* y =
      node.op == Op::Conv ? node.result() : node.operand(node.op == Op::ConvInputGradient ? 0 : 1);
  const Shape& filter = (node.op == Op::ConvFilterGradient ? node.result() : node.operand(1))->shape();
  return countOf(y) * elementCount({filter.begin() + 1, filter.end()});
}

/// A costlier formula of positions is stored, not worked out by each reader.
constexpr int kMostFormulaCost = 8;

/// Takes from `budget` the cost of working out a value from positions and constants alone.
bool affordsFormula(const Value* value, ViewTest isFreeView, int& budget) {
  while (value->producer && isFreeView(*value->producer)) value = value->producer->operand(0);
  const Node* node = value->producer;
  if (!node) return false;
  if (kindOf(node->op) == OpKind::Source) return node->op != Op::Constant || uniformConstant(value);
  return kindOf(node->op) == OpKind::Elementwise && (budget -= infoOf(node->op).cost) >= 0 &&
         std::ranges::all_of(node->operands, [&](const Value* operand) {
           return affordsFormula(operand, isFreeView, budget);
         });
}

Size regionsWork(const Node& node) {
  Size work;
  for (const Region* region : node.regions) work += workOf(*region);
  return workOfRuns(node, work);
}

}  // namespace

Size workOfRuns(const Node& node, const Size& work) {
  const auto expected = [](const Size& steps) {
    return isUnbounded(steps) ? Size(static_cast<int64_t>(kTypicalDim)) : steps;
  };
  if (const auto* loop = std::get_if<LoopForm>(&node.attribute)) return work * expected(loop->capacity);
  const auto* tile = std::get_if<TileForm>(&node.attribute);
  if (!tile) return work;
  // Such a tile may state its length as 1.
  if (tile->size == 1 && !mentions(work, tile->length))
    return substitute(work, tile->start, 0) * expected(tile->extent);
  return substitute(substitute(work, tile->length, expected(tile->extent)), tile->start, 0);
}

Size workOf(const Node& node) {
  const OpInfo& info = infoOf(node.op);
  switch (info.work) {
    case WorkRule::Nothing: break;
    case WorkRule::Result: return countOf(node.result()) * info.cost;
    case WorkRule::Operand: return countOf(node.operand(0)) * info.cost;
    case WorkRule::Part: return countOf(node.operand(1)) * info.cost;
    case WorkRule::Volume: return matrixWork(node);
    case WorkRule::Taps: return convolutionWork(node);
    case WorkRule::Regions: return regionsWork(node);
  }
  return 0;
}

Size workOf(const Region& region) {
  Size work;
  for (const Node* node : region.nodes) work += workOf(*node);
  return work;
}

bool isProduct(const Node& node) { return node.op == Op::Matmul || infoOf(node.op).work == WorkRule::Taps; }

bool isFormula(const Value* value, ViewTest isFreeView) {
  int budget = kMostFormulaCost;
  return affordsFormula(value, isFreeView, budget);
}

Size bytesOf(const Values& values) {
  Size bytes;
  for (const Value* value : values) bytes += value->type.bytes();
  return bytes;
}

double typicalWork(const Node& node) try {
  return std::max(typical(workOf(node)), 0.0);
} catch (const SizeOverflow&) {
  return std::ldexp(1, 63);
}

double typicalVectorWork(const Node& node) {
  const double work = typicalWork(node);
  return work == 0 ? 0 : std::max<double>(work / kTypicalLanes, infoOf(node.op).cost);
}

double typicalWork(const Region& region) {
  double work = 0;
  for (const Node* node : region.nodes) work += typicalWork(*node);
  return work;
}

}  // namespace kiln::analysis
