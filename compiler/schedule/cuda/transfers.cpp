#include "compiler/schedule/cuda/transfers.h"

#include <map>
#include <utility>

#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/cuda/device_map.h"
#include "compiler/schedule/fusion/fusion.h"
#include "compiler/schedule/loop_ir/view.h"

namespace kiln::schedule {
namespace {

/// A copy inside a tile of rows would keep it from being a kernel, so what it reads comes whole, beforehand.
void bringInputsOfRows(const ir::Module& module, ir::Function& function, ir::Region& region) {
  for (size_t i = 0; i < region.nodes.size(); ++i) {
    const ir::Node& node = *region.nodes[i];
    const auto* form = std::get_if<ir::TileForm>(&node.attribute);
    if (!form || form->runner == ir::TileForm::Runner::Any) {
      for (ir::Region* inner : node.regions) bringInputsOfRows(module, function, *inner);
      continue;
    }
    const DeviceMap devices(module, function);
    ir::Region copies;
    ir::Cloner brought;
    for (ir::Value* input : capturesOf(*node.regions[0])) {
      if (devices.deviceOr(input, node.origin.device) != node.origin.device)
        brought.map(input, ir::Builder(function.graph, &copies, node.origin).add(ir::Op::Transfer, {input}));
    }
    replaceUses(*node.regions[0], [&](ir::Value* value) { return brought[value]; });
    region.nodes.insert(region.nodes.begin() + i, copies.nodes.begin(), copies.nodes.end());
    i += copies.nodes.size();
  }
}

class TransferInserter {
 public:
  TransferInserter(const ir::Module& module, ir::Function& function)
      : module_(module), function_(function), devices_(module, function) {}

  void run() {
    ir::Region& body = *function_.body;
    visit(body);
    const size_t results = function_.results.size();
    for (size_t i = 0; i < body.results.size(); ++i) {
      bring(body.results[i], i < results ? devices_.deviceOr(body.results[i], 0)
                                         : module_.stored[function_.writes[i - results]].origin.device);
    }
    body.nodes.insert(body.nodes.begin(), uploads_.nodes.begin(), uploads_.nodes.end());
  }

 private:
  /// Rebuilds the list of nodes, so that a copy which is appended to it lands just before the node at hand.
  void visit(ir::Region& region) {
    for (const ir::Value* parameter : region.parameters) regions_[parameter] = &region;
    for (ir::Node* node : std::exchange(region.nodes, {})) {
      if (node->op == ir::Op::Loop) {
        visitLoop(*node);
      } else if (node->op == ir::Op::Tile) {
        visitTile(*node);
      } else if (!isFree(*node) && node->op != ir::Op::Transfer) {
        visitPlain(*node);
      }
      region.nodes.push_back(node);
      for (const ir::Value* result : node->results) regions_[result] = &region;
    }
  }

  void visitPlain(ir::Node& node) {
    for (ir::Value*& operand : node.operands) bring(operand, node.origin.device);
    for (ir::Region* branch : node.regions) {
      visit(*branch);
      for (size_t i = 0; i < node.results.size(); ++i) bring(branch->results[i], devices_.of(node.result(i)));
    }
  }

  void visitLoop(ir::Node& node) {
    ir::Loop loop = ir::Loop::of(node);
    bring(loop.count, node.origin.device);
    for (ir::Sequence& sequence : loop.sequences) bring(sequence.whole, devices_.of(sequence.element));
    visitRepeated(loop);
    bring(loop.proceed, node.origin.device);
    loop.storeIn(node, function_.graph);
  }

  void visitTile(ir::Node& node) {
    ir::Tile tile = ir::Tile::of(node);
    bring(tile.begin, node.origin.device);
    bring(tile.end, node.origin.device);
    visitRepeated(tile);
    bring(tile.nextEnd, node.origin.device);
    tile.storeIn(node, function_.graph);
  }

  template <class Control>
  void visitRepeated(Control& control) {
    visit(*control.body);
    for (ir::Carry& carry : control.carries) {
      bring(carry.initial, devices_.of(carry.final));
      bring(carry.next, devices_.of(carry.final));
    }
    for (ir::Output& output : control.outputs) bring(output.part, devices_.of(output.whole));
  }

  void bring(ir::Value*& value, int device) {
    const int current = devices_.of(value);
    if (current == device || current == DeviceMap::kAnywhere) return;
    ir::Value*& copy = copies_[{value, device}];
    if (!copy) copy = copyOf(value, device);
    value = copy;
  }

  /// Of the views, only a slice of a device's tensor is worth copying rather than making again.
  ir::Value* copyOf(ir::Value* value, int device) {
    const ir::Node* producer = value->producer;
    const bool isOnHost = devices_.of(value) == DeviceMap::kHost;
    ir::Origin origin = producer ? producer->origin : ir::Origin{function_.span};
    origin.device = device;
    ir::Builder builder(function_.graph, isOnHost && !producer ? &uploads_ : regions_.at(value), origin);
    ir::Value* copy = nullptr;
    if (producer && isAffineView(*producer) && (isOnHost || producer->op != ir::Op::Slice)) {
      ir::Value* operand = producer->operand(0);
      bring(operand, device);
      copy = builder.add(producer->op, {operand}, producer->attribute);
    } else {
      copy = builder.add(ir::Op::Transfer, {value});
    }
    copy->name = value->name;
    return copy;
  }

  const ir::Module& module_;
  ir::Function& function_;
  const DeviceMap devices_;
  ir::Region uploads_;
  std::unordered_map<const ir::Value*, ir::Region*> regions_;  // Where each value is defined.
  std::map<std::pair<const ir::Value*, int>, ir::Value*> copies_;
};

}  // namespace

void insertTransfers(const ir::Module& module, ir::Function& function) {
  if (module.devices.size() > 1) bringInputsOfRows(module, function, *function.body);
  TransferInserter(module, function).run();
}

}  // namespace kiln::schedule
