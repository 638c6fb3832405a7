#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/ir/module.h"

namespace kiln::frontend {

struct Options {
  /// `-D NAME=VALUE`: the text of a number, bool or dtype that replaces a top-level const.
  std::map<std::string, std::string> defines;
  /// `-I DIR`: where imports are looked up when they are not beside the importing file.
  std::vector<std::string> includeFolders;
  /// `--dim NAME=N`: the code is specialised for these sizes. Signatures keep the dims.
  std::map<std::string, int64_t> fixedDims;
  /// `--freeze`: whether the param of a name is frozen. By default none is.
  std::function<bool(std::string_view)> isFrozen;
};

/// Reads, checks and translates a model and its imports, or an .onnx file. Throws a Diagnostic for any fault
/// in them.
ir::Module loadFile(const std::string& path, const Options& options = {});

/// The same for a model in memory. Messages call it `name`, and its imports are looked up as if that were its
/// path.
ir::Module loadText(const std::string& name, std::string text, const Options& options = {});

}  // namespace kiln::frontend
