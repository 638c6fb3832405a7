#include "compiler/schedule/cuda/residency.h"

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/ir/estimate.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/fusion/fusion.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Size;

/// A kernel has 4 KiB of parameters, and NVRTC's time grows faster than a kernel's length.
constexpr size_t kMostInputs = 160;
constexpr int kMostOperations = 4000;

struct Contents {
  int operations = 0;
  bool hasRoutine = false;
  bool leavesDevice = false;
};

/// Of running each operation once.
Size workInside(const ir::Node& control, int device, Contents& contents) {
  Size work;
  for (const ir::Region* region : control.regions) {
    for (const ir::Node* node : region->nodes) {
      if (isFree(*node) || node->op == Op::Require) continue;
      work += node->regions.empty() ? analysis::workOf(*node) : workInside(*node, device, contents);
      ++contents.operations;
      contents.hasRoutine |= ir::infoOf(node->op).lowering == ir::Lowering::Routine;
      contents.leavesDevice |= node->op == Op::Transfer || node->origin.device != device;
    }
  }
  const auto* tile = std::get_if<ir::TileForm>(&control.attribute);
  if (!tile) return work;
  return ir::substitute(ir::substitute(work, tile->length, ir::minimum(tile->size, tile->extent)),
                        tile->start, 0);
}

}  // namespace

std::optional<Residency> residencyOf(const ir::Node& control, const DeviceMap& devices,
                                     const Thresholds& thresholds) {
  const int device = control.origin.device;
  Contents contents;
  const Size work = workInside(control, device, contents);
  ir::Values ports = ir::inputsOf(control);
  ports.insert(ports.end(), control.results.begin(), control.results.end());
  std::erase_if(ports, [](ir::Value* value) { return rootOf(value) == nullptr; });
  const auto isElsewhere = [&](const ir::Value* value) { return devices.deviceOr(value, device) != device; };
  if (contents.leavesDevice || contents.operations > kMostOperations || ports.size() > kMostInputs ||
      std::any_of(ports.begin(), ports.end(), isElsewhere)) {
    return std::nullopt;
  }
  const int64_t most = (control.op == Op::Tile ? thresholds.mostTaskWork : thresholds.mostBlockWork) +
                       thresholds.workPerLaunch * contents.operations;
  if (ir::estimate(work, [](const std::string&) { return 1; }) > most) return std::nullopt;
  return Residency{!contents.hasRoutine && ir::provablyAtMost(work, thresholds.mostThreadWork), most - work};
}

}  // namespace kiln::schedule
