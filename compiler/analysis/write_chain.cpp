#include "compiler/analysis/write_chain.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <span>

#include "compiler/analysis/size_conditions.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/module.h"

namespace kiln::analysis {

using namespace ir;

namespace {

using Link = WriteChain::Link;

/// Follows a value back through the nodes of a region, for as long as they only write parts of it.
WriteChain traceWrites(Value* value, const Region& region);

/// Adds the chain of one of a link's regions.
void nestChain(WriteChain& chain, WriteChain inner) {
  chain.links.front().inner.push_back(std::move(inner.links));
  chain.versions.merge(inner.versions);
  chain.rowAxes = std::max(chain.rowAxes, inner.rowAxes);
  chain.rewrites += inner.rewrites;
}

bool isMadeIn(const Value* value, const Region& region) {
  return std::ranges::find(region.nodes, value->producer) != region.nodes.end();
}

/// A chain of the one link that makes `value`. It has no start if that node is no link.
WriteChain linkMaking(Value* value) {
  const Node& node = *value->producer;
  WriteChain chain{.links = {{value}}, .versions = {value}};
  if (isWrite(node)) {
    chain.start = node.operand(0);
    chain.rowAxes = axesCutBy(node);
  } else if (node.op == Op::Loop || node.op == Op::Tile) {
    const std::vector<Carry> carries = carriesOf(node);
    const auto carry = std::ranges::find(carries, value, &Carry::final);
    if (carry == carries.end()) return {};
    WriteChain step = traceWrites(carry->next, *node.regions[0]);
    if (step.start != carry->current) return {};
    chain.start = carry->initial;
    chain.versions.insert(carry->current);
    nestChain(chain, std::move(step));
  } else if (node.op == Op::If) {
    const size_t place = std::ranges::find(node.results, value) - node.results.begin();
    for (const int side : {0, 1}) {
      const Region& region = *node.regions[side];
      WriteChain arm = traceWrites(region.results[place], region);
      if (isMadeIn(arm.start, region)) {
        const std::optional<Size> isTaken = indicatorOf(node, side);
        if (!isTaken) return {};
        arm.versions.insert(arm.start);
        arm.rewrites += *isTaken;
      } else {
        if (chain.start && chain.start != arm.start) return {};
        chain.start = arm.start;
      }
      nestChain(chain, std::move(arm));
    }
  }
  return chain;
}

WriteChain traceWrites(Value* value, const Region& region) {
  WriteChain chain{.start = value};
  for (auto node = region.nodes.rbegin(); node != region.nodes.rend(); ++node) {
    if (*node != chain.start->producer) continue;
    WriteChain link = linkMaking(chain.start);
    if (!link.start) break;
    chain.start = link.start;
    chain.links.push_back(std::move(link.links.front()));
    chain.versions.merge(link.versions);
    chain.rowAxes = std::max(chain.rowAxes, link.rowAxes);
    chain.rewrites += link.rewrites;
  }
  std::ranges::reverse(chain.links);
  return chain;
}

void addBases(const Value* result, ValueSet& seen, Values& bases) {
  const Node& node = *result->producer;
  if (isWrite(node)) bases.push_back(node.operand(0));
  for (const Carry& carry : carriesOf(node))
    if (carry.final == result) bases.push_back(carry.initial);
  for (const Region* arm : armsOf(node)) {
    Values pending{arm->results[std::ranges::find(node.results, result) - node.results.begin()]};
    while (!pending.empty()) {
      Value* value = pending.back();
      pending.pop_back();
      if (!isMadeIn(value, *arm)) {
        bases.push_back(value);
      } else if (seen.insert(value).second) {
        addBases(value, seen, pending);
      }
    }
  }
}

template <class Links, class Visit>
void forEachWrite(Links& links, const Visit& visit) {
  for (auto& link : links) {
    if (isWrite(link.node())) visit(link);
    for (auto& inner : link.inner) forEachWrite(inner, visit);
  }
}

class SlotNumberer {
 public:
  explicit SlotNumberer(const WriteChain& chain)
      : chain_(chain), tooMany_(elementCount(chain.gridShape()) + 1) {}

  /// Numbers the slots of some links from 0, and gives their count.
  Size number(std::vector<Link>& links) const {
    Size count;
    for (Link& link : links) {
      const Size own = number(link);
      std::span one(&link, 1);
      forEachWrite(one, [&](Link& write) { write.first.offset += count; });
      count += own;
    }
    return count;
  }

  /// A size that depends on a tile is left as it is, so that `numberTiles` can see through it.
  Size capped(const Size& count) const {
    std::set<std::string> symbols;
    collectSymbols(count, symbols);
    return std::ranges::all_of(symbols, isDim) ? minimum(count, tooMany_) : count;
  }

