#include "compiler/schedule/cuda/shared_scatter.h"

#include <algorithm>

#include "codegen_templates/cuda/rounds.h"
#include "compiler/schedule/cuda/grid_routines.h"
#include "compiler/schedule/cuda/scatter_parts.h"

namespace kiln::schedule {
namespace {

using ir::DType;
using ir::Size;

constexpr int64_t kMostCopies = 512;
/// Private copies take the elements of a row one by one, while the sort handles a row once. So wider rows
/// than this are sorted, unless they make few positions in all.
constexpr int64_t kWidestCopiedRow = 4;
constexpr int64_t kFewCopiedPositions = 1 << 20;
/// The launches of a short sort take as long as so many rounds of a block that writes in order.
constexpr int64_t kRoundsPerSort = 8;
/// With so many rows that cannot collide, a thread for each fills the GPU.
constexpr int64_t kAmpleScatterRows = 1 << 16;

class SharedScatter : ScatterParts {
 public:
  SharedScatter(CudaEmitter& emitter, const Sweep& sweep)
      : ScatterParts(sweep),
        emitter_(emitter),
        thresholds_(emitter.thresholds()),
        sweep_(sweep),
        columnAxes_(columnAxes()),
        indexAxes_(ir::otherAxes(columnAxes_, sweep.extents.size())),
        columns_(countOf(ir::sizesAt(sweep.extents, columnAxes_))),
        indices_(countOf(ir::sizesAt(sweep.extents, indexAxes_))),
        size_(ir::elementCount(node().result()->shape())) {}

  void emit(const Emitter::Action& inOrder) {
    const Size rows = countOf(keptExtents(sweep_)), length = countOf(reducedExtents(sweep_));
    const int64_t most = thresholds_.mostScannedScatter;
    if (ir::provablyAtMost(length, most)) return inOrder();
    const Size isLong = ir::minimum(length, chunkLength()) - most - 1;
    const Size isSlow = length * ir::ceilDiv(rows, thresholds_.fewestBlocks) - kRoundsPerSort * most - 1;
    const Size repaysSorting = ir::minimum(ir::minimum(isLong, isSlow), kAmpleScatterRows - 1 - rows);
    emitter_.chooseBySize(
        suitsCopies(), [&] { byCopies(); },
        [&] { emitter_.chooseBySize(repaysSorting, [&] { bySorting(); }, inOrder); });
  }

 private:
  /// Some of the indices, sorted.
  struct Chunk {
    Size start;
    Size count;
    const Buffer* words;
  };

  /// One of the launches that sum runs. Each leaves the first run of each of its pieces to the next.
  struct Level {
    Size count;    // Of its terms,
    Size spacing;  // and the distance between their words.
    const Buffer* carries;
  };

  Position along(GpuLoopWriter& writer, const ir::Axes& axes, const Size& index, Position at = {}) const {
    at.resize(sweep_.extents.size());
    return writer.placed(std::move(at), axes, index, sweep_.extents);
  }

  Work moving(const Size& bytes) const { return {0, bytes, {&node()}}; }

  // ---- Private copies ----

  View tensor() const { return emitter_.storageOf(node().result()).value(); }

  /// Not negative if it does.
  Size suitsCopies() const {
    if (!adds() || dtype() == DType::Bool || !tensor().isDense(node().result()->shape())) return -1;
    const Size isNarrow = ir::maximum(kWidestCopiedRow - columns_, kFewCopiedPositions - indices_ * columns_);
    const Size isSmall = thresholds_.mostPrivateElements - size_;
    return ir::provablyAtMost(0, isNarrow) ? isSmall : ir::minimum(isSmall, isNarrow);
  }

