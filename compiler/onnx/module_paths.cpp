#include "compiler/onnx/module_paths.h"

#include <algorithm>

#include "compiler/onnx/names.h"

namespace kiln::onnx {
namespace {

constexpr size_t kMaxModuleDepth = 32;

/// `a.b.weight` lies in `a` and in `a.b`.
ModulePath prefixesOf(std::string_view name, std::string_view separators) {
  ModulePath path;
  for (size_t end = name.find_first_of(separators, 1); end != name.npos && path.size() < kMaxModuleDepth;
       end = name.find_first_of(separators, end + 1))
    path.push_back({printable(name.substr(0, end))});
  return path;
}

/// TensorFlow joins the names of fused nodes with semicolons.
std::optional<ModulePath> pathInName(const Node& node) {
  const std::string_view name = std::string_view(node.name).substr(0, node.name.find(';'));
  return name.find('/') == name.npos ? std::nullopt : std::optional(prefixesOf(name, "/"));
}

/// The `.3` of `weight.3` only makes a name unique.
ModulePath pathOfParam(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of(".0123456789") + 1);
  return prefixesOf(stem, stem.find('/') == stem.npos ? "." : "/");
}

std::string_view parentName(std::string_view name) {
  const size_t dot = name.rfind('.');
  return dot == name.npos ? "" : name.substr(0, dot);
}

class PathFinder {
 public:
  PathFinder(const Graph& graph, const std::set<std::string>& params) : nodes_(graph.nodes), params_(params) {
    for (const Node& node : nodes_) {
      for (const std::string& input : node.inputs) readers_[input].push_back(&node);
      for (const std::string& output : node.outputs)
        if (!output.empty()) makers_[output] = &node;
    }
  }

  std::map<const Node*, NodePlace> find() && {
    for (const auto source : {&PathFinder::byMetadata, &PathFinder::byName, &PathFinder::byParams}) {
      paths_.clear();
      for (const Node& node : nodes_)
        if (std::optional<ModulePath> path = (this->*source)(node)) paths_[&node] = {std::move(*path)};
      if (std::ranges::any_of(paths_, [](const auto& known) { return !known.second.modules.empty(); })) break;
    }
    // What an optimiser or a quantiser has added goes with its operand; or with its reader, if it works on
    // weights.
    for (const Node& node : nodes_)
      for (const std::string& input : node.inputs)
        if (makers_.contains(input)) inherit(node, makers_.at(input));
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) inherit(*node, firstReader(*node));
    return std::move(paths_);
  }

 private:
  std::optional<ModulePath> byMetadata(const Node& node) const {
    std::optional<ModulePath> path = node.modules;
    if (!path || path->empty()) return path;
    // A convolution that has absorbed a batch normalisation has that one's metadata, but its own weights.
    const std::string* param = namedParam(node);
    if (!param || readers_.at(*param).size() > 1) return path;
    const std::string owner = pathOfParam(*param).back().name;
    if (owner != path->back().name && parentName(owner) == parentName(path->back().name))
      path->back() = {owner, node.op};
    return path;
  }

  std::optional<ModulePath> byName(const Node& node) const { return pathInName(node); }

  std::optional<ModulePath> byParams(const Node& node) const {
    if (const std::string* param = namedParam(node)) return pathOfParam(*param);
    if (std::ranges::none_of(node.inputs, [&](const std::string& input) { return params_.contains(input); }))
      return std::nullopt;
    // Transposing a matrix loses its name, but the bias that is added next keeps its own.
    const Node* next = firstReader(node);
    const std::string* bias = next && next->op == "Add" ? namedParam(*next) : nullptr;
    return bias ? pathOfParam(*bias) : ModulePath();
  }

  const std::string* namedParam(const Node& node) const {
    for (const std::string& input : node.inputs)
      if (params_.contains(input) && !pathOfParam(input).empty()) return &input;
    return nullptr;
  }

  const Node* firstReader(const Node& node) const {
    for (const std::string& output : node.outputs)
      if (!output.empty() && readers_.contains(output)) return readers_.at(output).front();
    return nullptr;
  }

  void inherit(const Node& node, const Node* other) {
    if (const auto known = paths_.find(other); known != paths_.end())
      paths_.try_emplace(&node, NodePlace{known->second.modules, true});
  }

  const std::vector<Node>& nodes_;
  const std::set<std::string>& params_;
  std::map<std::string_view, std::vector<const Node*>> readers_;
  std::map<std::string_view, const Node*> makers_;
  std::map<const Node*, NodePlace> paths_;
};

}  // namespace

std::optional<ModulePath> parseNamespace(std::string_view text) {
  if (text.starts_with("_empty_nn_module_stack")) return std::nullopt;  // The exporter has lost track.
  ModulePath path;
  // The last part is the operation, and the one without a name is the whole model.
  for (size_t end = text.find('/'); end != text.npos && path.size() < kMaxModuleDepth; end = text.find('/')) {
    const std::string_view part = text.substr(0, end), name = part.substr(0, part.find(": "));
    const std::string_view type = part.substr(std::min(part.size(), name.size() + 2));
    if (!name.empty()) path.push_back({printable(name), printable(type.substr(type.rfind('.') + 1))});
    text.remove_prefix(end + 1);
  }
  return path;
}

std::map<const Node*, NodePlace> findModulePaths(const Graph& graph, const std::set<std::string>& params) {
  return PathFinder(graph, params).find();
}

}  // namespace kiln::onnx
