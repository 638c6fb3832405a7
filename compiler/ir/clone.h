#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "compiler/ir/builder.h"

namespace kiln::ir {

/// Copies nodes, replacing values and size symbols. Whatever has no replacement stands for itself.
class Cloner {
 public:
  Value* operator[](Value* original) const;
  Values operator[](const Values& originals) const;
  void map(const Value* original, Value* replacement) { values_[original] = replacement; }
  void map(const Values& originals, const Values& replacements);
  void mapSymbol(const std::string& symbol, Size replacement) { symbols_[symbol] = std::move(replacement); }

  Size replaced(const Size& size) const;
  Type replaced(Type type) const;

  /// Appends a copy with the original's origin and names, and maps the results. A copied `Tile` gets new
  /// symbols.
  Node* clone(Builder& builder, const Node& node);
  /// Appends copies of a region's nodes, whose parameters must have been mapped, and gives its results.
  Values inlineRegion(Builder& builder, const Region& region);
  Region* cloneRegion(Graph& graph, const Region& region);

 private:
  std::unordered_map<const Value*, Value*> values_;
  std::map<std::string, Size> symbols_;
};

}  // namespace kiln::ir
