#include "compiler/tiling/steps/batch_maps.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/batching/batcher.h"
#include "compiler/batching/variance.h"
#include "compiler/ir/loop_slicing.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/simplify.h"
#include "compiler/tapes/survey.h"
#include "compiler/tiling/steps/parallel_steps.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// A product with few rows waits for memory, and takes this many times as long as its arithmetic.
constexpr double kThinProductPenalty = 4;
/// A small factorization by itself fills one lane, and waits for a root or a division at every step.
constexpr double kLoneFactorizationPenalty = 64;
/// As for the tiles of a recurrence's rows.
constexpr int64_t kFewestMapParts = 4;

ValueSet varyingIn(const Loop& loop) {
  return varyingWith(Values{loop.index} + each(loop.sequences, &Sequence::element), *loop.body);
}

/// Whether it may take a batch with one matrix in each lane of a vector, and has too few for that.
bool isLoneFactorization(const Node& node, const Thresholds& thresholds) {
  if (node.op != Op::Qr && node.op != Op::Eigh && node.op != Op::Svd) return false;
  const Shape& shape = node.operand(0)->shape();
  return hasAtMost({shape.begin(), shape.end() - 2}, thresholds.fewestScalarRows - 1) &&
         !provablyAtMost(thresholds.routines.maxLaneOrder + 1, maximum(shape.end()[-2], shape.back()));
}

/// Where a step spends its time, in operations on vectors.
struct StepProfile {
  double total = 0;
  double products = 0;        // In recurrences: thin products with a matrix that all steps share,
  double shared = 0;          // and work that is the same in all steps.
  double scalars = 0;         // Anywhere: arithmetic on a few elements,
  double factorizations = 0;  // and factorizations of small matrices.

  void add(const Region& region, const ValueSet& varying, double repeats, bool inLoop,
           const Thresholds& thresholds) {
    for (const Node* node : region.nodes) {
      const auto* form = std::get_if<LoopForm>(&node->attribute);
      const double scalarsBefore = scalars;
      for (const Region* inner : node->regions)
        add(*inner, varying, repeats * (form ? std::max(typical(form->capacity), 1.0) : 1), inLoop || form,
            thresholds);
      // Too few rows may enter a loop in a branch to fill a vector.
      if (node->op == Op::If && varying.contains(node->operand(0)) && holdsLoop(*node))
        scalars = scalarsBefore;
      if (!node->regions.empty() || node->results.empty()) continue;
      const bool isThin = isThinProduct(*node, varying, thresholds);
      const bool isLone = isLoneFactorization(*node, thresholds) && varying.contains(node->operand(0));
      const double penalty = isThin ? kThinProductPenalty : isLone ? kLoneFactorizationPenalty : 1;
      const double time = repeats * typicalVectorWork(*node) * penalty;
      total += time;
      if (isLone) factorizations += time;
      if (!anyIn(node->results, varying)) {
        shared += inLoop ? time : 0;
      } else if (isThin) {
        products += inLoop ? time : 0;
      } else if (isShort(*node, thresholds)) {
        scalars += time;
      }
    }
  }

  /// Whether it works on so few elements that its batch is split into components, each of which fills
  /// vectors.
  static bool isShort(const Node& node, const Thresholds& thresholds) {
    if (node.op == Op::Gather || node.op == Op::Scatter)
      return hasAtMost((node.op == Op::Gather ? node.result() : node.operand(1))->shape(),
                       thresholds.longestShortAxis);
    const bool splits = kindOf(node.op) == OpKind::Elementwise || node.op == Op::Reduce ||
                        node.op == Op::Concat || node.op == Op::Update || node.op == Op::Matmul;
    return splits && infoOf(node.op).cost < kLibraryCallCost &&
           std::ranges::all_of(
               node.operands + node.results,
               [&](const Value* value) { return hasAtMost(value->shape(), thresholds.longestShortAxis); });
  }

  /// It has few rows for each element of a matrix that it reads, or that it adds to.
  static bool isThinProduct(const Node& node, const ValueSet& varying, const Thresholds& thresholds) {
    if (node.op != Op::Matmul || node.result()->rank() != 2) return false;
    const bool left = varying.contains(node.operand(0)), right = varying.contains(node.operand(1));
    const Value* matrix = left && right ? node.result() : node.operand(left ? 1 : 0);
    return typicalCount(matrix) >= thresholds.smallestBatchedMatrix &&
           typicalWork(node) < typicalCount(matrix) * static_cast<double>(thresholds.fewestLoopRows);
  }
};

