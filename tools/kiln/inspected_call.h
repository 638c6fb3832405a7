#pragma once

#include "compiler/driver/inspection.h"
#include "runtime/model/memory_plan.h"
#include "tools/kiln/call_line.h"

namespace kiln::cli {

/// One entry of an inspected model, at the sizes that the command line gives.
struct InspectedCall {
  Arguments arguments;
  Dims dims;
  std::vector<bool> isAssumed;  ///< For each dim, whether the command line left it open.
  MemoryPlan plan;
  report::EntryAnatomy anatomy;

  const kiln_entry& entry() const { return arguments.entry(); }
};

/// The entry that the command line names or gives values for, or else every entry.
std::vector<InspectedCall> inspectCalls(const CommandLine& line, const Inspection& inspection);

}  // namespace kiln::cli
