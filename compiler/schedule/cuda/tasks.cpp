// How `CudaEmitter` shares the tasks of a parallel tile between blocks or threads.

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/cuda/cuda_emitter.h"
#include "compiler/schedule/cuda/residency.h"
#include "compiler/support/setting.h"

namespace kiln::schedule {

using ir::Size;

void CudaEmitter::emitTasks(const ir::Node& tile, const Tasks& tasks) {
  const std::optional<int64_t> fewest = fewestTasksForThreads(tile, thresholds());
  // A thread that failed a check would not reach the barrier.
  if (level_ == Level::Block && fewest && !ir::mayFail(tile)) {
    const Size threads = analysis::piecesPerWorker(tile.get<ir::TileForm>());
    shareBetweenThreads(tasks, addThreadArena(tasks, threads), threads_.thread, kn::kBlockThreads);
    return emit(barrier());
  }
  const auto resident = [&](int threads) {
    const Action inBlocks = [&] { launchBlockTasks(tasks, threads); };
    const Action inThreads = [&] { launchThreadTasks(tile, tasks); };
    if (!fewest || ir::provablyAtMost(tile.get<ir::TileForm>().extent, *fewest - 1)) return inBlocks();
    if (ir::provablyAtMost(*fewest, tile.get<ir::TileForm>().extent)) return inThreads();
    emitEither(infix(tasks.count, ">=", *fewest), inThreads, inBlocks);
  };
  chooseResidency(tile, resident, [&] { repeat(tasks.count, false, tasks.emit); });
}

void CudaEmitter::launchBlockTasks(const Tasks& tasks, int threads) {
  const WorkerArena arena = addArena(tasks);
  Threads blocks = newThreads(true);
  if (threads == 1) blocks.thread = 0;
  launchKernel("tiles", {device(), ir::minimum(context().workers, tasks.count), threads}, blocks, [&] {
    emit(Evaluate{call("enterArena", {Frame{}, Pointer{arena.holder, 0, true}, Ordinal{arena.number}})});
    emit(loopOverTasks(tasks, arena, blocks.block, blocks.blocks));
  });
}

void CudaEmitter::launchThreadTasks(const ir::Node& tile, const Tasks& tasks) {
  const ThreadArena arena =
      addThreadArena(tasks, context().workers * analysis::piecesPerWorker(tile.get<ir::TileForm>()));
  const Threads grid = newThreads(true);
  const Size blocks = ir::ceilDiv(ir::minimum(arena.copies, tasks.count), kn::kLoneThreads);
  launchKernel("rows", {device(), blocks, kn::kLoneThreads}, grid, [&] {
    shareBetweenThreads(tasks, arena, grid.block * kn::kLoneThreads + grid.thread,
                        grid.blocks * kn::kLoneThreads);
  });
}

CudaEmitter::ThreadArena CudaEmitter::addThreadArena(const Tasks& tasks, const Size& threads) {
  const Setting<Size> workers(context().workers, upperBound(threads));
  const WorkerArena arena = addArena(tasks);
  Arena& planned = entry().layout.workspace.arenas[arena.number];
  planned.isInterleaved = true;
  return {arena, planned.copies};
}

/// Neighbouring threads take neighbouring tasks, so that they read a batch of columns in whole lines.
void CudaEmitter::shareBetweenThreads(const Tasks& tasks, const ThreadArena& arena, const Size& thread,
                                      const Size& threads) {
  const Interleaving own{bind("worker", thread), bind("copies", arena.copies)};
  const Setting<Level> level(level_, Level::Thread);
  const Setting<std::optional<Interleaving>> interleaving(interleaving_, own);
  emit(Evaluate{call("enterInterleaved", {Frame{}, Pointer{arena.holder, 0, true}, own.copies})});
  emit(If{infix(own.thread, "<", own.copies),
          {loopOverTasks(tasks, arena, own.thread, ir::minimum(threads, own.copies))}});
  emit(Evaluate{
      call("leaveInterleaved", {Frame{}, Pointer{arena.holder, 0, true}, Ordinal{arena.holder->index}})});
}

For CudaEmitter::loopOverTasks(const Tasks& tasks, const WorkerArena& arena, const Size& first,
                               const Size& step) {
  For loop{entry().declarations.newSymbol("tile"), first, tasks.count, step};
  loop.body = nested([&] {
    context().arena = arena.number;
    context().repeats *= tasks.count;
    tasks.emit(Size::symbol(loop.symbol));
  });
  return loop;
}

/// What spills from registers is interleaved by the GPU itself.
View CudaEmitter::allocateForThread(const ir::Type& type, const std::string& name) {
  if (keepsInRegisters(type.shape)) return allocateLocal(Buffer::Place::Local, type, name);
  View view = View::dense(allocateInWorkspace(type, name), type.shape);
  view.address.offset = interleaving_->thread;
  for (Size& stride : view.address.strides) stride *= interleaving_->copies;
  return view;
}

}  // namespace kiln::schedule