/// How many rows a loop's batched form needs.
struct RowCounts {
  int64_t fewest;     // To beat the loop as it is.
  int64_t efficient;  // To be worth a thread, or 0 if chunks take turns.
  int64_t most;
};

class MapBatcher {
 public:
  MapBatcher(Function& function, const Target& target)
      : function_(function),
        thresholds_(target.thresholds),
        isForGpu_(target.kind == TargetKind::Cuda),
        tapes_(tapes::surveyTapes(function).replayable) {}

  void run() {
    choose(*function_.body);
    if (chosen_.empty()) return;
    rewriteNodes(function_.graph, *function_.body, [&](Builder& builder, const Node& node) {
      const auto found = chosen_.find(&node);
      return found == chosen_.end() ? std::nullopt : std::optional(batchIfLong(builder, node, found->second));
    });
    passes::simplify(function_);
    fitChunksToQuota();
  }

 private:
  /// Finds the outermost loops that gain.
  void choose(const Region& region) {
    for (const Node* node : region.nodes) {
      if (const std::optional<RowCounts> rows = node->op == Op::Loop ? rowsToGain(*node) : std::nullopt) {
        chosen_[node] = *rows;
      } else if (!isParallelTile(*node)) {
        for (const Region* inner : node->regions) choose(*inner);
      }
    }
  }

  std::optional<RowCounts> rowsToGain(const Node& node) const {
    const Loop loop = Loop::of(node);
    // `batchSteps` takes plain steps whole, but would leave scatters, and the checks of indices, in the loop.
    // A loop that only adds to rows of an existing table is best left to do so in place.
    const bool addsInPlace = RunningSums::of(loop).isSparse && !startsAfresh(loop);
    const auto mayGain = [&](const Node* inner) {
      return !inner->regions.empty() || isLoneFactorization(*inner, thresholds_) ||
             (!addsInPlace && (inner->op == Op::Scatter || inner->op == Op::Check));
    };
    // A tape can be checkpointed only while its loops touch it directly.
    if (loop.mayBreak() || loop.pin != CheckpointPin{} || anyIn(node.operands + node.results, tapes_) ||
        provablyAtMost(loop.capacity, thresholds_.fewestMappedRows - 1) ||
        std::ranges::none_of(loop.body->nodes, mayGain) ||
        RunningSums::of(loop).currents.size() < loop.carries.size() || !Batcher::accepts(node))
      return std::nullopt;
    // The whole GPU shares a chunk, and then the rows of its recurrences.
    const bool holdsLoops =
        std::ranges::any_of(loop.body->nodes, [](const Node* inner) { return holdsLoop(*inner); });
    if (isForGpu_ && holdsLoops && gainsFromBatchOnGpu(node, thresholds_))
      return RowCounts{0, 0, thresholds_.chunk.steps};
    StepProfile time;
    time.add(*loop.body, varyingIn(loop), 1, false, thresholds_);
    if (time.products + time.scalars + time.shared + time.factorizations <
        thresholds_.leastMapGain * time.total)
      return std::nullopt;
    if (time.products > time.scalars)
      return RowCounts{0, thresholds_.fewestLoopRows, thresholds_.mostMappedRows};
    if (time.factorizations == 0 && !holdsLoops)
      return RowCounts{thresholds_.fewestScalarRows, isForGpu_ ? 0 : thresholds_.chunk.steps,
                       thresholds_.chunk.steps};
    bool diverges = false;
    forEachNode(*loop.body,
                [&](const Node& inner) { diverges |= inner.op == Op::Loop && Loop::of(inner).mayBreak(); });
    return RowCounts{thresholds_.fewestScalarRows, thresholds_.mostMappedRows / 2,
                     diverges ? thresholds_.mostDivergentRows : thresholds_.mostMappedRows};
  }

  /// Scalars stay in registers from step to step, and a vector of unknown length does not.
  Values batchIfLong(Builder& builder, const Node& node, RowCounts rows) {
    const Loop loop = Loop::of(node);
    if (provablyAtMost(rows.fewest, loop.capacity)) return batch(builder, loop, rows);
    Builder many = builder.nested(), few = builder.nested();
    many.region()->results = batch(many, loop, rows);
    Cloner copies;
    copies.clone(few, node);
    few.region()->results = copies[node.results];
    Value* isLong =
        builder.add(Op::LessEqual, {builder.sizeValue(rows.fewest), builder.sizeValue(loop.capacity)});
    return builder.branch(isLong, many.region(), few.region())->results;
  }

