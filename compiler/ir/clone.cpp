#include "compiler/ir/clone.h"

namespace kiln::ir {

Value* Cloner::operator[](Value* original) const {
  const auto found = values_.find(original);
  return found == values_.end() ? original : found->second;
}

Values Cloner::operator[](const Values& originals) const {
  Values replacements = originals;
  for (Value*& value : replacements) value = (*this)[value];
  return replacements;
}

void Cloner::map(const Values& originals, const Values& replacements) {
  for (size_t i = 0; i < originals.size(); ++i) map(originals[i], replacements.at(i));
}

Size Cloner::replaced(const Size& size) const {
  if (symbols_.empty()) return size;
  return substitute(size, [&](const std::string& symbol) {
    const auto found = symbols_.find(symbol);
    return found == symbols_.end() ? std::nullopt : std::optional(found->second);
  });
}

Node* Cloner::clone(Builder& builder, const Node& node) {
  Graph& graph = builder.graph();
  Attribute attribute = node.attribute;
  forEachSize(attribute, [&](Size& size) { size = replaced(size); });
  if (auto* form = std::get_if<TileForm>(&attribute)) {
    for (std::string* symbol : {&form->start, &form->length}) {
      std::string fresh = graph.newSymbol(symbol->substr(0, symbol->find('.')));
      symbols_[*symbol] = Size::symbol(fresh);
      *symbol = std::move(fresh);
    }
  }
  Values operands = (*this)[node.operands];
  std::vector<Region*> regions = node.regions;
  for (Region*& region : regions) region = cloneRegion(graph, *region);

  Node* copy = Builder(graph, builder.region(), node.origin)
                   .addNode(node.op, std::move(operands), std::move(attribute), std::move(regions));
  for (size_t i = 0; i < node.results.size(); ++i) copy->results[i]->name = node.results[i]->name;
  map(node.results, copy->results);
  return copy;
}

Region* Cloner::cloneRegion(Graph& graph, const Region& region) {
  Builder builder(graph, graph.newRegion());
  for (const Value* parameter : region.parameters) {
    Type type = parameter->type;
    for (Size& size : type.shape) size = replaced(size);
    map(parameter, builder.addParameter(std::move(type), parameter->name));
  }
  for (const Node* node : region.nodes) clone(builder, *node);
  builder.region()->results = (*this)[region.results];
  return builder.region();
}

}  // namespace kiln::ir
