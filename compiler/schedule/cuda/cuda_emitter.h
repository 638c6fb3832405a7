#pragma once

#include "compiler/schedule/cuda/device_map.h"
#include "compiler/schedule/cuda/gpu_loop_writer.h"
#include "compiler/schedule/cuda/host_values.h"
#include "compiler/schedule/cuda/kernel_group.h"
#include "compiler/schedule/lowering/routines.h"

namespace kiln::schedule {

/// Writes an entry as host code that launches kernels. Every tensor is in a GPU's memory. The host keeps
/// the integers that it can work out alone, and fetches only the other scalars that decide its control flow.
/// The function must have been through `insertTransfers`.
class CudaEmitter final : public Emitter {
 public:
  CudaEmitter(Entry& entry, const LowerOptions& options, const ir::Module& module,
              const ir::Function& function);

  void receiveArgument(int index, const std::string& name, const ir::Value* value) override;
  int deviceOf(const ir::Value* value) const override;
  bool keepsInRegisters(const ir::Shape& shape) const override;
  bool keepsOnHost(const ir::Value* value) const override;
  bool swapsCarries(const ir::Shape& shape) const override;
  bool mustFetch(const View& scalar) const override;
  bool mayBeRefused(const ir::Node& node) const override;
  bool keepsCarryLocally(const ir::Type& type, const Buffer& final) const override;
  Expr read(const View& scalar) override;

  void emitSweep(Sweep sweep, const std::string& name) override;
  void lowerRoutine(Storage& storage, const ir::Node& node) override;
  void emitLoop(const ir::Node& loop, const std::string& name,
                const std::function<void(bool)>& steps) override;
  void emitTasks(const ir::Node& tile, const Tasks& tasks) override;
  void emitPieces(const ir::Node& tile, const ir::Size& end, const Action& pieces) override;
  void emitCheck(const ir::Node& node, const Action& check) override;
  void flush() override;
  Commit finish(size_t undoable) override;

  const ir::Function& function() const { return function_; }

  /// In a kernel of its own, of so many `blocks`, or else in the block at hand.
  void callDeviceFunction(const std::string& kernel, RoutineCall made, const ir::Node& node,
                          const ir::Size& blocks, Grid::Merging merging = Grid::Merging::Never);

  // ---- For work that takes several launches ----

  /// Emits `large` for the calls in which `margin` is not negative, and `small` for the others. The buffers
  /// of `large` take no room in those.
  void chooseBySize(const ir::Size& margin, const Action& large, const Action& small);
  void launchLoops(const std::string& name, const Work& work,
                   const std::function<void(GpuLoopWriter&)>& write);
  /// The function's first parameter is a `kn::Team`.
  void launchFunction(const std::string& name, const ir::Size& blocks, const Work& work,
                      const std::string& function, std::vector<Expr> arguments);

  /// A loop around the statements being written.
  struct EnclosingLoop {
    const ir::Node& node;
    Block* before;  // What is emitted there runs before the loop.
    const EnclosingLoop* outer;
  };
  const EnclosingLoop* enclosingLoop() const { return enclosingLoop_; }

 private:
  /// Who runs the statements being written.
  enum class Level : uint8_t {
    Host,
    Block,   // All the threads of one block, which share each sweep and then meet at a barrier.
    Thread,  // One thread, as a CPU would.
  };

  /// An arena of which so many threads have a copy each.
  struct ThreadArena : WorkerArena {
    ir::Size copies;
  };
  /// Which of them is the thread at hand.
  struct Interleaving {
    ir::Size thread;
    ir::Size copies;
  };

  View allocateStorage(const ir::Type& type, const std::string& name, bool dense) override;
  View allocateForThread(const ir::Type& type, const std::string& name);
  bool hasLocalRoomFor(const ir::Type& type) const;

  void launchBlockTasks(const Tasks& tasks, int threads);
  void launchThreadTasks(const ir::Node& tile, const Tasks& tasks);
  ThreadArena addThreadArena(const Tasks& tasks, const ir::Size& threads);
  void shareBetweenThreads(const Tasks& tasks, const ThreadArena& arena, const ir::Size& thread,
                           const ir::Size& threads);
  For loopOverTasks(const Tasks& tasks, const WorkerArena& arena, const ir::Size& first,
                    const ir::Size& step);

  Threads newThreads(bool hasGrid);
  /// Launches what `body` emits, at the level that the threads of `grid` make.
  void launchKernel(const std::string& name, Grid grid, const Threads& threads, const Action& body);
  /// Emits `resident` if the control node fits in a kernel and `onHost` if not, or both if only the call can
  /// tell.
  void chooseResidency(const ir::Node& control, const std::function<void(int threads)>& resident,
                       const Action& onHost);
  /// `kernels` launches those that hold all of a control node.
  void enterKernels(const ir::Node& control, const Action& kernels);
  void withTablesUploaded(ir::Values inputs, const Action& action);
  void emitInBlock(Block statements, const Work& work);
  void queue(const std::string& name, Sweep sweep, const GpuAxes& axes);
  void queueInParts(const std::string& name, Sweep sweep, const GpuAxes& axes);
  void queueCutRows(const KernelGroup& group);
  void launchGroup(const KernelGroup& group);

  void lowerProduct(Storage& storage, const ir::Node& node);
  void lowerTransfer(Storage& storage, const ir::Node& node);

  const ir::Function& function_;
  const DeviceMap devices_;
  const HostValues hostValues_;
  Level level_ = Level::Host;
  Threads threads_;         // At the level of a block.
  int64_t localBytes_ = 0;  // In the kernel being written: of shared memory, or of its one thread's own.
  const EnclosingLoop* enclosingLoop_ = nullptr;
  int64_t spareBytes_ = 0;  // Of the registers in which each thread of a block may hold weights.
  std::optional<Interleaving> interleaving_;  // Where each thread runs tasks of its own.
  /// The next launch, which is held back while more work might join it.
  std::optional<KernelGroup> queued_;
  ir::Origin queuedOrigin_;
};

}  // namespace kiln::schedule
