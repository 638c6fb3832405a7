#include "compiler/schedule/lowering/lower_region.h"

#include "compiler/schedule/fusion/epilogues.h"
#include "compiler/schedule/lowering/interruption.h"
#include "compiler/schedule/lowering/lower_control.h"
#include "compiler/schedule/lowering/lower_sweeps.h"
#include "compiler/support/diagnostic.h"

namespace kiln::schedule {
namespace {

using ir::Op;

void emitRequirements(Emitter& emitter, const ir::Region& region) {
  for (const ir::Node* node : region.nodes) {
    if (node->op != Op::Require) continue;
    const auto& need = node->get<ir::Requirement>();
    emitter.context().origin = node->origin;
    emitter.failIf(infix(need.nonNegative, "<", 0), need.message, {need.details.begin(), need.details.end()});
  }
}

void emitCheck(Emitter& emitter, const ir::Node& check) {
  std::vector<Expr> details;
  for (size_t i = 1; i < check.operands.size(); ++i) details.push_back(emitter.scalarOf(check.operand(i)));
  emitter.failIf(infix(emitter.scalarOf(check.operand(0)), "==", 0), check.get<ir::Message>(),
                 std::move(details));
}

void lowerControl(Emitter& emitter, Storage& storage, const ir::Node& node) {
  const auto scalar = [&](int operand) { return emitter.scalarOf(node.operand(operand)); };
  switch (node.op) {
    case Op::If: return lowerIf(emitter, storage, node);
    case Op::Loop: return lowerLoop(emitter, storage, node);
    case Op::Tile: return lowerTile(emitter, storage, node);
    case Op::Check: return emitter.emitCheck(node, [&] { emitCheck(emitter, node); });
    case Op::CountSteps:
      return emitter.emit(
          Evaluate{call("countSteps", {Frame{}, Ordinal{node.get<ir::TapeId>().index}, scalar(0)})});
    case Op::SnapshotDistance: {
      const ir::Size distance = emitter.bind("distance", call("snapshotDistance", {scalar(0), scalar(1)}));
      return emitter.assign(storage.place(node.result(), {}), distance);
    }
    default: throw InternalError("`{}` is not control flow", ir::infoOf(node.op).name);
  }
}

void lowerStep(Emitter& emitter, Storage& storage, const Step& step) {
  const ir::Node& node = *step.nodes.back();
  emitter.context().origin = node.origin;
  switch (ir::infoOf(node.op).lowering) {
    case ir::Lowering::Fused: return lowerFusedSweep(emitter, storage, step);
    case ir::Lowering::Reshape: return lowerReshape(emitter, storage, node);
    case ir::Lowering::Concat: return lowerConcat(emitter, storage, node);
    case ir::Lowering::Write: return lowerWrite(emitter, storage, node);
    case ir::Lowering::Routine: return emitter.lowerRoutine(storage, node);
    case ir::Lowering::Control: return lowerControl(emitter, storage, node);
    case ir::Lowering::Inline:
    case ir::Lowering::Rewritten: break;
  }
  throw InternalError("`{}` cannot be scheduled", ir::infoOf(node.op).name);
}

/// Copies as if all at once: a value that lies where another must go is moved aside first.
void deliver(Emitter& emitter, const ir::Values& values, const std::vector<View>& places) {
  std::vector<std::optional<View>> views;
  std::unordered_set<const Buffer*> written;
  for (size_t i = 0; i < values.size(); ++i) {
    if (views.emplace_back(emitter.viewOf(values[i])) != places[i]) written.insert(places[i].buffer);
  }
  std::vector<std::optional<View>> aside(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!views[i] || views[i] == places[i] || !written.contains(views[i]->buffer)) continue;
    aside[i] = emitter.onDevice(places[i].buffer->device, [&] {
      return emitter.isOnHost(places[i].buffer) ? emitter.allocateOnHost(values[i]->type, values[i]->name)
                                                : emitter.allocate(values[i]->type, values[i]->name);
    });
    emitter.copy(values[i], *aside[i]);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    aside[i] ? emitter.copy(*aside[i], values[i]->shape(), places[i]) : emitter.copy(values[i], places[i]);
  }
}

/// A failed call must leave the state as it was.
void planCommit(Emitter& emitter, const ir::Region& body, const FusedRegion& fused,
                const std::vector<Destination>& destinations) {
  std::vector<const Buffer*> state;
  ir::Size bytes;
  for (size_t i = 0; i < destinations.size(); ++i) {
    if (destinations[i].view.buffer->place != Buffer::Place::State) continue;
    state.push_back(destinations[i].view.buffer);
    bytes += body.results[i]->type.bytes();
  }
  if (state.empty()) return;
  int first = firstCommittingStep(fused, bytes.constantTerm());
  for (int step = first; step < std::ssize(fused.steps); ++step) {
    if (emitter.mayBeRefused(*fused.steps[step].nodes.back())) first = step + 1;
  }
  emitter.undoLogs().plan(body, fused, first, state);
}

}  // namespace

void lowerRegion(Emitter& emitter, const ir::Region& region, const std::vector<Destination>& destinations,
                 CarryRings* rings) {
  const ir::Origin origin = emitter.context().origin;
  emitRequirements(emitter, region);
  emitter.context().origin = origin;

  // What is ready at the start leaves at once, so that a carry which is collected can still be overwritten.
  ir::Values late;
  std::vector<View> latePlaces;
  for (size_t i = 0; i < destinations.size(); ++i) {
    if (destinations[i].isFresh && emitter.viewOf(region.results[i])) {
      emitter.copy(region.results[i], destinations[i].view);
    } else {
      late.push_back(region.results[i]);
      latePlaces.push_back(destinations[i].view);
    }
  }

  FusedRegion fused =
      fuse(region, late, emitter.options().optimize ? emitter.joining() : Joining::None, emitter.thresholds(),
           [&](const ir::Value* value) { return emitter.keepsOnHost(value); });
  if (emitter.options().optimize && emitter.takesEpilogues()) attachEpilogues(fused, emitter.thresholds());
  Storage storage(emitter, region, fused, destinations);
  const bool isEntry = emitter.context().block == &emitter.entry().body;
  if (isEntry) planCommit(emitter, region, fused, destinations);
  for (size_t step = 0; step < fused.steps.size(); ++step) {
    if (isEntry) emitter.undoLogs().startStep(step);
    storage.setStep(step);
    lowerStep(emitter, storage, fused.steps[step]);
  }
  if (isEntry) emitter.undoLogs().startStep(fused.steps.size());
  emitter.context().origin = origin;
  if (rings) rings->takeCopies(late, latePlaces);
  deliver(emitter, late, latePlaces);
}

}  // namespace kiln::schedule
