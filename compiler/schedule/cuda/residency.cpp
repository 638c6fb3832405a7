#include "compiler/schedule/cuda/residency.h"

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/ir/estimate.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/fusion/fusion.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Size;
using Runner = ir::TileForm::Runner;

/// A kernel has 4 KiB of parameters, and NVRTC's time grows faster than a kernel's length. A tile that was
/// made for a kernel has no good alternative, so only the first limits it.
constexpr size_t kMostInputs = 160;
constexpr size_t kMostInputsOfRows = 400;
constexpr int kMostOperations = 4000;
/// A block must put such writes in order, which the whole GPU does much sooner.
constexpr int64_t kCollidingWriteCost = 16;
/// Threads that work alone need no barriers and no shared memory.
constexpr int64_t kGainFromRegisters = 16;

struct Contents {
  int operations = 0;
  bool hasRoutine = false;
  bool hasTasks = false;
  bool leavesDevice = false;
  Size serialRows;  // Of the tiles whose threads may fail a check, which a block takes one by one.
};

bool isWork(const ir::Node& node) { return !isFree(node) && node.op != Op::Require; }

/// Of an amount that depends on the piece of a tile.
Size inLongestPiece(const ir::Node& control, const Size& amount) {
  const auto* tile = std::get_if<ir::TileForm>(&control.attribute);
  if (!tile) return amount;
  return ir::substitute(ir::substitute(amount, tile->length, ir::minimum(tile->size, tile->extent)),
                        tile->start, 0);
}

/// What a node with regions costs the block that runs the loop around it, given the work of its operations.
/// The host would launch a parallel tile as one, so the steps of its rows count too.
Size inOneBlock(const ir::Node& node, const Size& work) {
  if (!analysis::isParallelTile(node)) return work;
  const auto& form = node.get<ir::TileForm>();
  if (form.runner == Runner::Any) return work * ir::ceilDiv(form.extent, form.size);
  return ir::floorDiv(analysis::workOf(node), form.runner == Runner::Thread ? kGainFromRegisters : 1);
}

/// Of running each operation once.
Size workInside(const ir::Node& control, int device, Contents& contents) {
  Size work;
  for (const ir::Region* region : control.regions) {
    for (const ir::Node* node : region->nodes) {
      if (!isWork(*node)) continue;
      const bool mayCollide = node->op == Op::Scatter && node->operands.back()->rank() > 0;
      const int64_t cost = mayCollide && control.op == Op::Loop ? kCollidingWriteCost : 1;
      work += node->regions.empty() ? cost * analysis::workOf(*node)
                                    : inOneBlock(*node, workInside(*node, device, contents));
      ++contents.operations;
      contents.hasRoutine |= ir::infoOf(node->op).lowering == ir::Lowering::Routine;
      if (const auto* form = std::get_if<ir::TileForm>(&node->attribute);
          form && form->runner == Runner::Thread && ir::mayFail(*node))
        contents.serialRows = ir::maximum(contents.serialRows, form->extent);
      contents.hasTasks |= analysis::isParallelTile(*node);
      contents.leavesDevice |= node->op == Op::Transfer || node->origin.device != device;
    }
  }
  contents.serialRows = inLongestPiece(control, contents.serialRows);
  return inLongestPiece(control, work);
}

/// The operations that the host would go through one by one, in all the steps of loops.
Size operationsRun(const ir::Region& region) {
  Size count;
  for (const ir::Node* node : region.nodes) {
    if (node->regions.empty() || analysis::isParallelTile(*node)) {
      count += isWork(*node) ? 1 : 0;
      continue;
    }
    for (const ir::Region* inner : node->regions) count += analysis::workOfRuns(*node, operationsRun(*inner));
  }
  return count;
}

/// Blocks run a tile's tasks side by side, and leave multiprocessors idle only if those are few. The host
/// would take them in turn, with launches for each step.
Size marginOverTurns(const ir::Node& tile, const Thresholds& thresholds) {
  const auto& form = tile.get<ir::TileForm>();
  const Size tasks = ir::ceilDiv(form.extent, form.size);
  const Size launches = tasks * inLongestPiece(tile, operationsRun(*tile.regions[0]));
  const Size work = inLongestPiece(tile, analysis::workOf(*tile.regions[0]));
  return thresholds.fewestBlocks * thresholds.workPerLaunch * launches -
         work * ir::maximum(thresholds.fewestBlocks - tasks, 0);
}

}  // namespace

std::optional<Residency> residencyOf(const ir::Node& control, const DeviceMap& devices,
                                     const Thresholds& thresholds) {
  const int device = control.origin.device;
  const auto* tile = std::get_if<ir::TileForm>(&control.attribute);
  const bool isMadeToFit = tile && tile->runner != Runner::Any;
  Contents contents;
  const Size work = workInside(control, device, contents);
  ir::Values ports = ir::inputsOf(control);
  ports.insert(ports.end(), control.results.begin(), control.results.end());
  std::erase_if(ports, [](ir::Value* value) { return rootOf(value) == nullptr; });
  const auto isElsewhere = [&](const ir::Value* value) { return devices.deviceOr(value, device) != device; };
  if (contents.leavesDevice || ports.size() > (isMadeToFit ? kMostInputsOfRows : kMostInputs) ||
      std::any_of(ports.begin(), ports.end(), isElsewhere)) {
    return std::nullopt;
  }
  if (isMadeToFit) return Residency{false, 0};
  if (contents.operations > kMostOperations) return std::nullopt;
  Size margin = (tile ? thresholds.mostTaskWork : thresholds.mostBlockWork) +
                thresholds.workPerLaunch * contents.operations - work;
  if (tile && ir::holdsLoop(control) && !ir::provablyAtMost(0, margin)) {
    margin = ir::maximum(margin, marginOverTurns(control, thresholds));
  } else if (ir::estimate(margin, [](const std::string&) { return 1; }) < 0) {
    return std::nullopt;
  }
  // The host would give those rows a thread each, but take the tasks one by one.
  if (contents.serialRows != 0) {
    const Size tasks = tile ? ir::minimum(ir::ceilDiv(tile->extent, tile->size), thresholds.fewestBlocks) : 1;
    margin = ir::minimum(margin, tasks - contents.serialRows);
  }
  return Residency{
      !contents.hasRoutine && !contents.hasTasks && ir::provablyAtMost(work, thresholds.mostThreadWork),
      margin};
}

std::optional<int64_t> fewestTasksForThreads(const ir::Node& tile, const Thresholds& thresholds) {
  Contents contents;
  workInside(tile, tile.origin.device, contents);
  if (tile.get<ir::TileForm>().runner != Runner::Thread || contents.hasRoutine) return std::nullopt;
  bool isLight = true;
  ir::forEachNode(*tile.regions[0], [&](const ir::Node& loop) {
    if (loop.op != Op::Loop) return;
    const auto holdsLoop = [](const ir::Node* node) { return ir::holdsLoop(*node); };
    if (std::ranges::none_of(loop.regions[0]->nodes, holdsLoop))
      isLight &= ir::provablyAtMost(analysis::workOf(*loop.regions[0]), thresholds.mostThreadWork);
  });
  return isLight ? 0 : thresholds.fewestThreadRows;
}

}  // namespace kiln::schedule
