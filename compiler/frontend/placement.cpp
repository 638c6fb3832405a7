#include "compiler/frontend/placement.h"

#include <algorithm>

#include "compiler/ir/control_flow.h"

namespace kiln::frontend {
namespace {

class Placer {
 public:
  Placer(const ir::Module& module, const ir::Function& function) : devices_(function.graph.valueCount(), -1) {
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
      node->origin.device = std::max(device, 0);
    }
  }

 private:
  void enter(const ir::Loop& loop) {
    for (const ir::Carry& carry : loop.carries) devices_[carry.current->id] = devices_[carry.initial->id];
    for (const ir::Sequence& sequence : loop.sequences)
      devices_[sequence.element->id] = devices_[sequence.whole->id];
  }

  int firstDevice(const ir::Values& values) const {
    for (const ir::Value* value : values)
      if (devices_[value->id] >= 0) return devices_[value->id];
    return -1;
  }

  std::vector<int> devices_;  // By value id.
};

}  // namespace

void placeOperations(ir::Module& module) {
  for (const ir::Function& function : module.functions) Placer(module, function).place(*function.body);
  for (ir::StoredTensor& tensor : module.stored) tensor.origin.device = std::max(tensor.origin.device, 0);
}

}  // namespace kiln::frontend