  /// Threads take parts of the steps, unless each would need a copy of a large sum.
  Values batch(Builder& builder, const Loop& loop, RowCounts rows) {
    const Size sumBytes = bytesOf(each(loop.carries, &Carry::current));
    const bool fillsTables = RunningSums::of(loop).isSparse && !sumBytes.isConstant();
    if (rows.efficient == 0 || typical(sumBytes) > thresholds_.largestWeightBytes ||
        isUnbounded(loop.capacity) || (fillsTables && !startsAfresh(loop)))
      return Values{loop.count} + batchInChunks(builder, loop, 0, rows.most);

    Size parts = minimum(
        partCount(sumBytes, {kFewestMapParts, thresholds_.mostLoopParts, thresholds_.loopPartialBytes}),
        ceilDiv(loop.capacity, rows.efficient));
    if (fillsTables) parts = minimum(parts, partsForTables(loop.capacity * workOf(*loop.body), sumBytes));
    return Values{loop.count} +
           sumInParallel(builder, loop, maximum(ceilDiv(loop.capacity, maximum(parts, 1)), 1),
                         [&](TileBuilder& tiles, const Loop& part) {
                           return batchInChunks(tiles.body(), part, tiles.tile().start(), rows.most);
                         });
  }

  /// Gives the final carries and the outputs. The loop's index starts at `first`.
  Values batchInChunks(Builder& builder, const Loop& whole, const Size& first, int64_t mostRows) {
    TileBuilder chunks(builder, whole.capacity, mostRows, builder.sizeValue(0), whole.count);
    chunkLengths_.insert(chunks.tile().form.length);
    const Loop loop = cutSequences(chunks, whole);
    const ValueSet varying = varyingIn(loop);
    Batcher batch(chunks, *loop.body, varying);
    batch.mapSteps(loop, first + chunks.tile().start());
    batch.trackSums(RunningSums::of(loop));
    for (const Carry& carry : loop.carries) batch.mapTotal(carry.current, chunks.addCarry(carry.initial));
    for (const Node* node : loop.body->nodes) batch.add(*node);

    Values next;
    for (const Carry& carry : loop.carries) next.push_back(batch.summed(carry.next));
    setNext(chunks.tile().carries, next);
    for (const Output& output : loop.outputs) chunks.addOutput(batch.batched(output.part), 0);
    const Tile done = chunks.finish();
    return each(done.carries, &Carry::final) + each(done.outputs, &Output::whole);
  }

  /// What a row needs shows only once the forms that nothing uses have gone. Tapes have a quota of their own.
  void fitChunksToQuota() {
    const ValueSet tapes = tapes::surveyTapes(function_).replayable;
    const TileBounds bounds(function_);
    forEachNode(*function_.body, [&](Node& node) {
      auto* form = std::get_if<TileForm>(&node.attribute);
      if (!form || !chunkLengths_.contains(form->length)) return;
      std::set<std::string> lengths{form->length};  // And those of its subsets of rows.
      Size rowBytes;
      forEachNode(*node.regions[0], [&](const Node& inner) {
        if (inner.op == Op::Tile) lengths.insert(inner.get<TileForm>().length);
        if (kindOf(inner.op) != OpKind::Structured && inner.regions.empty()) return;
        for (const Value* value : inner.results) {
          const auto withRows = [&](int rows) {
            return substitute(value->type.bytes(), [&](const std::string& symbol) {
              return lengths.contains(symbol) ? std::optional<Size>(rows) : std::nullopt;
            });
          };
          if (!tapes.contains(value)) rowBytes += withRows(1) - withRows(0);
        }
      });
      const Size fitting = floorDiv(Size::symbol(kQuotaSymbol), maximum(bounds.atMost(rowBytes), 1));
      form->size = maximum(minimum(fitting, form->size), 1);
    });
  }

  Function& function_;
  const Thresholds& thresholds_;
  const bool isForGpu_;
  const ValueSet tapes_;
  std::unordered_map<const Node*, RowCounts> chosen_;
  std::set<std::string> chunkLengths_;
};

}  // namespace

void batchMaps(Function& function, const Target& target) { MapBatcher(function, target).run(); }

bool gainsFromBatchOnGpu(const Node& map, const Thresholds& thresholds) {
  const Loop loop = Loop::of(map);
  bool diverges = false;
  forEachNode(*loop.body, [&](const Node& inner) {
    diverges |= inner.op == Op::If || (inner.op == Op::Loop && Loop::of(inner).mayBreak());
  });
  if (diverges || !Batcher::accepts(map)) return false;
  StepProfile time;
  time.add(*loop.body, varyingIn(loop), 1, false, thresholds);
  return time.products >= thresholds.leastMapGain * time.total ||
         !provablyAtMost(bytesOf(each(loop.carries, &Carry::current)), thresholds.largestSumBytes);
}

}  // namespace kiln::tiling
