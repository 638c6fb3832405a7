#include "compiler/schedule/cpu/thin_rows.h"

#include <algorithm>
#include <map>

namespace kiln::schedule {
namespace {

/// Of one position, in additions. With less, reading the rows with a stride would cost more than it saves.
constexpr int kLeastWork = 12;
constexpr size_t kMostNodes = 200;

/// A row of a tile is as long as another of its axes in a square matrix, whose order is seldom small.
const std::string* rowDimOf(const ir::Shape& shape, const ir::TileForm& tile) {
  const std::string* dim = shape.size() < 2 ? nullptr : shape.back().asSymbol();
  if (!dim || !ir::isDim(*dim) || mentions(tile.extent, *dim) || std::ranges::count(shape, shape.back()) > 1)
    return nullptr;
  return shape.end()[-2].isConstant() || !mentions(ir::elementCount(shape), tile.length) ? nullptr : dim;
}

}  // namespace

std::optional<std::string> thinDimOf(const ir::Node& tile) {
  const std::vector<ir::Node*>& nodes = tile.regions[0]->nodes;
  if (nodes.size() > kMostNodes ||
      std::ranges::any_of(nodes, [](const ir::Node* node) { return !node->regions.empty(); }))
    return std::nullopt;
  std::map<std::string, int> work;
  for (const ir::Node* node : nodes) {
    const bool reduces = node->op == ir::Op::Reduce;
    if (!reduces && ir::kindOf(node->op) != ir::OpKind::Elementwise) continue;
    const std::string* dim = rowDimOf(node->operand(0)->shape(), tile.get<ir::TileForm>());
    if (dim) work[*dim] += ir::infoOf(node->op).cost * (reduces ? 2 : 1);
  }
  const auto most = std::ranges::max_element(work, {}, &decltype(work)::value_type::second);
  return most != work.end() && most->second >= kLeastWork ? std::optional(most->first) : std::nullopt;
}

}  // namespace kiln::schedule