  void byCopies() {
    const DType totals = ir::isFloat(dtype()) ? DType::F64 : dtype();
    const Size positions = countOf(sweep_.extents);
    const int64_t each = thresholds_.positionsPerCopy;
    const int64_t capacity =
        std::max<int64_t>(size_.asConstant().value_or(thresholds_.mostPrivateElements), 1);
    const Size useful = indicatorOf(positions - 4 * each - 1) * ir::floorDiv(positions, each);
    const Size allowed = ir::floorDiv(Size::symbol(ir::kQuotaSymbol), capacity * ir::bytesOf(totals));
    const Size blocks = ir::maximum(ir::minimum(ir::minimum(useful, kMostCopies), allowed), 1);
    const Size areSeveral = indicatorOf(blocks - 2);
    const Buffer* partials = emitter_.allocateInWorkspace(
        {totals, {ir::minimum(size_, capacity) * areSeveral, blocks}}, "partials");

    emitter_.launchLoops("scatter", sweep_.work(), [&](GpuLoopWriter& writer) {
      const Threads& threads = writer.threads();
      const Pointer copies{writer.allocate(Buffer::Place::Shared, totals, "copies",
                                           capacity * kn::kBlockThreads / kn::kWarpThreads),
                           0, true};
      writer.setBlocks(blocks);
      writer.add(Evaluate{call("clearCopies", {copies, size_})});
      const Size step = threads.blocks * kn::kBlockThreads;
      writer.repeat("first", threads.block * kn::kBlockThreads, positions, step, [&](const Size& first) {
        const Variable* target = writer.define("target", DType::I64, -1, true);
        const Variable* term = defineTotal(writer);
        writer.when(infix(first + threads.thread, "<", positions), [&] {
          const Position at = writer.unravel(first + threads.thread, sweep_.extents);
          writer.add(Assign{target, targetAt(writer, at, tensor().address.offset)});
          addTermAt(writer, at, term);
        });
        writer.add(Evaluate{call("addToCopy", {copies, size_, target, term})});
      });
      writer.add(Evaluate{call("mergeCopies", {call("wholeGrid", {}), copies, size_,
                                               Pointer{partials, 0, true}, tensor().pointer(true)})});
    });
    if (blocks == 1) return;
    emitter_.launchFunction("scatter_totals",
                            areSeveral * ir::ceilDiv(size_ * kn::kWarpThreads, kn::kBlockThreads),
                            moving(size_ * blocks * ir::bytesOf(totals)), "addPartials",
                            {Pointer{partials, 0}, size_, blocks, tensor().pointer(true)});
  }

  // ---- Sorted runs ----

  /// Each index needs two words, and each piece a row of carries.
  Size chunkLength() const {
    const Size rowBytes = adds() ? emitter_.upperBound(columns_) * ir::bytesOf(dtype()) : 0;
    const Size bytes = 2 * sizeof(int64_t) + ir::floorDiv(rowBytes, thresholds_.longestSummedRun);
    return ir::minimum(ir::floorDiv(Size::symbol(ir::kQuotaSymbol), bytes),
                       int64_t{1} << kn::kScatterPlaceBits);
  }

  void bySorting() {
    const Size longest = ir::minimum(indices_, ir::maximum(chunkLength(), 1));
    const Buffer* words = emitter_.allocateInWorkspace({DType::I64, {longest}}, "sorted_indices");
    const Size length = emitter_.bind("chunk", ir::maximum(longest, 1), longest);
    const Size chunks = emitter_.bind("chunks", call("ceilDiv", {indices_, length}));
    emitter_.repeat(chunks, false, [&](const Size& number) {
      const Size start = emitter_.bind("start", number * length);
      const Chunk chunk{start, emitter_.bind("count", ir::minimum(indices_ - start, length), longest), words};
      sortIndices(chunk);
      adds() ? sumRuns(chunk) : writeLastOfRuns(chunk);
    });
  }

  void sortIndices(const Chunk& chunk) {
    const Work work = moving(2 * sizeof(int64_t) * chunk.count);
    emitter_.launchLoops("scatter_indices", work, [&](GpuLoopWriter& writer) {
      writer.forEachIndex(chunk.count, [&](const Size& i) {
        const Expr target = targetAt(writer, along(writer, indexAxes_, chunk.start + i));
        writer.add(Assign{Element{chunk.words, i}, call("scatterWord", {target, i})});
      });
    });
    const Pointer words{chunk.words, 0, true};
    const Pointer spare{emitter_.allocateInWorkspace({DType::I64, {chunk.count}}, "scratch"), 0, true};
    launchSort(emitter_, "scatter_sort",
               {1, chunk.count, chunk.count, words, spare, chunk.count, aggregate("PlainWords", {words})},
               work);
  }

  /// The position of the write that a word stands for, in one column.
  Position positionOf(GpuLoopWriter& writer, const Chunk& chunk, const Size& word,
                      const Position& column) const {
    const Size place = writer.bind("place", call("placeOf", {Element{chunk.words, word}}));
    return along(writer, indexAxes_, chunk.start + place, column);
  }

  /// Of the whole sweep, as much as one chunk has.
  Work workOf(const Chunk& chunk) const {
    Work work = sweep_.work();
    for (Size* amount : {&work.flops, &work.bytes})
      *amount = ir::floorDiv(*amount, emitter_.upperBound(indices_)) * chunk.count;
    return work;
  }

