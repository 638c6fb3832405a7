#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/module.h"
#include "compiler/report/storage.h"
#include "compiler/schedule/loop_ir/entry.h"
#include "compiler/support/target.h"
#include "runtime/include/kiln/abi.h"

namespace kiln::report {

std::string_view kilnVersion();

/// What a descriptor says that is not in the model.
struct BuildFacts {
  std::string name;
  std::string cpu;
  int cpuLevel = 1;
  std::map<std::string, std::string_view> weights;  // Replace the initial values of these tensors.
  TargetKind target = TargetKind::Cpu;
  bool flushesSubnormals = false;
};

/// A model's descriptor, made in memory. Reports read it as it is, and a library gets a printed copy.
class Description {
 public:
  /// There is a layout for each function.
  Description(const ir::Module& module, const std::vector<const schedule::EntryLayout*>& layouts,
              const BuildFacts& facts);

  const kiln_descriptor& descriptor() const { return *descriptor_; }

  /// The bytes from which state is filled, in pieces that still lie in the module and the weights.
  const std::vector<std::string_view>& patterns() const { return patterns_; }

 private:
  Storage storage_;
  std::vector<std::string_view> patterns_;
  const kiln_descriptor* descriptor_;
};

}  // namespace kiln::report
