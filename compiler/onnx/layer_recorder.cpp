#include "compiler/onnx/layer_recorder.h"

#include "compiler/onnx/params.h"

namespace kiln::onnx {

LayerRecorder::LayerRecorder(const Model& model, ir::Module& module, int root)
    : module_(module), root_(root) {
  for (int i = 0; i < std::ssize(module.layers); ++i) places_[module.layers[i].name] = i;
  std::map<std::string_view, int> stored;
  for (int i = 0; i < std::ssize(module.stored); ++i) stored[module.stored[i].name] = i;
  std::set<std::string> params;
  for (const Param& param : paramsOf(model)) {
    params.insert(param.initializer->name);
    unowned_[param.initializer->name] =
        stored.at(root < 0 ? param.tensor.name : module.layers[root].name + "." + param.tensor.name);
  }
  paths_ = findModulePaths(model.graph, params);
}

int LayerRecorder::enter(const Node& node, int outer) {
  int layer = outer;
  if (const auto path = paths_.find(&node); path != paths_.end()) {
    layer = root_;
    for (const auto& [name, kind] : path->second.modules) {
      const auto [known, isNew] = modules_.try_emplace({layer, name});
      if (isNew) known->second = addLayer(name, name == node.name ? node.op : kind, layer);
      layer = known->second;
    }
  }
  std::vector<int> owned;
  for (const std::string& input : node.inputs)
    if (const auto param = unowned_.extract(input)) owned.push_back(param.mapped());
  const bool isModule = layer != root_ && module_.layers[layer].name == below(node.name);
  const int owner = owned.empty() || isModule ? layer : addLayer(printable(node.name), node.op, layer);
  for (const int place : owned) module_.stored[place].origin.layer = owner;
  innermost_[&node] = owner;
  // A module's name says more than `Conv_12` does.
  return layer == root_ ? owner : layer;
}

void LayerRecorder::noteResult(const Node& node, const ir::Type& type) {
  const auto path = paths_.find(&node);
  const bool mayEndModule = path != paths_.end() && !path->second.isBorrowed;
  for (int layer = innermost_.at(&node); layer != root_; layer = module_.layers[layer].parent)
    if (mayEndModule || !outputs_.contains(layer)) outputs_[layer] = type;
}

void LayerRecorder::addOutputsTo(ir::Function& function) const {
  function.layerOutputs.insert(function.layerOutputs.end(), outputs_.begin(), outputs_.end());
}

std::string LayerRecorder::below(const std::string& name) const {
  return root_ < 0 ? name : module_.layers[root_].name + (name.starts_with('/') ? "" : ".") + name;
}

int LayerRecorder::addLayer(const std::string& name, const std::string& kind, int parent) {
  const auto [place, isNew] = places_.try_emplace(names_.claim(below(name)), module_.layers.size());
  if (isNew)
    module_.layers.push_back({place->first, kind, parent, root_ < 0 ? 0 : module_.layers[root_].device});
  return place->second;
}

}  // namespace kiln::onnx
