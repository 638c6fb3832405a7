#include "compiler/report/planned_call.h"

#include <algorithm>

#include "codegen_templates/library/planner.h"
#include "compiler/report/kernel_list.h"

namespace kiln::report {

PlannedCall::PlannedCall(const kiln_entry& entry, const std::vector<int64_t>& dims, int64_t budget,
                         int threads)
    : entry_(entry), slots_(kn::detailsOf(entry).planSlotCount) {
  kn::Planner planner(entry, slots_.data());
  planner.setDims(dims.data());
  planner.planWithin(kn::Budget(budget), threads);
}

std::vector<PlacedBuffer> PlannedCall::buffers(const schedule::Workspace& workspace) const {
  const kn::EntryDetails& details = kn::detailsOf(entry_);
  std::vector<PlacedBuffer> placed;
  for (size_t i = 0; i < workspace.buffers.size(); ++i) {
    const schedule::WorkspaceBuffer& buffer = workspace.buffers[i];
    const kn::BufferDetails& row = details.buffers[i];
    ir::Type type{buffer.type.dtype};
    int64_t bytes = ir::bytesOf(type.dtype);
    for (int axis = 0; axis < row.rank; ++axis) {
      type.shape.emplace_back(slots_[row.shape[axis]]);
      bytes = kn::multiplySizes(bytes, slots_[row.shape[axis]]);
    }
    placed.push_back({buffer.name, type.str(), placeOf(buffer.origin), buffer.arena, slots_[row.offset],
                      bytes, 0, buffer.lifetime.first, buffer.lifetime.last});
    if (buffer.continues && slots_[row.bytes] == 0)
      placed[buffer.continues->buffer].last = buffer.lifetime.last;
    // A holder comes before the buffers of its arena.
    if (const int holder = workspace.arenas[buffer.arena].holder; holder >= 0) {
      placed.back().device = placed[holder].device;
      placed.back().offset = kn::addSizes(placed.back().offset, placed[holder].offset);
      placed[holder].bytes = slots_[details.arenaBytes[buffer.arena]];
      if (bytes > 0) placed[holder].copies = slots_[row.bytes] / bytes;
    }
  }
  std::erase_if(placed, [](const PlacedBuffer& buffer) { return buffer.bytes == 0; });
  return placed;
}

}  // namespace kiln::report
