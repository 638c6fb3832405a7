#include "compiler/tiling/rows/build_tiles.h"

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/batching/row_copier.h"
#include "compiler/ir/expr.h"
#include "compiler/tiling/rows/row_costs.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// Threads matter more to a loop than the memory of its partial sums.
constexpr int64_t kFewestLoopParts = 4;

/// A result that the tiles give.
struct Escape {
  Value* value;
  Sharding sharding;
  Value* base;  // What a partial result is added to, if anything.
};

std::vector<Escape> escapesOf(const RowGroup& group) {
  std::vector<Escape> escapes;
  for (const auto& [node, split, isAlsoUsedOutside] : group.members) {
    for (size_t i = 0; i < node->results.size(); ++i) {
      const bool hasBase =
          i < node->operands.size() && split.inputs[i].isPartial() && std::ranges::count(split.seeds, i) == 0;
      if (group.escaping.contains(node->results[i]))
        escapes.push_back({node->results[i], split.results[i], hasBase ? node->operands[i] : nullptr});
    }
  }
  return escapes;
}

/// Tiles are added one after another, which in f32 would lose the accuracy that a long sum promises.
DType runningDType(const Value* value) {
  return isSingle(value->dtype()) && value->producerIf(Op::Reduce) ? DType::F64 : value->dtype();
}

/// A group may span many lines and layers. Reports count the adding up of a value for the one that makes it.
Builder creditedTo(const Value* value, Builder builder) {
  builder.origin.span = value->producer->origin.span;
  builder.origin.layer = value->producer->origin.layer;
  return builder;
}

/// Tiles are joined along an axis of their own, so one that was merged is first taken apart again.
void giveShard(TileBuilder& tiles, Value* shard, const Sharding& sharding, const Size& length) {
  if (sharding.isMerged()) {
    tiles.addOutput(tiles.body().reshape(shard, sharding.unmerged(shard->shape(), length)),
                    sharding.axis + 1);
  } else {
    tiles.addOutput(shard, sharding.isRows() ? std::optional(sharding.axis) : std::nullopt);
  }
}

/// An empty axis has no tile to make the group's checks, so then the group runs whole. All else in it is dead
/// code.
void keepChecksWithoutRows(Builder& builder, const RowGroup& group) {
  const auto checks = [](const Member& member) { return member.split.checksWithoutRows; };
  if (provablyAtMost(1, group.extent) || std::ranges::none_of(group.members, checks)) return;
  Builder empty = builder.nested();
  Cloner copies;
  for (const Member& member : group.members) copies.clone(empty, *member.node);
  Value* hasNoRows = builder.add(Op::LessEqual, {builder.sizeValue(group.extent), builder.sizeValue(0)});
  builder.branch(hasNoRows, empty.region(), builder.graph().newRegion());
}

/// `results` has those of the earlier escapes, one of which may be this one's base.
Value* combine(Builder builder, const Escape& escape, Value* shards, const Cloner& results) {
  if (escape.sharding.isRows()) return builder.reshape(shards, escape.value->shape());
  Value* total = builder.cast(builder.reduce(shards, escape.sharding.combiner, {0}), escape.value->dtype());
  return escape.base ? builder.add(Op::Add, {results[escape.base], total}) : total;
}

Values copyOnce(TileBuilder& tiles, const RowGroup& group, const std::vector<Escape>& escapes) {
  RowCopier copier(tiles.tile().start(), tiles.tile().length());
  for (const Member& member : group.members) copier.copy(tiles.body(), *member.node, member.split);
  Values shards;
  for (const Escape& escape : escapes) shards.push_back(copier[escape.value]);
  return shards;
}