  void writeLastOfRuns(const Chunk& chunk) {
    emitter_.launchLoops("scatter", workOf(chunk), [&](GpuLoopWriter& writer) {
      writer.forEachIndex(chunk.count * columns_, [&](const Size& i) {
        const Position at = writer.unravel(i, {chunk.count, columns_});
        writer.when(call("endsRun", {Pointer{chunk.words, 0}, chunk.count, at[0]}), [&] {
          writer.body(sweep_, positionOf(writer, chunk, at[0], along(writer, columnAxes_, at[1]))).emit({});
        });
      });
    });
  }

  void sumRuns(const Chunk& chunk) {
    const int64_t piece = thresholds_.longestSummedRun;
    const Size pieces = ir::ceilDiv(chunk.count, piece);
    const Buffer* carries = emitter_.allocateInWorkspace({dtype(), {pieces, columns_}}, "partials");
    emitter_.launchLoops("scatter", workOf(chunk), [&](GpuLoopWriter& writer) {
      sumLevel(writer, chunk, {chunk.count, 1, carries},
               [&](const Size& word, const Size& /*column*/, const Position& at, const Variable* total) {
                 addTermAt(writer, positionOf(writer, chunk, word, at), total);
               });
    });
    // A carry stays in the slot of the first piece that it sums, so the slots spread out from level to level.
    const Size levels = emitter_.bind("levels", call("roundsToReach", {pieces, 1, piece}));
    emitter_.repeat(levels, false, [&](const Size& number) {
      const Size slots = emitter_.bind("slots", call("lengthAfter", {number, piece}));
      const Level level{emitter_.bind("count", call("ceilDiv", {pieces, slots})), slots * piece, carries};
      emitter_.launchLoops(
          "scatter_totals", moving(pieces * columns_ * ir::bytesOf(dtype())), [&](GpuLoopWriter& writer) {
            sumLevel(
                writer, chunk, level,
                [&](const Size& term, const Size& column, const Position& /*at*/, const Variable* total) {
                  writer.add(Assign{total, combine(combiner(), dtype(), total,
                                                   Element{carries, term * slots * columns_ + column})});
                });
          });
    });
  }

  /// The thread at the start of a run sums it, for one column. Only one run of a target starts inside a
  /// piece, so that one is added to the tensor.
  template <class AddTerm>
  void sumLevel(GpuLoopWriter& writer, const Chunk& chunk, const Level& level, const AddTerm& addTerm) const {
    const int64_t piece = thresholds_.longestSummedRun;
    writer.forEachIndex(level.count * columns_, [&](const Size& i) {
      const Position at = writer.unravel(i, {level.count, columns_});
      const Size &first = at[0], &column = at[1];
      const Size end = writer.bind(
          "end", call("endOfRun", {Pointer{chunk.words, 0}, level.count, level.spacing, piece, first}));
      writer.when(infix(first, "<", end), [&] {
        const Position inRow = along(writer, columnAxes_, column);
        const Variable* total = defineTotal(writer);
        writer.repeat("j", first, end, 1, [&](const Size& term) { addTerm(term, column, inRow, total); });
        const Size word = first * level.spacing;
        const auto carry = [&] {
          const Size slot = writer.bind("slot", infix(word, "/", piece));
          writer.add(Assign{Element{level.carries, slot * columns_ + column}, total});
        };
        const auto add = [&] {
          const Size target = writer.bind("target", call("targetOf", {Element{chunk.words, word}}));
          const Affine& address = view().address;
          const Element element{view().buffer, target + address.at(inRow) - address.offset};
          writer.add(Assign{element, combine(combiner(), dtype(), element, total)});
        };
        writer.either(infix(infix(level.count, ">", piece), "&&", infix(infix(first, "%", piece), "==", 0)),
                      carry, add);
      });
    });
  }

  CudaEmitter& emitter_;
  const Thresholds& thresholds_;
  const Sweep& sweep_;
  ir::Axes columnAxes_;
  ir::Axes indexAxes_;
  Size columns_;
  Size indices_;
  Size size_;  // Of the tensor.
};

}  // namespace

void shareScatter(CudaEmitter& emitter, const Sweep& sweep, const Emitter::Action& inOrder) {
  SharedScatter(emitter, sweep).emit(inOrder);
}

}  // namespace kiln::schedule
