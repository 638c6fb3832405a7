#pragma once

#include <optional>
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

/// Where a library keeps the initial values of its tensors.
struct WeightLayout {
  struct Range {
    int64_t start;
    int64_t bytes;  // It is repeated to fill the tensor.
  };

  std::vector<std::optional<Range>> ranges;  // For each stored tensor; none at all in a report.
  int64_t bytes = 0;
  std::string file;  // Its name, if they are external.
  std::string digest;
};

/// What a descriptor says that is not in the model.
struct BuildFacts {
  std::string name;
  std::string cpu;
  int cpuLevel = 1;
  WeightLayout weights;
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

 private:
  Storage storage_;
  const kiln_descriptor* descriptor_;
};

}  // namespace kiln::report
