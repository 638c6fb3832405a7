#include "compiler/schedule/cuda/device_map.h"

#include "compiler/ir/control_flow.h"
#include "compiler/schedule/fusion/fusion.h"
#include "compiler/schedule/loop_ir/view.h"

namespace kiln::schedule {

DeviceMap::DeviceMap(const ir::Module& module, const ir::Function& function) {
  const ir::Values& parameters = function.body->parameters;
  const size_t arguments = function.arguments.size();
  for (size_t i = 0; i < arguments; ++i)
    devices_[parameters[i]] = parameters[i]->rank() == 0 ? kAnywhere : kHost;
  for (size_t i = 0; i < function.reads.size(); ++i)
    devices_[parameters[arguments + i]] = module.stored[function.reads[i]].origin.device;
  settle(*function.body);
}

/// A carry lives where each step makes it, so that it crosses once at most. Otherwise it stays where it
/// starts.
template <class Control>
void DeviceMap::settleRepeated(const Control& control, int device) {
  for (const ir::Carry& carry : control.carries) {
    const ir::Value* next = rootOf(carry.next);
    devices_[carry.current] = devices_[carry.final] =
        next && next->producer ? next->producer->origin.device : deviceOr(carry.initial, device);
  }
  settle(*control.body);
  for (const ir::Output& output : control.outputs) devices_[output.whole] = deviceOr(output.part, device);
}

void DeviceMap::settle(const ir::Region& region) {
  for (const ir::Node* node : region.nodes) {
    const int device = node->origin.device;
    for (const ir::Value* result : node->results)
      devices_[result] = isAffineView(*node) ? of(node->operand(0)) : isFree(*node) ? kAnywhere : device;

    if (node->op == ir::Op::Tile) settleRepeated(ir::Tile::of(*node), device);
    if (node->op == ir::Op::Loop) {
      const ir::Loop loop = ir::Loop::of(*node);
      devices_[loop.index] = kAnywhere;
      for (const ir::Sequence& sequence : loop.sequences)
        devices_[sequence.element] = deviceOr(sequence.whole, device);
      settleRepeated(loop, device);
    }
    const std::vector<ir::Region*> arms = ir::armsOf(*node);
    for (const ir::Region* arm : arms) settle(*arm);
    for (auto arm = arms.rbegin(); arm != arms.rend(); ++arm) {
      for (size_t i = 0; i < node->results.size(); ++i)
        devices_[node->result(i)] = deviceOr((*arm)->results[i], of(node->result(i)));
    }
  }
}

}  // namespace kiln::schedule
