#pragma once

#include <unordered_map>

#include "compiler/ir/module.h"

namespace kiln::schedule {

/// Which device's memory holds each value of a function.
class DeviceMap {
 public:
  /// A constant, a formula of positions or a scalar argument, which any kernel can have for itself.
  static constexpr int kAnywhere = -1;
  /// An argument, or a view of one, before it has been copied to a device.
  static constexpr int kHost = -2;

  DeviceMap(const ir::Module& module, const ir::Function& function);

  int of(const ir::Value* value) const { return devices_.at(value); }
  /// The value's device, or `otherwise` if it has none.
  int deviceOr(const ir::Value* value, int otherwise) const { return of(value) >= 0 ? of(value) : otherwise; }

 private:
  void settle(const ir::Region& region);
  template <class Control>
  void settleRepeated(const Control& control, int device);

  std::unordered_map<const ir::Value*, int> devices_;
};

}  // namespace kiln::schedule
