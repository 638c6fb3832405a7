#pragma once

#include "runtime/files/stored_array.h"
#include "runtime/include/kiln/abi.h"

namespace kiln::runtime {

/// Gives a checkpoint's keys a model's names. Each rule works on the names that the earlier ones left:
///
///     model.layers.*=blocks.*               renames
///     *_proj.weight=*.W.T                   and transposes
///     embed.weight=embed.table,head.W.T     gives one array to several tensors
///     *.inv_freq=                           leaves keys out
///
/// A string may hold several rules, one to a line, and comments that start with `#`.
Archive renameKeys(Archive archive, std::span<const std::string> rules, const kiln_descriptor& model);

}  // namespace kiln::runtime
