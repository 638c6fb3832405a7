#pragma once

#include "compiler/ir/module.h"
#include "compiler/onnx/module_paths.h"
#include "compiler/onnx/names.h"

namespace kiln::onnx {

/// Gives a model the layers that reports show: one for each module that it was exported from, and inside
/// those one for each node that is the first to read some param.
class LayerRecorder {
 public:
  /// They go inside the layer `root`, if that is not -1. The params must be in the module already, named
  /// below it. Layers that an earlier use of the model has added are found again.
  LayerRecorder(const Model& model, ir::Module& module, int root);

  /// The layer that a node's work counts for. `outer` is that of the node whose graph holds it.
  int enter(const Node& node, int outer);
  void noteResult(const Node& node, const ir::Type& type);
  /// The last result in each layer.
  void addOutputsTo(ir::Function& function) const;

 private:
  std::string below(const std::string& name) const;
  int addLayer(const std::string& name, const std::string& kind, int parent);

  ir::Module& module_;
  int root_;
  std::map<std::string, int> unowned_;  // Places in `ir::Module::stored`, by the file's names.
  std::map<const Node*, NodePlace> paths_;
  std::map<std::string, int> places_;  // In `ir::Module::layers`.
  UniqueNames names_;
  std::map<std::pair<int, std::string>, int> modules_;  // By parent and name.
  std::map<const Node*, int> innermost_;
  std::map<int, ir::Type> outputs_;
};

}  // namespace kiln::onnx
