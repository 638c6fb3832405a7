#pragma once

#include <set>

#include "compiler/onnx/model.h"

namespace kiln::onnx {

/// From the metadata that PyTorch's exporter gives a node: `: Net/body: torch.nn.Sequential/relu_3:
/// aten.relu`.
std::optional<ModulePath> parseNamespace(std::string_view text);

struct NodePlace {
  ModulePath modules;
  bool isBorrowed = false;  // From a neighbour, since the file says nothing of this node.
};

/// The modules that each node of the main graph came from, as far as the file tells: by its metadata, or else
/// by nodes' names such as `/encoder/layer.3/MatMul`, or else by params' names such as `features.4.weight`.
std::map<const Node*, NodePlace> findModulePaths(const Graph& graph, const std::set<std::string>& params);

}  // namespace kiln::onnx
