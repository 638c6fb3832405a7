#include "compiler/schedule/cuda/shared_scatter.h"

#include <algorithm>

#include "codegen_templates/cuda/rounds.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/cuda/grid_routines.h"
#include "compiler/schedule/cuda/scatter_parts.h"
#include "compiler/support/setting.h"

namespace kiln::schedule {
namespace {

using ir::DType;
using ir::Size;

/// The launches of a short sort take as long as so many rounds of a block that writes in order.
constexpr int64_t kRoundsPerSort = 8;
/// With so many rows that cannot collide, a thread for each fills the GPU.
constexpr int64_t kAmpleScatterRows = 1 << 16;

bool isFixedForCall(const Size& size) {
  std::set<std::string> symbols;
  ir::collectSymbols(size, symbols);
  return std::ranges::all_of(symbols, ir::isDim);
}

/// Whether a value is the same at every step of a loop that has these inputs.
bool isSameAtEveryStep(const ir::Value* value, const ir::Values& inputs) {
  if (std::ranges::count(inputs, value) > 0) return true;
  const ir::Node* node = value->producer;
  if (!node || !std::ranges::all_of(value->shape(), isFixedForCall)) return false;
  if (node->op == ir::Op::Iota || node->op == ir::Op::Constant) return true;
  const bool rearranges =
      node->op == ir::Op::Broadcast || node->op == ir::Op::Transpose || node->op == ir::Op::Reshape;
  return rearranges && isSameAtEveryStep(node->operand(0), inputs);
}

class SortedScatter : ScatterParts {
 public:
  SortedScatter(CudaEmitter& emitter, const Sweep& sweep)
      : ScatterParts(sweep),
        emitter_(emitter),
        thresholds_(emitter.thresholds()),
        sweep_(sweep),
        columnAxes_(columnAxes()),
        indexAxes_(ir::otherAxes(columnAxes_, sweep.extents.size())),
        columns_(countOf(ir::sizesAt(sweep.extents, columnAxes_))),
        indices_(countOf(ir::sizesAt(sweep.extents, indexAxes_))) {}

  Size margin() const {
    const Size rows = countOf(keptExtents(sweep_)), length = countOf(reducedExtents(sweep_));
    const int64_t most = thresholds_.mostScannedScatter;
    const Size isLong = ir::minimum(length, chunkLength()) - most - 1;
    const Size isSlow = length * ir::ceilDiv(rows, thresholds_.fewestBlocks) - kRoundsPerSort * most - 1;
    return ir::minimum(ir::minimum(isLong, isSlow), kAmpleScatterRows - 1 - rows);
  }

  /// A loop whose indices stay the same, as in one over a graph, sorts them once if they are one chunk.
  void emit() {
    const Size longest = ir::minimum(indices_, ir::maximum(chunkLength(), 1));
    const Buffer* words = nullptr;
    std::optional<Element> isSorted;
    emitter_.flush();
    {
      Block* const start = startOfSameWords();
      const Setting<Block*> place(emitter_.context().block, start ? start : emitter_.context().block);
      words = emitter_.allocateInWorkspace({DType::I64, {longest}}, "sorted_indices");
      if (start) {
        isSorted = emitter_.allocateOnHost({DType::Bool, {}}, "is_sorted").element();
        emitter_.emit(Assign{*isSorted, flag(false)});
      }
    }
    const Size length = emitter_.bind("chunk", ir::maximum(longest, 1), longest);
    const Size chunks = emitter_.bind("chunks", call("ceilDiv", {indices_, length}));
    emitter_.repeat(chunks, false, [&](const Size& number) {
      const Size start = emitter_.bind("start", number * length);
      const Chunk chunk{start, emitter_.bind("count", ir::minimum(indices_ - start, length), longest), words};
      if (isSorted) {
        emitter_.emit(If{infix(*isSorted, "==", 0), emitter_.nested([&] { sortIndices(chunk); })});
        emitter_.emit(Assign{*isSorted, infix(chunks, "==", 1)});
      } else {
        sortIndices(chunk);
      }
      adds() ? sumRuns(chunk) : writeLastOfRuns(chunk);
    });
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

  /// Each index needs two words, and each piece a row of carries.
  Size chunkLength() const {
    const Size rowBytes = adds() ? emitter_.upperBound(columns_) * ir::bytesOf(dtype()) : 0;
    const Size bytes = 2 * sizeof(int64_t) + ir::floorDiv(rowBytes, thresholds_.longestSummedRun);
    return ir::minimum(ir::floorDiv(Size::symbol(ir::kQuotaSymbol), bytes),
                       int64_t{1} << kn::kScatterPlaceBits);
  }

  /// The words hold offsets from here, which must not be negative.
  Size origin() const {
    const Affine address = tensorIn(emitter_).address;
    const auto runsForwards = [](const Size& stride) { return ir::provablyAtMost(0, stride); };
    return std::ranges::all_of(address.strides, runsForwards) ? address.offset : 0;
  }

  /// The place before the outermost loop in whose steps the words are all the same; or null.
  Block* startOfSameWords() const {
    const Affine& address = view().address;
    if (!isFixedForCall(address.offset - origin()) || !std::ranges::all_of(address.strides, isFixedForCall) ||
        !std::ranges::all_of(tensorIn(emitter_).address.strides, isFixedForCall) ||
        !std::ranges::all_of(node().result()->shape(), isFixedForCall) ||
        !std::ranges::all_of(sweep_.extents, isFixedForCall)) {
      return nullptr;
    }
    Block* start = nullptr;
    for (const auto* loop = emitter_.enclosingLoop(); loop; loop = loop->outer) {
      const ir::Values inputs = ir::inputsOf(loop->node);
      const auto isSame = [&](const ir::Value* index) { return isSameAtEveryStep(index, inputs); };
      if (!std::all_of(node().operands.begin() + 2, node().operands.end(), isSame)) break;
      start = loop->before;
    }
    return start;
  }

  void sortIndices(const Chunk& chunk) {
    const Work work = moving(2 * sizeof(int64_t) * chunk.count);
    emitter_.launchLoops("scatter_indices", work, [&](GpuLoopWriter& writer) {
      writer.forEachIndex(chunk.count, [&](const Size& i) {
        const Expr target = targetAt(writer, along(writer, indexAxes_, chunk.start + i), origin());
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
          const Element element{view().buffer, origin() + target + address.at(inRow) - address.offset};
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
};

}  // namespace

void shareScatter(CudaEmitter& emitter, const Sweep& sweep, const Emitter::Action& inOrder) {
  if (ir::provablyAtMost(countOf(reducedExtents(sweep)), emitter.thresholds().mostScannedScatter))
    return inOrder();
  SortedScatter sorted(emitter, sweep);
  const auto otherwise = [&] { emitter.chooseBySize(sorted.margin(), [&] { sorted.emit(); }, inOrder); };
  emitter.chooseBySize(marginForCopies(emitter, sweep), [&] { scatterByCopies(emitter, sweep); }, otherwise);
}

}  // namespace kiln::schedule
