#include "compiler/schedule/cpu/cpu_emitter.h"

#include <utility>

#include "compiler/schedule/cpu/cpu_axes.h"
#include "compiler/schedule/cpu/cpu_routines.h"
#include "compiler/schedule/cpu/thin_rows.h"
#include "compiler/schedule/cpu/transposed_blocks.h"
#include "compiler/schedule/lowering/size_classes.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// In instructions. A sweep that is no longer than a call is always written in place.
constexpr int kCallSize = 2;

}  // namespace

bool CpuEmitter::keepsInRegisters(const ir::Shape& shape) const { return fitsRegisters(shape, thresholds()); }

View CpuEmitter::allocateStorage(const ir::Type& type, const std::string& name, bool dense) {
  if (ir::elementCount(type.shape) == 1) return allocateLocal(Buffer::Place::Scalar, type, name);
  const int elementBytes = ir::bytesOf(type.dtype);
  if (stackBytes_ >= thresholds().maxStackBytes ||
      !hasAtMost(type.shape, thresholds().maxLocalBytes / elementBytes))
    return View::dense(allocateInWorkspace(type, name), type.shape);
  const bool padsRows = !dense && fitsRegisters(type.shape, thresholds()) && !hasAtMost(type.shape, 1);
  const int64_t row = rowLengthOf(type.shape);
  View view =
      allocateLocal(Buffer::Place::Local, type, name, padsRows ? kn::roundUp(row, lanesForRow(row)) : 0);
  stackBytes_ += view.buffer->capacity * elementBytes;
  return view;
}

void CpuEmitter::launchWithOwnCode(const std::string& name, decltype(Launch::sharing) sharing,
                                   const Action& action) {
  const int outerCode = std::exchange(inlineCode_, 0);
  launch(name, std::move(sharing), action, /*runsRegion=*/true);
  inlineCode_ = outerCode;
}

void CpuEmitter::emitSweep(Sweep sweep, const std::string& name) {
  const CpuAxes axes = chooseCpuAxes(sweep, options().target.vectorBytes, thresholds(), estimator());
  for (const int term : axes.staged) {
    View& view = sweep.terms[term].access.view;
    view = staged(view, sweep.extents, *axes.vector);
  }
  LoopNest loops = axes.acrossBlocks ? emitInTransposedBlocks(sweep, axes, thresholds(), entry().declarations)
                                     : emitLoopNest(sweep, axes, thresholds(), entry().declarations);
  const auto append = [&] { emitWork(std::move(loops.body), sweep.work()); };
  if (loops.range) {
    // The code that shares the work is then part of the kernel, which is emitted once however often it runs.
    return launch(name, {}, [&] { emit(Launch{name, context().origin, *loops.range, {}, nested(append)}); });
  }
  const bool isSmall =
      axes.unrolled || (context().inLoop && hasAtMost(sweep.extents, thresholds().maxInlinePositions));
  const bool hasRoom =
      inlineCode_ < (context().inLoop ? thresholds().maxInlineCodeInLoop : thresholds().maxInlineCode);
  if (!isSmall || (!hasRoom && axes.codeSize > kCallSize)) return launch(name, {}, append);
  inlineCode_ += axes.codeSize;
  append();
}

/// A copy of what a view touches, dense along one axis.
View CpuEmitter::staged(const View& view, const ir::Shape& extents, int innermost) {
  ir::Axes axes = ir::otherAxes({innermost}, extents.size());
  std::erase_if(axes, [&](int axis) { return view.address.strides[axis] == 0; });
  axes.push_back(innermost);
  const ir::Shape shape = ir::sizesAt(extents, axes);
  const View dense = allocateDense({view.buffer->dtype, shape}, "transposed");
  copy({view.buffer, {view.address.offset, ir::sizesAt(view.address.strides, axes)}}, shape, dense);

  View spread{dense.buffer, {0, std::vector<Size>(extents.size())}};
  for (size_t i = 0; i < axes.size(); ++i) spread.address.strides[axes[i]] = dense.address.strides[i];
  return spread;
}

RoutineCall CpuEmitter::callOf(Storage& storage, const ir::Node& node) {
  const ir::DType dtype = (node.operands.empty() ? node.result() : node.operand(0))->dtype();
  const CpuRoutine& routine = cpuRoutineFor(node);
  if (routine.family) entry().routines.insert({routine.family, dtype});
  RoutineCall made = routine.makeCall(*this, storage, node);
  made.arguments.insert(made.arguments.begin(), team());
  if (routine.scratchBytes)
    made.arguments.push_back(scratch(routine.scratchBytes(node, context().workers, thresholds().routines)));
  return made;
}

void CpuEmitter::lowerRoutine(Storage& storage, const ir::Node& node) {
  if (node.op == ir::Op::Matmul) return lowerProduct(storage, node);
  if (node.op == ir::Op::Pack) return lowerPack(node);
  RoutineCall made = callOf(storage, node);
  launch(kernelNameOf(node), {}, [&] {
    emitWork({Evaluate{call(made.function, std::move(made.arguments))}}, routineWork(node, made.flops));
  });
}

void CpuEmitter::emitLoop(const ir::Node& /*loop*/, const std::string& name,
                          const std::function<void(bool)>& steps) {
  context().inLoop ? steps(false) : launchWithOwnCode(name, {}, [&] { steps(true); });
}

void CpuEmitter::emitBody(const ir::Node& owner, const ir::Region& region, const Action& body) {
  const std::optional<std::string> dim = options().optimize ? thinDimOf(owner, region) : std::nullopt;
  if (!dim) return body();
  const auto alongRows = [&] {
    context().thinDim = *dim;
    body();
  };
  emitEither(infix(Size::symbol(*dim), "<=", thresholds().longestThinRow), alongRows, body);
}

void CpuEmitter::emitTasks(const ir::Node& /*tile*/, const Tasks& tasks) {
  const WorkerArena arena = addArena(tasks);
  // A lone tile has the whole team.
  const Size workersPerTile = ir::maximum(context().workers * ir::minimum(2 - tasks.most, 1), 1);
  const SharedTasks sharing{entry().declarations.newSymbol("tile"), tasks.count, workersPerTile, arena.number,
                            arena.holder};
  launchWithOwnCode("tiles", sharing, [&] {
    context().arena = arena.number;
    context().workers = workersPerTile;
    context().repeats = tasks.count;
    tasks.emit(Size::symbol(sharing.task));
  });
}

}  // namespace kiln::schedule
