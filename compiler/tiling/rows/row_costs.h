#pragma once

#include "compiler/tiling/rows/row_groups.h"

/// When tiling by rows pays, and how many rows a tile should have.
namespace kiln::tiling {

ir::Size groupWork(const RowGroup& group);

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
