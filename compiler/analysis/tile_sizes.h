#pragma once

#include <map>
#include <string>

#include "compiler/ir/module.h"
#include "compiler/support/thresholds.h"

/// For choosing how finely to tile.
namespace kiln::analysis {

/// The most bytes, up to `wanted`, that the call's budget leaves a chunk of work.
ir::Size withinQuota(const ir::Size& wanted);

struct PartLimits {
  int64_t fewest;  // If the budget allows.
  int64_t most;
  int64_t totalBytes;    // Of their partial results.
  int64_t multiple = 4;  // Its multiples share out evenly.
  int64_t quotas = 1;    // How many times the quota the partial results may take.

  /// For the parts of a sum over rows or steps.
  static PartLimits ofSums(const Thresholds& thresholds);
};

/// Into how many parallel parts to cut a sum whose partial results take `bytes` each. It does not depend on
/// the threads, so neither does rounding.
ir::Size partCount(const ir::Size& bytes, PartLimits limits);

/// Into how many parts a GPU cuts so many rows, if each part has partial results of so many bytes. Each row
/// is a part if the budget allows.
ir::Size partsOfRows(const ir::Size& rows, const ir::Size& partialBytes, const Thresholds& thresholds);

inline bool isParallelTile(const ir::Node& node) {
  return node.op == ir::Op::Tile && node.get<ir::TileForm>().parallel;
}

/// A GPU's worker is a block. This is how many of a tile's pieces it runs at once, each with buffers of its
/// own.
ir::Size piecesPerWorker(const ir::TileForm& tile);

/// The most parts for work that adds to some places of large tables. Each clears and adds tables of its own,
/// which must be a small share of its work.
ir::Size partsForTables(const ir::Size& work, const ir::Size& bytes);

/// Gives upper bounds that are free of the starts and lengths of a function's tiles, as a tile's size must
/// be.
class TileBounds {
 public:
  explicit TileBounds(const ir::Function& function);
  void add(const ir::TileForm& tile);
  ir::Size atMost(const ir::Size& size) const;
  /// Whether a size depends on a tile already.
  bool isCut(const ir::Size& size) const { return atMost(size) != size; }

 private:
  std::map<std::string, ir::Size> limits_;
};

}  // namespace kiln::analysis
