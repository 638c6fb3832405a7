#include "compiler/tiling/broadcasts/build_phase.h"

#include <algorithm>

#include "codegen_templates/library/planner.h"
#include "compiler/analysis/costs.h"
#include "compiler/ir/clone.h"
#include "compiler/tiling/rows/build_tiles.h"
#include "compiler/tiling/rows/row_costs.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

constexpr int64_t kFewestTiles = 4;

bool hasLargePartial(const Member& member) {
  return (isProduct(*member.node) || member.node->op == Op::Scatter) && member.split.results[0].isPartial();
}

/// Where the rows of a tile are the columns of a matrix, they must fill a few vectors.
Size inWholeVectors(const Size& rows, const RowGroup& group) {
  constexpr int64_t kColumns = 64;
  const auto makesColumns = [](const Member& member) {
    return !isView(*member.node) && cutsColumns(member.node->result(), member.split.results[0]);
  };
  return std::ranges::any_of(group.members, makesColumns) ? maximum(floorDiv(rows, kColumns), 1) * kColumns
                                                          : rows;
}

}  // namespace

void buildPhase(Graph& graph, Region& region, const RowGroup& group, TileBounds& bounds,
                const Thresholds& thresholds) {
  Builder builder(graph, &region, originOf(group));
  const Footprint footprint = footprintOf(group);
  const Size row = maximum(bounds.atMost(footprint.row), 1), shared = bounds.atMost(footprint.shared);
  // A tile as large as what all tiles go through repays that, so it gets a share of the quota to match.
  const Size allowed = Size::symbol(kQuotaSymbol) * (floorDiv(shared, kn::kFullQuota) + 1);
  const Size wanted = maximum(shared, thresholds.tilesForCache ? thresholds.tileBytes : kn::kFullQuota);
  const Size rows = inWholeVectors(floorDiv(wanted, row), group);
  // A GPU spreads each kernel of a tile over all its threads.
  const Tiling tiling{.rows = maximum(minimum(rows, floorDiv(allowed, row)), 1),
                      .isParallel = thresholds.tilesForCache,
                      .cutsParts = true};
  if (std::ranges::none_of(group.members, hasLargePartial))
    return takePlaceOf(group, buildTiles(builder, group, tiling, bounds, thresholds).results);

  // A few tiles would not repay adding up their partial results.
  Builder whole = builder.nested(), tiled = builder.nested();
  Cloner copies;
  for (const Member& member : group.members) copies.clone(whole, *member.node);
  whole.region()->results = copies[resultsOf(group)];
  tiled.region()->results = buildTiles(tiled, group, tiling, bounds, thresholds).results;
  const Size mostWhole = kFewestTiles * minimum(wanted, allowed);
  Value* isSmall = builder.add(
      Op::Less, {builder.sizeValue(group.extent), builder.sizeValue(floorDiv(mostWhole, row) + 1)});
  takePlaceOf(group, builder.branch(isSmall, whole.region(), tiled.region())->results);
}

}  // namespace kiln::tiling
