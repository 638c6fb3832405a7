#pragma once

#include "compiler/ir/module.h"
#include "compiler/ir/walk.h"

namespace kiln::schedule {

/// The integers and conditions that the host of a GPU can work out without asking it: those that follow from
/// sizes, scalar arguments and the positions in loops. They may pass through branches, the carries of tiles,
/// and tables that nothing else touches. All the bookkeeping of checkpoints is of this kind.
///
/// A loop may become a kernel, so its carries belong to the device. What the body holds counts only where the
/// host runs it.
class HostValues {
 public:
  explicit HostValues(const ir::Function& function);

  /// Whether the host should keep the value in a place of its own.
  bool contains(const ir::Value* value) const { return kept_.contains(value); }
  /// The same, or it has the value anyway, as it does a constant.
  bool knows(const ir::Value* value) const;

 private:
  void assume(const ir::Region& region);
  void refute(const ir::Region& region);
  void refuteTile(const ir::Node& node);
  void refutePlain(const ir::Node& node);
  /// The host keeps `to` only if it knows `from`, and keeps a table only if it keeps what that becomes.
  void flow(const ir::Value* from, const ir::Value* to);
  void giveToDevice(const ir::Values& values);

  ir::ValueSet kept_;
  ir::ValueSet given_;
};

}  // namespace kiln::schedule
