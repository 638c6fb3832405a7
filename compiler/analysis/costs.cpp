#include "compiler/analysis/costs.h"

#include <algorithm>

#include "compiler/ir/walk.h"

namespace kiln::analysis {
namespace {

using namespace ir;

Size countOf(const Value* value) { return elementCount(value->shape()); }

/// Each element of y meets each element of one output channel's filter.
Size convolutionWork(const Value* y, const Value* filter) {
  return countOf(y) * elementCount(sizesAt(filter->shape(), axisRange(1, filter->rank())));
}

Size innerWork(const Node& node) {
  Size work;
  for (const Region* region : node.regions)
    for (const Node* inner : region->nodes) work += workOf(*inner);
  return work;
}

}  // namespace

Size bytesOf(const Values& values) {
  Size bytes;
  for (const Value* value : values) bytes += value->type.bytes();
  return bytes;
}

Size workOf(const Node& node) {
  switch (node.op) {
    case Op::Matmul:
    case Op::Cholesky:
    case Op::SolveTriangular:
    case Op::Lu: return countOf(node.result()) * node.operand(0)->shape().back();
    case Op::Conv: return convolutionWork(node.result(), node.operand(1));
    case Op::ConvInputGradient: return convolutionWork(node.operand(0), node.operand(1));
    case Op::ConvFilterGradient: return convolutionWork(node.operand(1), node.result());
    case Op::Gather:
    case Op::Concat: return countOf(node.result());
    case Op::Update:
    case Op::Scatter: return countOf(node.operand(1));
    case Op::If: return innerWork(node);
    case Op::Loop: return innerWork(node) * node.get<LoopForm>().capacity;
    case Op::Tile: {
      const auto& form = node.get<TileForm>();
      return substitute(substitute(innerWork(node), form.length, form.extent), form.start, 0);
    }
    default: break;
  }
  const OpInfo& info = infoOf(node.op);
  const bool computes = info.kind == OpKind::Elementwise || info.kind == OpKind::Structured;
  return computes ? countOf(node.operand(0)) * info.cost : 0;
}

Size withinQuota(const Size& wanted) { return minimum(wanted, Size::symbol(kQuotaSymbol)); }

Size partCount(const Size& bytes, int64_t fewest, const Thresholds& thresholds) {
  const Size each = maximum(bytes, 1);
  // Multiples of four share out evenly among the usual numbers of threads.
  const Size wanted =
      maximum(minimum(floorDiv(thresholds.partialBytes / 4, each) * 4, thresholds.mostParts), fewest);
  return maximum(minimum(wanted, floorDiv(Size::symbol(kQuotaSymbol), each)), 1);
}

TileBounds::TileBounds(const Function& function) {
  forEachNode(*function.body, [&](const Node& node) {
    if (node.op == Op::Tile) add(node.get<TileForm>());
  });
}

void TileBounds::add(const TileForm& tile) {
  limits_[tile.start] = tile.extent;
  limits_[tile.length] = minimum(tile.size, tile.extent);
}

Size TileBounds::atMost(const Size& size) const {
  return upperBound(size, [&](const std::string& symbol) {
    const auto found = limits_.find(symbol);
    return found == limits_.end() ? std::nullopt : std::optional(found->second);
  });
}

}  // namespace kiln::analysis
