#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "compiler/ir/module.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/sweep.h"

namespace kiln::schedule {

/// Writes the statements of one entry, and knows where each value has been put.
class Emitter {
 public:
  using Action = std::function<void()>;

  /// What encloses the statements being written.
  struct Context {
    Block* block;
    ir::Origin origin;
    int arena = 0;
    ir::Size workers = ir::Size::symbol(ir::kWorkersSymbol);
    bool inLoop = false;
    ir::Size repeats = 1;  // Since the start of the enclosing kernel.
  };

  Emitter(Entry& entry, const LowerOptions& options);
  Emitter(const Emitter&) = delete;

  Entry& entry() { return entry_; }
  const LowerOptions& options() const { return options_; }
  Context& context() { return context_; }
  const SweepBuilder::Sources& sources() const { return sources_; }

  void emit(Statement statement);
  /// What `action` emits. Its changes to the context end with it.
  Block nested(const Action& action);
  /// Emits a loop over [0, count).
  void repeat(const ir::Size& count, bool reverse, const std::function<void(const ir::Size& index)>& body);
  /// Emits what `action` emits as a kernel.
  void launch(std::string name, decltype(Launch::sharing) sharing, const Action& action);
  void emitSweep(Sweep sweep, const std::string& name);
  /// Emits code that fails the call and leaves it, if `condition` holds.
  void failIf(Expr condition, const ir::Message& message, std::vector<Expr> details);
  /// Counts work towards the enclosing kernel's line in a profile.
  void noteWork(const Work& work);
  const Work& work() const { return work_; }

  /// Says that a symbol varies within a call, up to a limit.
  void limitSymbol(const std::string& symbol, const ir::Size& limit) { limits_[symbol] = limit; }
  ir::Size upperBound(const ir::Size& size) const;

  /// New storage, dense unless it is meant for registers.
  View allocate(const ir::Type& type, const std::string& name);
  View allocateDense(const ir::Type& type, const std::string& name);
  const Buffer* allocateInWorkspace(const ir::Type& type, const std::string& name);

  void setStorage(const ir::Value* value, View view) { storage_[value] = std::move(view); }
  void setPosition(const ir::Value* index, ir::Size position) { positions_[index] = std::move(position); }
  std::optional<View> storageOf(const ir::Value* value) const;
  /// A `Pack`'s result is kept apart, since it cannot be read as a tensor.
  std::unordered_map<const ir::Value*, const Buffer*>& packed() { return packed_; }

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

 private:
  View allocate(const ir::Type& type, const std::string& name, bool padRows);
  View staged(const View& view, const ir::Shape& extents, int innermost);
  double estimate(const ir::Size& size) const;
  std::optional<ir::Size> positionOf(const ir::Value* value) const;

  Entry& entry_;
  const LowerOptions& options_;
  Context context_;
  SweepBuilder::Sources sources_;
  std::unordered_map<const ir::Value*, View> storage_;
  std::unordered_map<const ir::Value*, ir::Size> positions_;
  std::unordered_map<const ir::Value*, const Buffer*> packed_;
  std::map<std::string, ir::Size> limits_;
  int64_t stackBytes_ = 0;
  int inlineCode_ = 0;  // In the function being written.
  Work work_;
};

}  // namespace kiln::schedule
