#pragma once

#include <map>
#include <string>

#include "compiler/ir/estimate.h"
#include "compiler/ir/module.h"
#include "compiler/support/thresholds.h"

/// Rough costs, for choosing what to tile and how finely.
namespace kiln::analysis {

inline double typicalCount(const ir::Value* value) { return typical(ir::elementCount(value->shape())); }

ir::Size bytesOf(const ir::Values& values);

/// Roughly in additions.
ir::Size workOf(const ir::Node& node);

/// The most bytes, up to `wanted`, that the call's budget leaves a chunk of work.
ir::Size withinQuota(const ir::Size& wanted);

/// Into how many parallel parts to cut a sum whose partial results take `bytes` each: as many as keep them
/// small together, but `fewest` if the budget allows. It does not depend on the threads, so neither does
/// rounding.
ir::Size partCount(const ir::Size& bytes, int64_t fewest, const Thresholds& thresholds);

/// Frees sizes of the positions and lengths of a function's tiles, as a tile's own size must be.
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
