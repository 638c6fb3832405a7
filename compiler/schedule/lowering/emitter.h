#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "compiler/ir/module.h"
#include "compiler/schedule/fusion/fusion.h"
#include "compiler/schedule/fusion/sweep_axes.h"
#include "compiler/schedule/loop_ir/program.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/lowering/interruption.h"
#include "compiler/schedule/lowering/undo_log.h"

namespace kiln::schedule {

class Storage;

/// Writes the statements of one entry, and knows where each value has been put. Each target has a subclass,
/// which says where tensors lie and who computes them.
class Emitter {
 public:
  using Action = std::function<void()>;

  /// What encloses the statements being written.
  struct Context {
    Block* block;
    ir::Origin origin;
    std::optional<int> arena;  // Inside a parallel tile.
    ir::Size workers = ir::Size::symbol(ir::kWorkersSymbol);
    bool inLoop = false;
    ir::Size isTaken = 1;  // 0 in the calls whose dims do not take the enclosing branches.
    ir::Size repeats = 1;  // Since the start of the enclosing kernel.
    std::string thinDim;   // One that is known to be small here, if any.
    std::map<const ir::Value*, ir::Size> fetched;  // The counts that a GPU's host has waited for already.
  };

  /// The runs of a parallel tile's body.
  struct Tasks {
    ir::Size count;
    ir::Size most;  // A bound on `count` that is known before the call runs.
    std::function<void(const ir::Size& task)> emit;
  };

  Emitter(Entry& entry, const LowerOptions& options);
  Emitter(const Emitter&) = delete;
  virtual ~Emitter() = default;

  // ---- What a target decides ----

  virtual void receiveArgument(int index, const std::string& name, const ir::Value* value);
  /// The device on which a value's storage must lie.
  virtual int deviceOf(const ir::Value* /*value*/) const { return 0; }
  /// Whether new storage of this shape costs nothing, so that it is better than any place in memory.
  virtual bool keepsInRegisters(const ir::Shape& shape) const = 0;
  /// Whether the host of a GPU works the value out for itself, where the statements are being written.
  virtual bool keepsOnHost(const ir::Value* /*value*/) const { return false; }
  /// Whether a loop here should move a carry of this shape by pointer rather than copy it.
  virtual bool swapsCarries(const ir::Shape& /*shape*/) const { return false; }
  virtual Joining joining() { return Joining::Alike; }
  /// Whether a kernel should have new storage for a carry, and copy it to its `final` place after the loop.
  virtual bool keepsCarryLocally(const ir::Type& type, const Buffer& final) const;
  virtual bool takesEpilogues() const { return false; }
  /// Whether the machine may turn out to lack what the node needs, so that it must precede the commit.
  virtual bool mayBeRefused(const ir::Node& /*node*/) const { return false; }
  /// A scalar for control flow to use.
  virtual Expr read(const View& scalar) { return scalar.element(); }
  /// Whether that takes a wait for a device.
  virtual bool mustFetch(const View& /*scalar*/) const { return false; }

  virtual void emitSweep(Sweep sweep, const std::string& name) = 0;
  /// For an operation whose lowering is `Routine`.
  virtual void lowerRoutine(Storage& storage, const ir::Node& node) = 0;
  /// The same, and then a sweep over its result, which has its place already.
  virtual void lowerWithEpilogue(Storage& storage, const ir::Node& node, Sweep sweep,
                                 const std::string& name);
  /// `steps` emits the whole loop, and is told whether it may have carries of its own.
  virtual void emitLoop(const ir::Node& loop, const std::string& name,
                        const std::function<void(bool)>& steps) = 0;
  virtual void emitTasks(const ir::Node& tile, const Tasks& tasks) = 0;
  /// `body` emits a tile, a step or an arm. A target may ask for several versions, for the call to choose.
  virtual void emitBody(const ir::Node& /*owner*/, const ir::Region& /*region*/, const Action& body) {
    body();
  }
  /// `pieces` emits the loop of a tile that is not parallel, whose end has been read as `end`.
  virtual void emitPieces(const ir::Node& /*tile*/, const ir::Size& /*end*/, const Action& pieces) {
    pieces();
  }
  virtual void emitCheck(const ir::Node& /*node*/, const Action& check) { check(); }
  /// Emits the work that it has held back.
  virtual void flush() {}
  /// May rearrange the finished entry, whose first statements are `undoable`.
  virtual Commit finish(size_t undoable) { return {undoable}; }

  // ---- Statements ----

  Entry& entry() { return entry_; }
  const LowerOptions& options() const { return options_; }
  const Thresholds& thresholds() const { return options_.target.thresholds; }
  Context& context() { return context_; }

  void emit(Statement statement);
  /// Emits statements, and notes the work that they do.
  void emitWork(Block statements, const Work& work);
  /// Gives a value a new symbol. It needs a limit if a buffer's size may depend on it.
  ir::Size bind(const std::string& hint, Expr value, const std::optional<ir::Size>& limit = {});
  /// What `action` emits. Its changes to the context end with it.
  Block nested(const Action& action);
  /// Emits a loop over [0, count).
  void repeat(const ir::Size& count, bool reverse, const std::function<void(const ir::Size& index)>& body);
  /// Emits what `action` emits as a kernel.
  void launch(std::string name, decltype(Launch::sharing) sharing, const Action& action,
              bool runsRegion = false);
  /// Emits code that fails the call and leaves it, if `condition` holds.
  void failIf(Expr condition, const ir::Message& message, std::vector<Expr> details);
  /// Counts work towards the enclosing kernel's line in a profile.
  void noteWork(const Work& work);
  const Work& work() const { return work_; }

