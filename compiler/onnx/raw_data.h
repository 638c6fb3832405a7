#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/mapped_file.h"

namespace kiln::onnx {

/// A model's file with its weights left where they lie, since Protocol Buffers would copy them all.
struct SplitModel {
  std::string message;  // Without the elements of the main graph's tensors.
  /// Those elements, as `raw_data`: for each initializer, and for each attribute of each node.
  std::vector<std::string_view> ofInitializers, ofAttributes;
};

/// Whatever it cannot follow stays in the message, for the parser to judge.
SplitModel splitRawData(const MappedFile& file);

}  // namespace kiln::onnx
