#include "compiler/schedule/cuda/scatter_parts.h"

#include "codegen_templates/cuda/kernel_frame.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// A thread makes so many writes, each of which waits for the last, while a block makes one for each thread.
constexpr int64_t kWritesPerRound = 8;
/// About so many blocks run at once.
constexpr int64_t kRunningBlocks = 256;

ScatterParts::Position startOfRow(GpuLoopWriter& writer, const Sweep& sweep, const Size& row) {
  const int rank = sweep.extents.size();
  return writer.placed(ScatterParts::Position(rank), ir::otherAxes(sweep.reducedAxes, rank), row,
                       sweep.extents);
}

void scatterByThreads(GpuLoopWriter& writer, const Sweep& sweep) {
  writer.forEachIndex(countOf(keptExtents(sweep)), [&](const Size& row) {
    const auto start = startOfRow(writer, sweep, row);
    writer.repeat("j", 0, countOf(reducedExtents(sweep)), 1, [&](const Size& j) {
      writer.body(sweep, writer.placed(start, sweep.reducedAxes, j, sweep.extents)).emit({});
    });
  });
}

/// In each round, the threads take a write each and then compare their targets.
void scatterByBlocks(GpuLoopWriter& writer, const Sweep& sweep) {
  const ScatterParts parts(sweep);
  const Threads& threads = writer.threads();
  const Size length = countOf(reducedExtents(sweep));
  writer.repeat("row", threads.block, countOf(keptExtents(sweep)), threads.blocks, [&](const Size& row) {
    const auto start = startOfRow(writer, sweep, row);
    writer.repeat("first", 0, length, kn::kBlockThreads, [&](const Size& first) {
      const Size count = writer.bind("count", ir::minimum(length - first, kn::kBlockThreads));
      const auto at = writer.placed(start, sweep.reducedAxes, first + threads.thread, sweep.extents);
      const Variable* target = writer.define("target", ir::DType::I64, -1, true);
      const Variable* term = parts.adds() ? parts.defineTotal(writer) : nullptr;
      writer.when(infix(threads.thread, "<", count), [&] {
        writer.add(Assign{target, parts.targetAt(writer, at)});
        if (term) parts.addTermAt(writer, at, term);
      });
      if (!term)
        return writer.when(call("isLastWrite", {target, count}), [&] { writer.body(sweep, at).emit({}); });
      const char* function = parts.combiner() == ir::Combiner::Sum ? "addInOrder" : "joinInOrder";
      writer.add(Evaluate{call(function, {Pointer{parts.view().buffer, 0, true}, target, term, count})});
    });
  });
}

}  // namespace

ir::Axes ScatterParts::columnAxes() const {
  ir::Axes axes = ir::otherAxes(sweep_.reducedAxes, sweep_.extents.size());
  std::erase_if(axes, [&](int axis) {
    return sweep_.outputs[0].access.indirectionVaries(sweep_.termsVaryingAlong(axis));
  });
  return axes;
}

Expr ScatterParts::targetAt(GpuLoopWriter& writer, const Position& at, const Size& base) const {
  const Sweep::Access& access = sweep_.outputs[0].access;
  Expr offset = access.view.address.at(at) - base;
  if (!access.valid) return offset;
  Sweep indexing = sweep_;
  indexing.outputs[0].term = *access.valid;
  SweepBody body = writer.body(indexing, at);
  if (access.extraOffset) offset = call("add<i64>", {offset, body.computeUpTo(*access.extraOffset)});
  return call("select<u8, i64>", {body.computeUpTo(*access.valid), offset, -1});
}

const Variable* ScatterParts::defineTotal(GpuLoopWriter& writer) const {
  const ir::Literal zero = ir::isFloat(dtype()) ? ir::Literal::ofFloat(dtype(), -0.0) : ir::Literal(dtype());
  return writer.define("total", dtype(), zero, true);
}

/// The sweep's output is the sum of what it loads from the target and of the term.
void ScatterParts::addTermAt(GpuLoopWriter& writer, const Position& at, const Variable* total) const {
  Sweep summing = sweep_;
  summing.outputs = {{{}, sweep_.terms[sweep_.outputs[0].term].operands[1], combiner(), &node()}};
  writer.body(summing, at).emit({total});
}

void writeScatterInOrder(GpuLoopWriter& writer, const Sweep& sweep, bool mayShareRows) {
  if (!mayShareRows) return scatterByThreads(writer, sweep);
  const Size rows = countOf(keptExtents(sweep)), length = countOf(reducedExtents(sweep));
  const Size turns = ir::ceilDiv(rows, writer.threads().blocks == 1 ? 1 : kRunningBlocks);
  const Size gain = length - kWritesPerRound * turns * ir::ceilDiv(length, kn::kBlockThreads);
  const auto byBlocks = [&] { scatterByBlocks(writer, sweep); };
  const auto byThreads = [&] { scatterByThreads(writer, sweep); };
  if (gain.isConstant()) {
    gain.constantTerm() >= 0 ? byBlocks() : byThreads();
  } else {
    writer.either(infix(gain, ">=", 0), byBlocks, byThreads);
  }
  writer.setBlocks(ir::maximum(rows * indicatorOf(gain), ir::ceilDiv(rows, kn::kBlockThreads)));
}

}  // namespace kiln::schedule
