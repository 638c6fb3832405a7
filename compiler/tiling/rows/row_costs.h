#pragma once

#include "compiler/support/thresholds.h"
#include "compiler/tiling/rows/row_groups.h"

/// When tiling by rows pays, and how many rows a tile should have.
namespace kiln::tiling {

enum class Grouping : uint8_t {
  Loops,     // Only groups that hold a loop.
  Locality,  // Only groups that gain from the cache.
  All,       // Both, and reductions that would otherwise have one thread.
  Step,      // The same without loops, if the rows are those of a table.
};

/// For the threads and caches of a CPU. It refers to the thresholds.
RowPolicy policyFor(Grouping grouping, const Thresholds& thresholds);

ir::Size groupWork(const RowGroup& group);
/// The bytes of the matrices that a loop's step multiplies its rows by, other than its own data.
ir::Size weightBytesOf(const ir::Node& loop, const batching::Split& split);

/// Whether the pieces are thin columns, which waste cache lines and vectors.
bool cutsColumns(const ir::Value* value, const batching::Sharding& sharding);

/// Whether a node stays efficient when it is cut this way.
bool suitsTiles(const ir::Node& node, const batching::Split& split, bool isBesideLoop,
                const Thresholds& thresholds);

/// Whether a group may start from it.
bool suitsAsSeed(const ir::Node& node, const batching::Split& split, const Thresholds& thresholds);

/// How many members go through memory by themselves, rather than fuse with their neighbours.
int unfusedCount(const RowGroup& group);

bool gainsFromCache(const RowGroup& group);
bool isProfitable(const RowGroup& group, Grouping grouping, const Thresholds& thresholds);

/// Whether a single row is likely to overflow the cache, so that it is worth tiling again.
bool hasHugeRows(const RowGroup& group, const Thresholds& thresholds);

/// At least 1. It depends on shapes and the budget alone.
ir::Size rowsPerTile(const RowGroup& group, const Thresholds& thresholds);

/// The bytes that a group's tiles go through.
struct Footprint {
  ir::Size row;     // What each row stores on its way.
  ir::Size shared;  // The operands and partial results that every tile has in full.
};
Footprint footprintOf(const RowGroup& group);

}  // namespace kiln::tiling
