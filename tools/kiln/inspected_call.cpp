#include "tools/kiln/inspected_call.h"

namespace kiln::cli {
namespace {

constexpr int64_t kAssumedDim = 32;

InspectedCall inspectCall(const CommandLine& line, const Inspection& inspection, const kiln_entry& entry,
                          const CallLine& given) {
  const kiln_descriptor& model = inspection.descriptor();
  InspectedCall call{gatherArguments(line, model, entry, given)};
  DimBinder binder = call.arguments.bind();
  for (int dim = 0; dim < entry.dim_count; ++dim) {
    call.isAssumed.push_back(!binder.sizeOfDim(dim));
    if (call.isAssumed.back()) binder.bindDim(dim, kAssumedDim, "the default size");
  }
  call.dims = binder.finish();
  call.plan = planMemory(model, entry, instanceOptions(line), call.dims);
  if (call.plan.status == KILN_INVALID_ARGUMENT) throwIfFailed(call.plan.status, call.plan.report.message);
  call.anatomy = inspection.anatomy(&entry - model.entries, call.dims, call.plan.report);
  return call;
}

}  // namespace

std::vector<InspectedCall> inspectCalls(const CommandLine& line, const Inspection& inspection) {
  const CallLine given = readCallLine(line);
  std::span<const kiln_entry> entries = entriesOf(inspection.descriptor());
  if (line.operands.size() > 1 || line.has("inputs"))
    entries = {&findEntry(inspection.descriptor(), given.entry, modelPath(line)), 1};
  std::vector<InspectedCall> calls;
  for (const kiln_entry& entry : entries) calls.push_back(inspectCall(line, inspection, entry, given));
  return calls;
}

}  // namespace kiln::cli
