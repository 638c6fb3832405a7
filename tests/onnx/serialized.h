#pragma once

#include <map>
#include <string>

#include "compiler/onnx/model.h"

namespace kiln::onnx {

struct Edits {
  std::string merged;                          // A ModelProto in protobuf's text format.
  std::map<std::string, std::string> renamed;  // For the names that ONNX's text format cannot spell.
};

/// The file for a graph in ONNX's text format, which functions of the domain `local` may follow.
std::string serialize(int opset, const std::string& graph, const Edits& edits = {});

/// A serialised TensorProto.
Constant readTensorFile(const std::string& path);

}  // namespace kiln::onnx
