#pragma once

#include "compiler/driver/compile.h"
#include "runtime/model/memory_plan.h"

namespace kiln::loops {

/// The memory plans of a program with one entry, on one thread.
class Planned {
 public:
  explicit Planned(const std::string& text, const std::string& target = "cpu")
      : compiled_({"model.kiln", text}, {.target = target}) {}

  runtime::MemoryPlan at(const runtime::Dims& dims, uint64_t budget = uint64_t{1} << 50U) const {
    const kiln_descriptor& model = compiled_.descriptor();
    const kiln_options options = {.size = sizeof options, .memory_budget = budget, .threads = 1};
    return runtime::planMemory(model, model.entries[0], options, dims);
  }

 private:
  CompiledModel compiled_;
};

}  // namespace kiln::loops
