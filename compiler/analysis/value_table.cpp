#include "compiler/analysis/value_table.h"

#include <string_view>

namespace kiln::analysis {

using namespace ir;

namespace {

bool commutes(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::Equal || op == Op::NotEqual || op == Op::BitAnd ||
         op == Op::BitOr || op == Op::BitXor;
}

}  // namespace

bool ValueTable::accepts(const Node& node) {
  return node.regions.empty() && kindOf(node.op) != OpKind::Effect;
}

Node* ValueTable::find(Node& node) const {
  const auto found = nodes_.find(&node);
  return found == nodes_.end() ? nullptr : *found;
}

void ValueTable::add(Node& node) {
  if (nodes_.insert(&node).second) order_.push_back(&node);
}

void ValueTable::shrinkTo(size_t size) {
  for (; order_.size() > size; order_.pop_back()) nodes_.erase(order_.back());
}

size_t ValueTable::Hash::operator()(Node* node) const {
  auto hash = static_cast<size_t>(node->op);
  const auto mix = [&](size_t part) { hash = (hash ^ part) * 0x9e3779b97f4a7c15U + (hash >> 29U); };
  Values operands = node->operands;
  if (commutes(node->op) && operands[0]->id > operands[1]->id) std::swap(operands[0], operands[1]);
  for (const Value* operand : operands) mix(operand->id);
  forEachSize(node->attribute, [&](const Size& size) { mix(size.hash()); });
  if (const auto* literal = std::get_if<Literal>(&node->attribute)) {
    const auto bytes = literal->bytes();
    mix(std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  }
  return hash;
}

bool ValueTable::Equal::operator()(const Node* a, const Node* b) const {
  if (a->op != b->op || a->origin.device != b->origin.device || a->attribute != b->attribute) return false;
  return a->operands == b->operands ||
         (commutes(a->op) && a->operand(0) == b->operand(1) && a->operand(1) == b->operand(0));
}

}  // namespace kiln::analysis
