#include "compiler/tiling/rows/tile_rows.h"

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/batching/row_copier.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tapes/survey.h"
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
      const bool hasBase = i < node->operands.size() && split.inputs[i].isPartial();
      if (group.escaping.contains(node->results[i]))
        escapes.push_back({node->results[i], split.results[i], hasBase ? node->operands[i] : nullptr});
    }
  }
  return escapes;
}

Op operationOf(Combiner combiner) {
  switch (combiner) {
    case Combiner::Product: return Op::Mul;
    case Combiner::Max: return Op::Maximum;
    case Combiner::Min: return Op::Minimum;
    case Combiner::Sum: break;
  }
  return Op::Add;
}

/// Tiles are added one after another, which in f32 would lose the accuracy that a long sum promises.
DType runningDType(const Value* value) {
  return isSingle(value->dtype()) && value->producerIf(Op::Reduce) ? DType::F64 : value->dtype();
}

std::optional<int> joinAxis(const Sharding& sharding) {
  return sharding.isRows() ? std::optional(sharding.axis) : std::nullopt;
}

/// Makes the node that has just given `made` define `original` instead, so that no user need change.
void defineAs(Value* made, Value* original) {
  original->producer = made->producer;
  std::replace(made->producer->results.begin(), made->producer->results.end(), made, original);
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

class RowTiler {
 public:
  RowTiler(Function& function, const Thresholds& thresholds)
      : graph_(function.graph),
        thresholds_(thresholds),
        bounds_(function),
        tapes_(tapes::surveyTapes(function).replayable) {}

  void tile(Region& region, Grouping grouping) {
    const std::vector<NodeOrGroup> items = groupRows(region, grouping, tapes_, bounds_, thresholds_);
    region.nodes.clear();
    for (const NodeOrGroup& item : items) {
      if (const auto* group = std::get_if<RowGroup>(&item)) {
        Builder builder(graph_, &region, originOf(*group));
        build(builder, *group, grouping != Grouping::Locality);
        continue;
      }
      // A step's own kernels are left for `batchSteps`.
      Node* node = region.nodes.emplace_back(std::get<Node*>(item));
      if (node->op == Op::Tile && node->get<TileForm>().parallel) continue;
      if (grouping == Grouping::Locality) continue;
      for (Region* inner : node->regions) tile(*inner, node->op == Op::If ? grouping : Grouping::Loops);
    }
  }

 private:
  static Origin originOf(const RowGroup& group) {
    const auto isLighter = [](const Member& a, const Member& b) {
      return typical(workOf(*a.node)) < typical(workOf(*b.node));
    };
    return std::max_element(group.members.begin(), group.members.end(), isLighter)->node->origin;
  }

  void build(Builder& builder, const RowGroup& group, bool isParallel) {
    keepChecksWithoutRows(builder, group);
    const std::vector<Escape> escapes = escapesOf(group);
    Values partials;
    for (const Escape& escape : escapes)
      if (escape.sharding.isPartial()) partials.push_back(escape.value);

    // Partial results are stacked, so their tiles are few, and each runs through its rows in tiles of its
    // own.
    const Size rows = bounds_.atMost(rowsPerTile(group, thresholds_));
    const Size& extent = group.extent;
    const PartLimits limits =
        group.hasLoop()
            ? PartLimits{kFewestLoopParts, thresholds_.mostLoopParts, thresholds_.loopPartialBytes}
            : PartLimits{1, thresholds_.mostParts, thresholds_.partialBytes};
    const Size parts = isParallel ? partCount(bounds_.atMost(bytesOf(partials)), limits) : 1;
    const bool isFlat = partials.empty() && !group.hasLoop();
    const Size rowsPerPart = maximum(ceilDiv(extent, maximum(minimum(parts, ceilDiv(extent, rows)), 1)), 1);
    TileBuilder tiles(builder, group.extent, isFlat ? rows : rowsPerPart);
    tiles.tile().form.parallel = isParallel;
    bounds_.add(tiles.tile().form);

    const Values shards = isFlat || group.hasLoop() || !gainsFromCache(group)
                              ? copyOnce(tiles, group, escapes)
                              : copyInTiles(tiles, group, escapes, rows);
    for (size_t i = 0; i < escapes.size(); ++i) tiles.addOutput(shards[i], joinAxis(escapes[i].sharding));
    const Tile done = tiles.finish();
    for (size_t i = 0; i < escapes.size(); ++i)
      defineAs(combine(builder, escapes[i], done.outputs[i].whole), escapes[i].value);
    for (const Member& member : group.members)
      if (member.isAlsoUsedOutside) builder.region()->nodes.push_back(member.node);
    if (isFlat && hasHugeRows(group, thresholds_)) tile(*done.body, Grouping::Locality);
  }

  static Value* combine(Builder& builder, const Escape& escape, Value* shards) {
    if (escape.sharding.isRows()) return shards;
    Value* total = builder.cast(builder.reduce(shards, escape.sharding.combiner, {0}), escape.value->dtype());
    return escape.base ? builder.add(Op::Add, {escape.base, total}) : total;
  }

  static Values copyOnce(TileBuilder& tiles, const RowGroup& group, const std::vector<Escape>& escapes) {
    RowCopier copier(tiles.tile().start(), tiles.tile().length());
    for (const Member& member : group.members) copier.copy(tiles.body(), *member.node, member.split);
    Values shards;
    for (const Escape& escape : escapes) shards.push_back(copier[escape.value]);
    return shards;
  }

  static Values copyInTiles(TileBuilder& outer, const RowGroup& group, const std::vector<Escape>& escapes,
                            const Size& rows) {
    TileBuilder tiles(outer.body(), outer.tile().length(), rows);
    Builder& body = tiles.body();
    std::unordered_map<const Value*, Value*> running;
    for (const Escape& escape : escapes) {
      if (!escape.sharding.isPartial()) continue;
      Value* identity =
          outer.body().constant(identityOf(escape.sharding.combiner, runningDType(escape.value)));
      running[escape.value] = tiles.addCarry(outer.body().broadcast(identity, escape.value->shape()));
    }

    RowCopier copier(outer.tile().start() + tiles.tile().start(), tiles.tile().length());
    for (const auto& [node, split, isAlsoUsedOutside] : group.members)
      copier.copy(body, *node, split, node->op == Op::Scatter ? running[node->result()] : nullptr);

    Values next;
    for (const auto& [value, sharding, base] : escapes) {
      if (sharding.isRows()) {
        tiles.addOutput(copier[value], sharding.axis);
      } else if (value->producerIf(Op::Scatter)) {
        next.push_back(copier[value]);
      } else {
        next.push_back(body.add(operationOf(sharding.combiner),
                                {running[value], body.cast(copier[value], runningDType(value))}));
      }
    }
    setNext(tiles.tile().carries, next);

    const Tile done = tiles.finish();
    auto carry = done.carries.begin();
    auto output = done.outputs.begin();
    Values shards;
    for (const Escape& escape : escapes)
      shards.push_back(escape.sharding.isRows() ? (output++)->whole : (carry++)->final);
    return shards;
  }

  Graph& graph_;
  const Thresholds& thresholds_;
  TileBounds bounds_;
  ValueSet tapes_;
};

}  // namespace

void tileRows(Function& function, const Target& target) {
  RowTiler(function, target.thresholds)
      .tile(*function.body, target.thresholds.tilesForCache ? Grouping::All : Grouping::Loops);
  passes::removeDeadCode(function);
}

void tileLoopRows(Function& function, const Target& target) {
  RowTiler(function, target.thresholds).tile(*function.body, Grouping::Loops);
  passes::removeDeadCode(function);
}

}  // namespace kiln::tiling