Values copyInTiles(TileBuilder& outer, const RowGroup& group, const std::vector<Escape>& escapes,
                   const Tiling& tiling, TileBounds& bounds) {
  TileBuilder tiles(outer.body(), outer.tile().length(), tiling.rows);
  const Size length = tiling.runner == TileForm::Runner::Any ? tiles.tile().length() : 1;
  bounds.add(tiles.tile().form);
  Builder& body = tiles.body();
  std::unordered_map<const Value*, Value*> running;
  for (const Escape& escape : escapes) {
    if (!escape.sharding.isPartial()) continue;
    Builder starter = creditedTo(escape.value, outer.body());
    Value* identity = starter.constant(identityOf(escape.sharding.combiner, runningDType(escape.value)));
    running[escape.value] = tiles.addCarry(starter.broadcast(identity, escape.value->shape()));
  }

  RowCopier copier(outer.tile().start() + tiles.tile().start(), length);
  for (const auto& [node, split, isAlsoUsedOutside] : group.members)
    copier.copy(body, *node, split, node->op == Op::Scatter ? running[node->result()] : nullptr);

  Values next;
  for (const auto& [value, sharding, base] : escapes) {
    if (sharding.isRows()) {
      giveShard(tiles, copier[value], sharding, length);
    } else if (value->producerIf(Op::Scatter)) {
      next.push_back(copier[value]);
    } else {
      Builder adder = creditedTo(value, body);
      next.push_back(adder.add(operationOf(sharding.combiner),
                               {running[value], adder.cast(copier[value], runningDType(value))}));
    }
  }
  setNext(tiles.tile().carries, next);

  const Tile done = tiles.finish();
  auto carry = done.carries.begin();
  auto output = done.outputs.begin();
  Values shards;
  for (const auto& [value, sharding, base] : escapes) {
    Value* shard = sharding.isRows() ? (output++)->whole : (carry++)->final;
    shards.push_back(outer.body().reshape(shard, sharding.ofRows(value->shape(), outer.tile().length())));
  }
  return shards;
}

/// Partial results are stacked, so their tiles are few, and each runs through its rows in tiles of its own.
Size rowsPerPart(const RowGroup& group, const Values& partials, const Tiling& tiling,
                 const TileBounds& bounds, const Thresholds& thresholds) {
  const Size partialBytes = bounds.atMost(bytesOf(partials));
  if (tiling.runner != TileForm::Runner::Any) {
    const Size rows = bounds.atMost(group.extent);
    return partials.empty() ? 1 : maximum(ceilDiv(rows, partsOfRows(rows, partialBytes, thresholds)), 1);
  }
  const Size& extent = group.extent;
  const PartLimits limits =
      group.hasLoop() ? PartLimits{kFewestLoopParts, thresholds.mostLoopParts, thresholds.loopPartialBytes}
                      : PartLimits::ofSums(thresholds);
  Size parts = tiling.isParallel ? partCount(partialBytes, limits) : 1;
  const auto fillsTable = [](const Value* partial) { return partial->producerIf(Op::Scatter) != nullptr; };
  if (std::ranges::any_of(partials, fillsTable))
    parts = minimum(parts, partsForTables(bounds.atMost(groupWork(group)), partialBytes));
  return maximum(ceilDiv(extent, maximum(minimum(parts, ceilDiv(extent, tiling.rows)), 1)), 1);
}

}  // namespace

BuiltTiles buildTiles(Builder builder, const RowGroup& group, const Tiling& tiling, TileBounds& bounds,
                      const Thresholds& thresholds) {
  keepChecksWithoutRows(builder, group);
  const std::vector<Escape> escapes = escapesOf(group);
  Values partials;
  for (const Escape& escape : escapes)
    if (escape.sharding.isPartial()) partials.push_back(escape.value);

  const bool isFlat = partials.empty() && !group.hasLoop();
  TileBuilder tiles(builder, group.extent,
                    isFlat ? tiling.rows : rowsPerPart(group, partials, tiling, bounds, thresholds));
  tiles.tile().form.runner = tiling.runner;
  tiles.tile().form.parallel = tiling.isParallel;
  bounds.add(tiles.tile().form);

  const Values shards = isFlat || !tiling.cutsParts ? copyOnce(tiles, group, escapes)
                                                    : copyInTiles(tiles, group, escapes, tiling, bounds);
  for (size_t i = 0; i < escapes.size(); ++i)
    giveShard(tiles, shards[i], escapes[i].sharding, tiles.tile().length());
  Tile done = tiles.finish();
  Cloner results;
  for (size_t i = 0; i < escapes.size(); ++i)
    results.map(escapes[i].value,
                combine(creditedTo(escapes[i].value, builder), escapes[i], done.outputs[i].whole, results));
  return {std::move(done), results[resultsOf(group)]};
}

Origin originOf(const RowGroup& group) {
  const auto isLighter = [](const Member& a, const Member& b) {
    return typical(workOf(*a.node)) < typical(workOf(*b.node));
  };
  return std::max_element(group.members.begin(), group.members.end(), isLighter)->node->origin;
}

Values resultsOf(const RowGroup& group) { return each(escapesOf(group), &Escape::value); }

void takePlaceOf(const RowGroup& group, const Values& results) {
  const Values originals = resultsOf(group);
  for (size_t i = 0; i < results.size(); ++i) {
    Node* maker = originals[i]->producer = results[i]->producer;
    std::ranges::replace(maker->results, results[i], originals[i]);
    // It may be the base of a later result.
    for (const Value* later : results)
      std::ranges::replace(later->producer->operands, results[i], originals[i]);
  }
}

}  // namespace kiln::tiling
