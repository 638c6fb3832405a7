#pragma once

#include "compiler/schedule/lowering/emitter.h"
#include "compiler/schedule/lowering/routines.h"

namespace kiln::schedule {

/// Writes an entry as vector loops, which threads share where that pays.
class CpuEmitter final : public Emitter {
 public:
  using Emitter::Emitter;

  bool keepsInRegisters(const ir::Shape& shape) const override;
  /// In a parallel tile, the threads are busy already.
  Joining joining() override { return context().arena ? Joining::Mixed : Joining::Alike; }
  bool takesEpilogues() const override { return true; }

  void emitSweep(Sweep sweep, const std::string& name) override;
  void lowerRoutine(Storage& storage, const ir::Node& node) override;
  /// This is in cpu_epilogues.cpp.
  void lowerWithEpilogue(Storage& storage, const ir::Node& node, Sweep sweep,
                         const std::string& name) override;
  void emitLoop(const ir::Node& loop, const std::string& name,
                const std::function<void(bool)>& steps) override;
  void emitTasks(const ir::Node& tile, const Tasks& tasks) override;
  void emitBody(const ir::Node& owner, const ir::Region& region, const Action& body) override;

 private:
  View allocateStorage(const ir::Type& type, const std::string& name, bool dense) override;

  static Expr team() { return call("team", {Frame{}}); }

  /// For a kernel that sweeps may be written into.
  void launchWithOwnCode(const std::string& name, decltype(Launch::sharing) sharing, const Action& action);
  /// With its team and its scratch, for a row of cpu_routines.cpp.
  RoutineCall callOf(Storage& storage, const ir::Node& node);
  View staged(const View& view, const ir::Shape& extents, int innermost);

  // These are in cpu_products.cpp.
  void lowerProduct(Storage& storage, const ir::Node& node);
  void lowerBatchOfProducts(Storage& storage, const ir::Node& node);
  void lowerPack(const ir::Node& node);

  /// A `Pack`'s result is kept apart, since it cannot be read as a tensor.
  std::unordered_map<const ir::Value*, const Buffer*> packed_;
  int64_t stackBytes_ = 0;
  int inlineCode_ = 0;  // In the function being written.
};

}  // namespace kiln::schedule