 private:
  Size number(Link& link) const {
    const Node& node = link.node();
    if (node.op == Op::Loop) return numberSteps(Loop::of(node), link.inner[0]);
    if (node.op == Op::Tile) return numberTiles(node.get<TileForm>(), link.inner[0]);
    if (node.op == Op::If) {
      const Size then = number(link.inner[0]);
      const Size otherwise = number(link.inner[1]);
      forEachWrite(link.inner[1], [&](Link& write) { write.first.offset += then; });
      return then + otherwise;
    }
    // A size may be negative where the write is never reached.
    Size count = 1;
    for (const Size& size : chain_.rowsWrittenBy(node)) count *= maximum(size, 0);
    return count;
  }

  Size repeated(const Size& times, const Size& count) const {
    // No log has room for the steps of a loop that only data ends.
    return (isUnbounded(times) ? tooMany_ : capped(maximum(times, 0))) * capped(count);
  }

  Size numberSteps(const Loop& loop, std::vector<Link>& body) const {
    const Size perStep = number(body);
    forEachWrite(body, [&](Link& write) {
      if (loop.reverse) write.first.offset += (loop.capacity - 1) * perStep;
      write.first.steps.emplace_back(loop.index, loop.reverse ? -perStep : perStep);
    });
    return repeated(loop.capacity, perStep);
  }

  /// Where a tile's slots are in proportion to its length, their total does not depend on how it is cut.
  Size numberTiles(const TileForm& tile, std::vector<Link>& body) const {
    const Size start = Size::symbol(tile.start), length = Size::symbol(tile.length);
    const Size perTile = number(body);
    const auto shiftBy = [&](const Size& slots) {
      forEachWrite(body, [&](Link& write) { write.first.offset += slots; });
    };
    const std::optional<Size> each = exactQuotient(perTile, length);
    if (each && !mentions(*each, tile.length) && !mentions(*each, tile.start)) {
      shiftBy((tile.reverse ? tile.extent - start - length : start) * *each);
      return repeated(tile.extent, *each);
    }
    const Size most = upperBound(perTile, [&](const std::string& symbol) -> std::optional<Size> {
      if (symbol == tile.length) return minimum(tile.size, tile.extent);
      return symbol == tile.start ? std::optional(tile.extent) : std::nullopt;
    });
    const Size tiles = ceilDiv(tile.extent, tile.size), index = floorDiv(start, tile.size);
    shiftBy((tile.reverse ? tiles - 1 - index : index) * most);
    return repeated(tiles, most);
  }

  const WriteChain& chain_;
  Size tooMany_;
};

}  // namespace

std::optional<WriteChain> WriteChain::endingIn(Value* end, const Region& region) try {
  const bool mayBeLink = end->producer && (isWrite(*end->producer) || !end->producer->regions.empty());
  if (!mayBeLink || !std::ranges::all_of(end->shape(), &Size::isConstant)) return std::nullopt;
  WriteChain chain = traceWrites(end, region);
  if (chain.writes().empty()) return std::nullopt;
  const SlotNumberer numberer(chain);
  chain.slots = numberer.capped(numberer.number(chain.links));
  return chain;
} catch (const SizeOverflow&) {
  return std::nullopt;
}

std::vector<WriteChain> WriteChain::allIn(const Region& region,
                                          const std::function<bool(const Value*)>& wanted) {
  std::vector<WriteChain> chains;
  ValueSet seen;
  for (const Node* node : region.nodes | std::views::reverse) {
    for (Value* end : node->results | std::views::reverse) {
      std::optional<WriteChain> chain =
          !seen.contains(end) && wanted(end) ? endingIn(end, region) : std::nullopt;
      if (!chain) continue;
      seen.insert(chain->versions.begin(), chain->versions.end());
      chains.push_back(std::move(*chain));
    }
  }
  std::ranges::reverse(chains);
  return chains;
}

Shape WriteChain::gridShape() const { return {start->shape().begin(), start->shape().begin() + rowAxes}; }
Shape WriteChain::rowShape() const { return {start->shape().begin() + rowAxes, start->shape().end()}; }

Shape WriteChain::rowsWrittenBy(const Node& write) const {
  const Shape& part = write.operand(1)->shape();
  return {part.begin(), part.end() - (start->rank() - rowAxes)};
}

std::vector<const Link*> WriteChain::writes() const {
  std::vector<const Link*> found;
  forEachWrite(links, [&](const Link& write) { found.push_back(&write); });
  return found;
}

Write modeOf(const Node& write) {
  return write.op == Op::Update ? write.get<WindowWrite>().write : write.get<Write>();
}

Values basesOf(const Value* result) {
  Values bases;
  ValueSet seen;
  addBases(result, seen, bases);
  return bases;
}

int axesCutBy(const Node& write) {
  if (write.op == Op::Scatter) return write.operands.size() - 2;
  int axes = write.result()->rank();
  while (axes > 0 && spans(write.get<WindowWrite>().window, write.result()->shape(), axes - 1)) --axes;
  return axes;
}

}  // namespace kiln::analysis
