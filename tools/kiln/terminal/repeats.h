#pragma once

#include "tools/kiln/terminal/layer_outline.h"

namespace kiln::cli {

/// A kernel or a buffer.
struct LayerItem {
  int layer;  ///< Or -1.
  std::string source;
  std::string likeness;  ///< What else its counterparts in repeated layers have the same.
};

/// Items that share a row of a table.
struct Repeats {
  std::vector<size_t> items;
  std::string layer;
  std::string source;  ///< The first one's.
};

/// Gathers the counterparts among the items that the outline includes, in the order of the first of each.
/// If there is room for a row each, they get one.
std::vector<Repeats> findRepeats(std::span<const LayerItem> items, const kiln_descriptor& model,
                                 const LayerOutline& outline, size_t room);

}  // namespace kiln::cli
