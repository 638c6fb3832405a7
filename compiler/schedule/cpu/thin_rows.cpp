#include "compiler/schedule/cpu/thin_rows.h"

#include <algorithm>
#include <map>
#include <set>

namespace kiln::schedule {
namespace {

/// Of one position, in additions. With less, reading the rows with a stride would cost more than it saves.
constexpr int kLeastWork = 12;
constexpr size_t kMostNodes = 200;
constexpr int64_t kWideRow = 32;

/// The order of a square matrix is seldom small, and neither is what a tile cuts.
const std::string* rowDimOf(const ir::Shape& shape, const ir::TileForm* tile) {
  const std::string* dim = shape.size() < 2 ? nullptr : shape.back().asSymbol();
  if (!dim || !ir::isDim(*dim) || std::ranges::count(shape, shape.back()) > 1 || shape.end()[-2].isConstant())
    return nullptr;
  return !tile || (!mentions(tile->extent, *dim) && mentions(ir::elementCount(shape), tile->length))
             ? dim
             : nullptr;
}

/// Whether each of its positions has a wide row of its own, as a token has. Work along it then counts for
/// little.
bool countsWideRows(const std::string& dim, const ir::Region& region) {
  return std::ranges::any_of(region.nodes, [&](const ir::Node* node) {
    if (ir::kindOf(node->op) != ir::OpKind::Elementwise) return false;
    const ir::Shape& shape = node->result()->shape();
    return shape.size() > 2 && shape.end()[-2] == ir::Size::symbol(dim) &&
           provablyAtMost(kWideRow, shape.back());
  });
}

/// Whether it takes the greatest of each row, as a softmax over classes does.
bool comparesAlongRows(const ir::Node& node) {
  const auto* reduction = std::get_if<ir::Reduction>(&node.attribute);
  return reduction && reduction->combiner == ir::Combiner::Max &&
         reduction->axes == ir::Axes{node.operand(0)->rank() - 1};
}

}  // namespace

std::optional<std::string> thinDimOf(const ir::Node& owner, const ir::Region& region) {
  const std::vector<ir::Node*>& nodes = region.nodes;
  if (nodes.size() > kMostNodes ||
      std::ranges::any_of(nodes, [](const ir::Node* node) { return !node->regions.empty(); }))
    return std::nullopt;
  const auto* tile = std::get_if<ir::TileForm>(&owner.attribute);
  std::map<std::string, int> work;
  std::set<std::string> classes;
  for (const ir::Node* node : nodes) {
    const bool reduces = node->op == ir::Op::Reduce;
    if (!reduces && ir::kindOf(node->op) != ir::OpKind::Elementwise) continue;
    const std::string* dim = rowDimOf(node->operand(0)->shape(), tile);
    if (dim) work[*dim] += ir::infoOf(node->op).cost * (reduces ? 2 : 1);
    if (dim && comparesAlongRows(*node)) classes.insert(*dim);
  }
  // A tile has many rows. Elsewhere, a last axis is as likely to be the long one.
  std::erase_if(work, [&](const auto& entry) {
    return (!tile && !classes.contains(entry.first)) || countsWideRows(entry.first, region);
  });
  const auto most = std::ranges::max_element(work, {}, &decltype(work)::value_type::second);
  return most != work.end() && most->second >= kLeastWork ? std::optional(most->first) : std::nullopt;
}

}  // namespace kiln::schedule
