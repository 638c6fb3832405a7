#include "compiler/tiling/broadcasts/oversized.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/costs.h"
#include "compiler/ir/axis_rules.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

/// Sizes are compared with one dim large and the others small.
constexpr double kLargeDim = 65536;
constexpr double kSmallDim = 16;
/// The width of a layer seldom accounts for so much growth.
constexpr double kGrowthWithDims = 256;
/// A longer chain of products is a network, whose layers are better replayed than cut.
constexpr int kMostChainedProducts = 8;

/// The value whose memory an operand takes: no more than is seen of it, and no more than it has.
const Value* beforeRepeats(const Value* value) {
  const Value* footprint = value;
  for (; value->producer && isView(*value->producer); value = value->producer->operand(0))
    if (value->producer->op == Op::Broadcast) footprint = value->producer->operand(0);
  return footprint;
}

/// Whether a node may have rows that are worth cutting. A table that a scatter fills has none, and nor has a
/// list of totals, which later phases may need whole.
bool hasRows(const Node& node) {
  if (kindOf(node.op) != OpKind::Elementwise && longAxes(node.result()->shape()).size() < 2) return false;
  const std::vector<Index> indices = indicesOf(node);
  const auto isPositional = [](const Index& index) { return index.positions != Index::kAbsent; };
  const bool fillsTable = node.op == Op::Scatter && node.operand(1)->shape() != node.result()->shape();
  return fillsTable ? std::ranges::any_of(indices, isPositional) : !indices.empty();
}

/// The broadcasts that repeat within the matrices of a product, which a routine needs in memory.
ValueSet repeatedFactors(const Region& region) {
  ValueSet factors;
  for (const Node* node : region.nodes) {
    for (const Value* factor : node->op == Op::Matmul ? node->operands : Values{}) {
      if (factor->producerIf(Op::Transpose)) factor = factor->producer->operand(0);
      const Node* broadcast = factor->producerIf(Op::Broadcast);
      const auto isMatrixAxis = [&](int axis) { return axis >= factor->rank() - 2; };
      if (broadcast && std::ranges::count_if(broadcast->get<Broadcasting>().axes, isMatrixAxis) < 2)
        factors.insert(factor);
    }
  }
  return factors;
}

/// A tile can shrink to one row, so its length counts as that.
double elementsOf(const Value* value, const std::string& largeDim) {
  double count = 1;
  for (const Size& size : value->shape()) {
    count *= estimate(size, [&](const std::string& symbol) {
      return symbol == largeDim ? kLargeDim : isDim(symbol) ? kSmallDim : 1;
    });
  }
  return count;
}

/// Whether, for some dims, `a` has at least `factor` times the elements of `b`.
bool outgrows(const Value* a, const Value* b, double factor) {
  std::set<std::string> symbols{""};
  for (const Size& size : a->shape()) collectSymbols(size, symbols);
  return std::ranges::any_of(symbols, [&](const std::string& symbol) {
    return isDim(symbol) && elementsOf(a, symbol) >= factor * elementsOf(b, symbol);
  });
}

/// Whether it is a scatter into state or a carry, which must cost only the rows that it touches.
bool writesInPlace(const Node& node) {
  if (node.op != Op::Scatter) return false;
  const Value* base = node.operand(0);
  return !base->producer || writesInPlace(*base->producer);
}

}  // namespace

OversizeFinder::OversizeFinder(const Function& function, const Thresholds& thresholds)
    : parameters_(function.body->parameters.begin(), function.body->parameters.end()),
      thresholds_(thresholds) {}

ValueSet OversizeFinder::find(const Region& region, ValueSet stored) const {
  stored.insert(region.results.begin(), region.results.end());
  const ValueSet factors = repeatedFactors(region);
  Growths growths;
  do {
    growths.clear();
    for (const Node* node : region.nodes) {
      const bool isFree =
          isView(*node) && !growths.contains(node->operand(0)) && !factors.contains(node->result());
      if (isFree || anyIn(node->results, stored)) continue;
      if (std::optional<Growth> growth = growthOf(*node, growths))
        growths[node->result()] = std::move(*growth);
    }
  } while (storeBounded(region, growths, stored));
  const auto values = std::views::keys(growths);
  return {values.begin(), values.end()};
}

std::optional<OversizeFinder::Growth> OversizeFinder::growthOf(const Node& node,
                                                               const Growths& growths) const {
  if (node.results.size() != 1 || !node.regions.empty()) return std::nullopt;
  const Value* result = node.result();
  if (elementCount(result->shape()) == 0) return std::nullopt;
  const auto isOversized = [&](const Value* operand) { return growths.contains(operand); };
  const bool inherits = std::ranges::any_of(node.operands, isOversized);
  if (!isView(node) && (isFormula(result) || !hasRows(node))) return std::nullopt;

  Growth growth;
  const auto addSource = [&](const Value* source) {
    const auto isAlike = [&](const Value* other) { return other->shape() == source->shape(); };
    if (std::ranges::none_of(growth.sources, isAlike)) growth.sources.push_back(source);
  };
  for (const Value* operand : node.operands) {
    if (isOversized(operand)) {
      std::ranges::for_each(growths.at(operand).sources, addSource);
      growth.products = std::max(growth.products, growths.at(operand).products + int{isProduct(node)});
    } else if (isFormula(operand)) {
      continue;
    } else if (!inherits || outgrows(result, beforeRepeats(operand), thresholds_.leastGrowth)) {
      addSource(beforeRepeats(operand));
    } else if (!outgrows(result, beforeRepeats(operand), 2)) {
      // An argument, such as a mask, takes no workspace.
      if (kindOf(node.op) != OpKind::Elementwise || !parameters_.contains(behindViews(operand)))
        return std::nullopt;
    }
  }
  const auto isOutgrown = [&](const Value* source) {
    return outgrows(result, source, thresholds_.leastGrowth);
  };
  if (!std::ranges::all_of(growth.sources, isOutgrown)) return std::nullopt;
  if (growth.products > kMostChainedProducts) return std::nullopt;

  std::set<std::string> symbols;
  for (const Size& size : result->shape()) collectSymbols(size, symbols);
  const bool mayBeLarge = std::ranges::any_of(symbols, isDim) ||
                          elementsOf(result, "") * bytesOf(result->dtype()) > thresholds_.largestUntiledBytes;
  return mayBeLarge ? std::optional(std::move(growth)) : std::nullopt;
}

/// Stores each value that a region reads, or that goes into a stored value of about its size. Gives whether
/// there was one.
bool OversizeFinder::storeBounded(const Region& region, Growths& growths, ValueSet& stored) const {
  const size_t before = stored.size();
  for (const Node* node : std::views::reverse(region.nodes)) {
    if (!node->results.empty() && growths.contains(node->result())) continue;
    const bool mayBeCut = node->regions.empty() && !node->results.empty() && !writesInPlace(*node);
    for (const Value* input : inputsOf(*node)) {
      if (!growths.contains(input) || (mayBeCut && outgrows(input, node->result(), 2))) continue;
      growths.erase(input);
      stored.insert(input);
    }
  }
  return stored.size() > before;
}

bool makesPairs(const Node& node) {
  return std::ranges::all_of(node.operands, [&](const Value* operand) {
    return outgrows(node.result(), beforeRepeats(operand), kGrowthWithDims);
  });
}

}  // namespace kiln::tiling