  // ---- Sizes ----

  /// Says that a symbol varies within a call, up to a limit.
  void limitSymbol(const std::string& symbol, const ir::Size& limit) { limits_[symbol] = limit; }
  ir::Size upperBound(const ir::Size& size) const;

  // ---- Storage ----

  /// Where the operation at hand runs, and so where new storage lies.
  int device() const { return std::min(context_.origin.device, entry_.layout.workspace.deviceCount() - 1); }
  template <class Function>
  View onDevice(int device, const Function& function) {
    const int outer = std::exchange(context_.origin.device, device);
    View view = function();
    context_.origin.device = outer;
    return view;
  }

  /// Brings an argument, a result or a stored tensor into scope.
  View declare(Buffer::Place place, int index, const std::string& name, const ir::Value* value);
  /// New storage, dense unless it is meant for registers.
  View allocate(const ir::Type& type, const std::string& name) { return allocateStorage(type, name, false); }
  View allocateDense(const ir::Type& type, const std::string& name) {
    return allocateStorage(type, name, true);
  }
  /// The same, but a last axis that is the thin dim goes first in memory.
  View allocateForSweeps(const ir::Type& type, const std::string& name);
  /// For a value that it `keepsOnHost`.
  View allocateOnHost(const ir::Type& type, const std::string& name);
  bool isOnHost(const Buffer* buffer) const { return hostBuffers_.contains(buffer); }
  const Buffer* allocateInWorkspace(const ir::Type& type, const std::string& name);
  /// A workspace buffer like `old`, which is `old` itself in the calls for which `isSame` is 1.
  const Buffer* continueBuffer(const Buffer& old, const ir::Size& isSame);
  Expr scratch(const ir::Size& bytes);
  UndoLogs& undoLogs() { return undoLogs_; }

  // ---- Values ----

  const SweepBuilder::Sources& sources() const { return sources_; }
  void setStorage(const ir::Value* value, View view) { storage_[value] = std::move(view); }
  void setPosition(const ir::Value* index, ir::Size position) { positions_[index] = std::move(position); }
  std::optional<View> storageOf(const ir::Value* value) const;

  /// Where a value can be read without copying, if anywhere.
  std::optional<View> viewOf(const ir::Value* value);
  /// These copy the value if they must.
  View inMemory(ir::Value* value);
  View inDenseMemory(ir::Value* value);
  Expr scalarOf(ir::Value* value);
  /// An i64 scalar as a size, and at least 0.
  ir::Size sizeOf(ir::Value* value);

  /// Does nothing if the value is there already.
  void copy(ir::Value* value, const View& to);
  void copy(const View& from, const ir::Shape& shape, const View& to);
  void fillWithZeros(const View& view, const ir::Shape& shape);
  void fill(const View& view, const ir::Shape& shape, const ir::Size& number);
  void assign(const View& scalar, const ir::Size& size) { fill(scalar, {}, size); }

 protected:
  struct WorkerArena {
    int number;
    const Buffer* holder;
  };

  virtual View allocateStorage(const ir::Type& type, const std::string& name, bool dense) = 0;

  /// Of constant shape. A `rowPitch` pads the rows.
  View allocateLocal(Buffer::Place place, const ir::Type& type, const std::string& name,
                     int64_t rowPitch = 0);
  /// Gives each worker of the tasks its own buffers, for as long as the arena's holder is in use.
  WorkerArena addArena(const Tasks& tasks);
  /// In place, as plain loops.
  void emitSerially(Sweep sweep);
  /// Emits the same values in two ways, for the call to choose between.
  void emitEither(Expr condition, const Action& then, const Action& otherwise);
  void leaveIfFailed() { emit(If{call("failed", {Frame{}}), {Jump::Return}}); }
  Estimate estimator() const;
  /// Those of all the buffers whose place is `Host`.
  const ir::Size& hostElements() const { return hostElements_; }
  /// Moves a value to another place for the time of `action`.
  void withStorage(const ir::Value* value, View view, const Action& action);

 private:
  Sweep copying(ir::Value* value, const View& to);
  double estimate(const ir::Size& size) const;
  std::optional<ir::Size> positionOf(const ir::Value* value) const;

  Entry& entry_;
  const LowerOptions& options_;
  Context context_;
  SweepBuilder::Sources sources_;
  std::unordered_map<const ir::Value*, View> storage_;
  std::unordered_map<const ir::Value*, ir::Size> positions_;
  std::map<std::string, ir::Size> limits_;
  std::unordered_set<const Buffer*> hostBuffers_;
  ir::Size hostElements_;
  Work work_;
  UndoLogs undoLogs_{*this};
};

}  // namespace kiln::schedule
