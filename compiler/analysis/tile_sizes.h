#pragma once

#include <map>
#include <string>

#include "compiler/ir/module.h"

/// For choosing how finely to tile.
namespace kiln::analysis {

/// The most bytes, up to `wanted`, that the call's budget leaves a chunk of work.
ir::Size withinQuota(const ir::Size& wanted);

struct PartLimits {
  int64_t fewest;  // If the budget allows.
  int64_t most;
  int64_t totalBytes;  // Of their partial results.
};

/// Into how many parallel parts to cut a sum whose partial results take `bytes` each. It does not depend on
/// the threads, so neither does rounding.
ir::Size partCount(const ir::Size& bytes, PartLimits limits);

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
