#include <algorithm>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/schedule/cuda/scatter_parts.h"
#include "compiler/schedule/cuda/shared_scatter.h"

namespace kiln::schedule {
namespace {

using ir::DType;
using ir::Size;

constexpr int64_t kMostCopies = 512;
/// Private copies take the elements of a row one by one, while the sort handles a row once. So wider rows
/// than this are sorted, unless they make few positions in all.
constexpr int64_t kWidestCopiedRow = 4;
constexpr int64_t kFewCopiedPositions = 1 << 20;

}  // namespace

Size marginForCopies(CudaEmitter& emitter, const Sweep& sweep) {
  const ScatterParts parts(sweep);
  const ir::Shape& shape = parts.node().result()->shape();
  if (!parts.adds() || parts.dtype() == DType::Bool || !parts.tensorIn(emitter).isDense(shape)) return -1;
  const Size columns = countOf(ir::sizesAt(sweep.extents, parts.columnAxes()));
  const Size isNarrow = ir::maximum(kWidestCopiedRow - columns, kFewCopiedPositions - countOf(sweep.extents));
  const Size isSmall = emitter.thresholds().mostPrivateElements - ir::elementCount(shape);
  return ir::provablyAtMost(0, isNarrow) ? isSmall : ir::minimum(isSmall, isNarrow);
}

void scatterByCopies(CudaEmitter& emitter, const Sweep& sweep) {
  const Thresholds& thresholds = emitter.thresholds();
  const ScatterParts parts(sweep);
  const View tensor = parts.tensorIn(emitter);
  const Size size = ir::elementCount(parts.node().result()->shape());
  const DType totals = ir::isFloat(parts.dtype()) ? DType::F64 : parts.dtype();
  const Size positions = countOf(sweep.extents);
  const int64_t each = thresholds.positionsPerCopy;
  const int64_t capacity = std::max<int64_t>(size.asConstant().value_or(thresholds.mostPrivateElements), 1);
  const Size useful = indicatorOf(positions - 4 * each - 1) * ir::floorDiv(positions, each);
  const Size allowed = ir::floorDiv(Size::symbol(ir::kQuotaSymbol), capacity * ir::bytesOf(totals));
  const Size blocks = ir::maximum(ir::minimum(ir::minimum(useful, kMostCopies), allowed), 1);
  const Size areSeveral = indicatorOf(blocks - 2);
  const Buffer* partials =
      emitter.allocateInWorkspace({totals, {ir::minimum(size, capacity) * areSeveral, blocks}}, "partials");

  emitter.launchLoops("scatter", sweep.work(), [&](GpuLoopWriter& writer) {
    const Threads& threads = writer.threads();
    const Pointer copies{writer.allocate(Buffer::Place::Shared, totals, "copies",
                                         capacity * kn::kBlockThreads / kn::kWarpThreads),
                         0, true};
    writer.setBlocks(blocks);
    writer.add(Evaluate{call("clearCopies", {copies, size})});
    const Size step = threads.blocks * kn::kBlockThreads;
    writer.repeat("first", threads.block * kn::kBlockThreads, positions, step, [&](const Size& first) {
      const Variable* target = writer.define("target", DType::I64, -1, true);
      const Variable* term = parts.defineTotal(writer);
      writer.when(infix(first + threads.thread, "<", positions), [&] {
        const auto at = writer.unravel(first + threads.thread, sweep.extents);
        writer.add(Assign{target, parts.targetAt(writer, at, tensor.address.offset)});
        parts.addTermAt(writer, at, term);
      });
      writer.add(Evaluate{call("addToCopy", {copies, size, target, term})});
    });
    writer.add(Evaluate{call("mergeCopies", {call("wholeGrid", {}), copies, size, Pointer{partials, 0, true},
                                             tensor.pointer(true)})});
  });
  if (blocks == 1) return;
  emitter.launchFunction("scatter_totals",
                         areSeveral * ir::ceilDiv(size * kn::kWarpThreads, kn::kBlockThreads),
                         {0, size * blocks * ir::bytesOf(totals), {&parts.node()}}, "addPartials",
                         {Pointer{partials, 0}, size, blocks, tensor.pointer(true)});
}

}  // namespace kiln::schedule
