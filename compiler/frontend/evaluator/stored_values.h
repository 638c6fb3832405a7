#pragma once

#include <map>
#include <vector>

#include "compiler/ir/module.h"

namespace kiln::frontend {

/// What each param and state holds at the current point of a function. They are known by their places in
/// `ir::Module::stored`.
class StoredValues {
 public:
  /// The values that a region gave each tensor, the last of which is current.
  using Updates = std::map<int, ir::Values>;

  StoredValues(const ir::Module& module, ir::Function& function) : module_(module), function_(function) {}

  /// What the instance held when the call began.
  ir::Value* initial(int index);
  ir::Value* current(int index);
  void set(int index, ir::Value* value) { regions_.back()[index].push_back(value); }
  /// The values that the tensor has had and that are still in scope, the latest first.
  ir::Values history(int index) const;
  const std::map<int, ir::Value*>& initialValues() const { return initial_; }

  void enterRegion() { regions_.emplace_back(); }
  Updates leaveRegion();

  /// Adds the reads to the function's parameters, and the writes to its results.
  void finish();

 private:
  const ir::Module& module_;
  ir::Function& function_;
  std::map<int, ir::Value*> initial_;
  std::vector<Updates> regions_{1};
};

}  // namespace kiln::frontend
