#include "compiler/analysis/tile_sizes.h"

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/ir/walk.h"

namespace kiln::analysis {

using namespace ir;

Size withinQuota(const Size& wanted) { return minimum(wanted, Size::symbol(kQuotaSymbol)); }

PartLimits PartLimits::ofSums(const Thresholds& thresholds) {
  return {thresholds.fewestParts, thresholds.mostParts, thresholds.partialBytes, thresholds.partMultiple,
          thresholds.partialQuotas};
}

Size partCount(const Size& bytes, PartLimits limits) {
  const Size each = maximum(bytes, 1);
  const Size fitting = floorDiv(limits.totalBytes / limits.multiple, each) * limits.multiple;
  const Size wanted = maximum(minimum(fitting, limits.most), limits.fewest);
  return maximum(minimum(wanted, floorDiv(limits.quotas * Size::symbol(kQuotaSymbol), each)), 1);
}

Size partsOfRows(const Size& rows, const Size& partialBytes, const Thresholds& thresholds) {
  if (partialBytes == 0) return maximum(rows, 1);
  const Size room = thresholds.partialQuotas * Size::symbol(kQuotaSymbol);
  return maximum(minimum(rows, floorDiv(room, maximum(partialBytes, 1))), 1);
}

Size piecesPerWorker(const TileForm& tile) {
  if (tile.runner != TileForm::Runner::Thread) return 1;
  // Only the tightest budgets leave threads idle.
  constexpr int64_t kQuotaPerThread = 64;
  const Size threads = minimum(floorDiv(Size::symbol(kQuotaSymbol), kQuotaPerThread), kn::kBlockThreads);
  return maximum(minimum(threads, tile.extent), 1);
}

Size partsForTables(const Size& work, const Size& bytes) {
  constexpr int64_t kWorkPerByte = 2;
  return maximum(2 * floorDiv(work, 2 * kWorkPerByte * bytes), 1);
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
