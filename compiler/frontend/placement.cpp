#include "compiler/frontend/placement.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/control_flow.h"

namespace kiln::frontend {
namespace {

class Placer {
 public:
  Placer(const ir::Module& module, const ir::Function& function)
      : devices_(function.graph.valueCount(), -1), users_(devices_) {
    for (size_t i = 0; i < function.reads.size(); ++i)
      devices_[function.body->parameters[function.arguments.size() + i]->id] =
          module.stored[function.reads[i]].origin.device;
  }

  void place(const ir::Region& region) {
    for (ir::Node* node : region.nodes) {
      if (node->op == ir::Op::Loop) enter(ir::Loop::of(*node));
      for (const ir::Region* inner : node->regions) place(*inner);
      int device = node->origin.device < 0 ? firstDevice(node->operands) : node->origin.device;
      for (const ir::Region* inner : node->regions)
        if (device < 0) device = firstDevice(inner->results);
      for (const ir::Value* result : node->results) devices_[result->id] = device;
      node->origin.device = device;
    }
  }

  /// Goes backwards, so that a chain of operations that are left follows its last.
  void placeByUsers(const ir::Region& region) {
    for (ir::Node* node : region.nodes | std::views::reverse) {
      int& device = node->origin.device;
      for (const ir::Value* result : node->results) device = device < 0 ? users_[result->id] : device;
      device = std::max(device, 0);
      for (const ir::Region* inner : node->regions) {
        use(inner->results, device);
        placeByUsers(*inner);
      }
      use(node->operands, device);
    }
  }

 private:
  void enter(const ir::Loop& loop) {
    for (const ir::Carry& carry : loop.carries) devices_[carry.current->id] = devices_[carry.initial->id];
    for (const ir::Sequence& sequence : loop.sequences)
      devices_[sequence.element->id] = devices_[sequence.whole->id];
  }

  void use(const ir::Values& values, int device) {
    for (const ir::Value* value : values) users_[value->id] = device;
  }

  int firstDevice(const ir::Values& values) const {
    for (const ir::Value* value : values)
      if (devices_[value->id] >= 0) return devices_[value->id];
    return -1;
  }

  std::vector<int> devices_;  // By value id.
  std::vector<int> users_;    // The device of each value's first user.
};

}  // namespace

void placeOperations(ir::Module& module) {
  for (const ir::Function& function : module.functions) {
    Placer placer(module, function);
    placer.place(*function.body);
    placer.placeByUsers(*function.body);
  }
  for (ir::StoredTensor& tensor : module.stored) tensor.origin.device = std::max(tensor.origin.device, 0);
}

}  // namespace kiln::frontend
