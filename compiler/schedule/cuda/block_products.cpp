#include "compiler/schedule/cuda/block_products.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/ir/estimate.h"
#include "compiler/schedule/cuda/gpu_loop_writer.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// A costlier term hides its own loads, and is too long to repeat.
constexpr int kMostUnrolledCost = 12;
/// So many neighbours read a whole sector.
constexpr int kThreadsPerSector = 8;

/// What a sum of light terms reads anew for each row and each term, if that is in a GPU's memory.
const Sweep::Access* matrixOf(const Sweep& sweep) {
  if (sweep.ordered || sweep.reducedAxes.size() != 1 || sweep.extents.size() < 2 ||
      sweep.outputs.size() != 1 || sweep.outputs[0].combiner != ir::Combiner::Sum ||
      sweep.cost() > kMostUnrolledCost)
    return nullptr;
  for (const Sweep::Term& term : sweep.terms) {
    const Sweep::Access& access = term.access;
    if (term.kind != Sweep::Term::Kind::Load || access.isIndirect() || !access.view.buffer->isInGpuMemory())
      continue;
    const std::vector<Size>& strides = access.view.address.strides;
    if (strides[sweep.reducedAxes[0]] != 0 && std::ranges::count(strides, 0) < std::ssize(strides) - 1)
      return &access;
  }
  return nullptr;
}

int widthWithin(double wanted, int least) {
  return std::bit_floor(static_cast<unsigned>(std::clamp<double>(wanted, least, kn::kWarpThreads)));
}

class BlockProductWriter : public GpuLoopWriter {
 public:
  BlockProductWriter(const Sweep& sweep, const Threads& threads, Declarations& declarations)
      : GpuLoopWriter(threads, declarations),
        sweep_(sweep),
        rows_(countOf(keptExtents(sweep))),
        depth_(countOf(reducedExtents(sweep))) {}

  /// `width` neighbours share a row, and each takes `batch` of its terms at a time.
  Block write(int width, int64_t batch, bool isStraight) && {
    const int64_t rowsAtOnce = kn::kBlockThreads / width;
    const Size lane = width == 1 ? 0 : bind("lane", infix(threads().thread, "%", width));
    const Size own = width == 1 ? threads().thread : bind("row", infix(threads().thread, "/", width));
    const auto round = [&](const Size& index) { writeRow(index * rowsAtOnce + own, lane, width, batch); };
    const Size rounds = ir::ceilDiv(rows_, rowsAtOnce);
    isStraight ? unroll("round", rounds.constantTerm(), round) : repeat("round", 0, rounds, 1, round);
    return finish().body;
  }

 private:
  /// A thread past the end repeats the last row. So all reach the shuffles, and no load is under a condition.
  void writeRow(const Size& row, const Size& lane, int width, int64_t batch) {
    const int rank = sweep_.extents.size();
    const Position kept = placed(Position(rank), ir::otherAxes(sweep_.reducedAxes, rank),
                                 bind("row", ir::minimum(row, rows_ - 1)), sweep_.extents);
    const Sweep::Output& output = sweep_.outputs[0];
    const Variable* total = defineSum("total", totalDType(sweep_, output, {.width = width}));
    const auto addTerm = [&](const Variable* sum, const Size& index) {
      Position at = kept;
      at[sweep_.reducedAxes[0]] = index;
      body(sweep_, std::move(at)).emit({sum});
    };
    const Size batches = ir::floorDiv(depth_, batch * width);
    const AtIndex addBatch = [&](const Size& index) {
      const Variable* part = defineSum("part", sweep_.terms[output.term].dtype);
      unroll("j", batch, [&](const Size& j) { addTerm(part, (index * batch + j) * width + lane); });
      add(Assign{total, infix(total, "+", cast(part, total->dtype))});
    };
    batches == 1 ? addBatch(0) : repeat("batch", 0, batches, 1, addBatch);
    if (const Size done = batches * batch * width; done != depth_)
      repeat("j", done + lane, depth_, width, [&](const Size& j) { addTerm(total, j); });

    if (width > 1)
      add(Assign{total, call(fmt::format("{}<{}>", reductionName(ir::Combiner::Sum), width), {total})});
    const View& result = output.access.view;
    when(infix(infix(row, "<", rows_), "&&", infix(lane, "==", 0)), [&] {
      add(Assign{Element{result.buffer, result.address.at(kept)}, cast(total, result.buffer->dtype)});
    });
  }

  const Variable* defineSum(const char* name, ir::DType dtype) {
    return define(name, dtype, ir::identityOf(ir::Combiner::Sum, dtype), true);
  }

  const Sweep& sweep_;
  const Size rows_;
  const Size depth_;
};

}  // namespace

std::optional<Block> emitBlockProduct(const Sweep& sweep, const Threads& threads, int64_t& spareBytes,
                                      const Thresholds& thresholds, Declarations& declarations) {
  const Sweep::Access* matrix = matrixOf(sweep);
  const Size rows = countOf(keptExtents(sweep)), depth = countOf(reducedExtents(sweep));
  if (!matrix || ir::provablyAtMost(depth, thresholds.loadsInFlight - 1) || rows == 0) return std::nullopt;
  BlockProductWriter writer(sweep, threads, declarations);
  const int64_t bytes = ir::bytesOf(matrix->view.buffer->dtype);
  int width = widthWithin(std::min(kn::kBlockThreads / ir::typical(rows), ir::typical(depth)), 1);
  if (rows.isConstant() && depth.isConstant() && matrix->view.address.offset.isConstant()) {
    const int64_t terms = depth.constantTerm() / width;
    const int64_t share = kn::ceilDiv(rows.constantTerm() * width, kn::kBlockThreads) * terms * bytes;
    if (share <= spareBytes) {
      spareBytes -= share;
      return std::move(writer).write(width, terms, true);
    }
  }
  // Each thread has as many bytes under way as those loads of an f64 are.
  int64_t batch = thresholds.loadsInFlight * (bytes < ir::bytesOf(ir::DType::F64) ? 2 : 1);
  if (matrix->view.address.strides[sweep.reducedAxes[0]] == 1)
    width = std::max(width, widthWithin(ir::typical(depth) / batch, kThreadsPerSector));
  // Whatever an open depth leaves over is taken term by term.
  batch = depth.isConstant() ? std::clamp<int64_t>(depth.constantTerm() / width, 1, batch)
                             : thresholds.loadsInFlight;
  return std::move(writer).write(width, batch, false);
}

}  // namespace kiln::schedule
