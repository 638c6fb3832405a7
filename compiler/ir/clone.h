#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "compiler/ir/builder.h"

namespace kiln::ir {

/// Copies nodes, replacing values. Whatever has no replacement stands for itself.
class Cloner {
 public:
  Value* operator[](Value* original) const;
  Values operator[](const Values& originals) const;
  void map(const Value* original, Value* replacement) { values_[original] = replacement; }
  void map(const Values& originals, const Values& replacements);
  bool isEmpty() const { return values_.empty(); }

  /// Appends a copy with the original's origin and names, and maps the results. A copied `Tile` gets new
  /// symbols.
  Node* clone(Builder& builder, const Node& node);

 private:
  Size replaced(const Size& size) const;
  Region* cloneRegion(Graph& graph, const Region& region);

  std::unordered_map<const Value*, Value*> values_;
  std::map<std::string, Size> symbols_;  // Those of the copied tiles.
};

}  // namespace kiln::ir
