#include "compiler/analysis/tile_sizes.h"

#include "compiler/ir/walk.h"

namespace kiln::analysis {

using namespace ir;

Size withinQuota(const Size& wanted) { return minimum(wanted, Size::symbol(kQuotaSymbol)); }

Size partCount(const Size& bytes, PartLimits limits) {
  const Size each = maximum(bytes, 1);
  // Multiples of four share out evenly among the usual numbers of threads.
  const Size wanted = maximum(minimum(floorDiv(limits.totalBytes / 4, each) * 4, limits.most), limits.fewest);
  return maximum(minimum(wanted, floorDiv(Size::symbol(kQuotaSymbol), each)), 1);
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
