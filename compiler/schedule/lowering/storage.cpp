#include "compiler/schedule/lowering/storage.h"

#include <algorithm>

#include "compiler/ir/control_flow.h"
#include "compiler/support/setting.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Value;

/// The result of `reader` that can take the place of `value` over, if any.
const Value* successorOf(const Value* value, const ir::Node& reader) {
  if (reader.op == Op::Update || reader.op == Op::Scatter)
    return value == reader.operand(0) ? reader.result() : nullptr;
  for (const ir::Carry& carry : carriesOf(reader)) {
    if (carry.initial == value) return carry.final;
  }
  return nullptr;
}

/// Whether it reverses the rows that a loop has collected.
bool flipsStack(const ir::Node& node) {
  return node.op == Op::Slice && node.operand(0)->producerIf(Op::Loop) &&
         node.result()->type == node.operand(0)->type && node.result()->rank() > 0 &&
         node.get<ir::Window>().steps[0] == -1;
}

/// A tile may span many lines and layers. Reports count each of its results for the one that computes it.
ir::Origin originOfContents(const Value* value, ir::Origin origin) {
  while (const ir::Node* tile = value->producerIf(Op::Tile)) {
    value = tile->regions[0]->results[std::ranges::find(tile->results, value) - tile->results.begin()];
    while (const ir::Node* reshape = value->producerIf(Op::Reshape)) value = reshape->operand(0);
    if (value->producer && value->producer->origin.span.file) origin = value->producer->origin;
  }
  return origin;
}

}  // namespace

std::vector<ir::Window> windowsOfParts(const ir::Node& concat) {
  const int axis = concat.get<ir::Along>().axis;
  std::vector<ir::Window> windows;
  ir::Size start;
  for (const Value* part : concat.operands) {
    windows.push_back(ir::Window::along(part->shape(), axis, start, part->shape()[axis]));
    start += part->shape()[axis];
  }
  return windows;
}

Storage::Storage(Emitter& emitter, const ir::Region& region, const FusedRegion& fused,
                 const std::vector<Destination>& destinations)
    : emitter_(emitter), fused_(fused) {
  for (const auto& [value, step] : fused.lastUse) {
    if (const auto view = emitter.storageOf(value)) residents_[view->buffer].push_back(value);
  }
  for (size_t i = 0; i < destinations.size(); ++i) {
    writable_.insert(destinations[i].view.buffer);
    // A carry that is collected too should be made over its old value, and copied to the fresh place.
    if (!destinations[i].isFresh || !destinations_.contains(region.results[i])) {
      destinations_[region.results[i]] = destinations[i].view;
    }
  }
  for (const ir::Node* node : region.nodes) noteWishes(*node);
}

void Storage::noteWishes(const ir::Node& node) {
  ir::Values wanted;
  if (node.op == Op::Concat || node.op == Op::Update) wanted = node.operands;
  if (node.op == Op::Reshape || node.op == Op::Scatter || flipsStack(node)) wanted = {node.operand(0)};
  for (const ir::Carry& carry : carriesOf(node)) wanted.push_back(carry.initial);
  for (const Value* value : wanted) wantedBy_[value] = &node;
  if (node.op != Op::Concat) return;
  std::vector<ir::Window> windows = windowsOfParts(node);
  for (size_t i = 0; i < windows.size(); ++i) windows_[node.operand(i)] = std::move(windows[i]);
}

View Storage::place(const Value* value, const Needs& needs, const std::vector<View>& spare) {
  if (const auto view = reserved(value)) return *view;
  if (emitter_.keepsOnHost(value)) {
    const View view = emitter_.allocateOnHost(value->type, value->name);
    writable_.insert(view.buffer);
    return settle(value, view);
  }
  // Registers need no saving, and a value that went straight to memory would be read back from there.
  if (!emitter_.keepsInRegisters(value->shape())) {
    const auto isUsable = [&](const View& view) {
      return needs.accepts(view) && (!needs.dense || view.isDense(value->shape()));
    };
    if (const auto view = wishedPlace(value, needs); view && isUsable(*view)) return settle(value, *view);
    for (const View& view : spare) {
      const bool fits = temporaries_.contains(view.buffer) && view.buffer->dtype == value->dtype() &&
                        view.isDense(value->shape());
      if (fits && canWrite(value, view, needs)) return settle(value, view);
    }
  }
  const Setting<ir::Origin> madeAt(emitter_.context().origin,
                                   originOfContents(value, emitter_.context().origin));
  const View view = emitter_.onDevice(emitter_.deviceOf(value), [&] {
    if (needs.takesAnyLayout) return emitter_.allocateForSweeps(value->type, value->name);
    return needs.dense ? emitter_.allocateDense(value->type, value->name)
                       : emitter_.allocate(value->type, value->name);
  });
  adopt(view.buffer);
  return settle(value, view);
}

void Storage::adopt(const Buffer* buffer) {
  writable_.insert(buffer);
  temporaries_.insert(buffer);
}

std::optional<View> Storage::takeOver(const Value* value, const Value* old) {
  const auto view = emitter_.storageOf(old);
  if (!view || !mayHold(view->buffer, value) || !endsNow(view->buffer) ||
      emitter_.deviceOf(old) != emitter_.deviceOf(value)) {
    return std::nullopt;
  }
  return settle(value, *view);
}

View Storage::settle(const Value* value, View view) {
  residents_[view.buffer].push_back(value);
  emitter_.setStorage(value, view);
  return view;
}

std::optional<View> Storage::wishedPlace(const Value* value, const Needs& needs) {
  const auto wanted = wantedBy_.find(value);
  if (wanted == wantedBy_.end() || destinations_.contains(value)) return destinationOf(value, needs);
  const ir::Node& reader = *wanted->second;
  if (reader.op == Op::Concat) return place(reader.result(), {}).windowed(windows_.at(value));
  if (reader.op == Op::Slice) {
    const auto user = wantedBy_.find(reader.result());
    if (user == wantedBy_.end() || user->second->op != Op::Concat) return std::nullopt;
    return place(user->second->result(), {})
        .windowed(windows_.at(reader.result()))
        .windowed(reader.get<ir::Window>());
  }
  if (reader.op == Op::Reshape) {
    auto view = wishedPlace(reader.result(), {});
    if (view) view = view->reshaped(reader.result()->shape(), value->shape());
    // A column is slow to go through, so one that is used more than once is made apart and copied.
    const bool isReused = value->producer && (!value->producer->regions.empty() || !endsInWish(value));
    return view && isReused && !view->hasDenseRows() ? std::nullopt : view;
  }
  if (reader.op == Op::Update && value != reader.operand(0)) {
    const auto view = reserveForUpdate(reader);
    return view ? std::optional(view->windowed(reader.get<ir::WindowWrite>().window)) : std::nullopt;
  }
  return destinationOf(value, needs);
}

/// The destination of the value, or of the result that it becomes by being overwritten. Such a value never
/// goes in a window of another tensor: should it still be needed after all, filling that window would destroy
/// it.
std::optional<View> Storage::destinationOf(const Value* value, const Needs& needs) {
  const Value* last = value;
  while (last && !destinations_.contains(last))
    last = endsInWish(last) ? successorOf(last, *wantedBy_.at(last)) : nullptr;
  if (!last || !canWrite(value, destinations_.at(last), needs)) return std::nullopt;
  return destinations_.at(last);
}

/// Whether the node that wants the value is its only reader, or a write that comes after all the others.
bool Storage::endsInWish(const Value* value) const {
  if (!wantedBy_.contains(value) || !fused_.useCount.contains(value)) return false;
  const ir::Node& reader = *wantedBy_.at(value);
  return fused_.useCount.at(value) == 1 ||
         (analysis::isWrite(reader) && lastUse(value) == fused_.madeAt.at(reader.result()));
}

/// The part can be made in its window at once if nothing else reads what it replaces.
std::optional<View> Storage::reserveForUpdate(const ir::Node& update) {
  const Value* base = update.operand(0);
  const auto view = emitter_.storageOf(base);
  // A concatenation has its place before it has all its parts.
  const bool isReady = view && (!fused_.madeAt.contains(base) || fused_.madeAt.at(base) < now_);
  if (update.get<ir::WindowWrite>().write != ir::Write::Set || !isReady ||
      emitter_.undoLogs().covers(update) || !mayHold(view->buffer, update.result()) ||
      fused_.useCount.at(base) > 1 || !isUnusedAfter(view->buffer, now_ - 1, base)) {
    return std::nullopt;
  }
  return settle(update.result(), *view);
}

bool Storage::mayHold(const Buffer* buffer, const Value* value) const {
  return writable_.contains(buffer) && emitter_.isOnHost(buffer) == emitter_.keepsOnHost(value) &&
         emitter_.undoLogs().allow(value, buffer);
}

bool Storage::canWrite(const Value* value, const View& view, const Needs& needs) {
  return mayHold(view.buffer, value) &&
         (isUnusedAfter(view.buffer, now_ - 1) || (endsNow(view.buffer) && needs.overwrites(view)));
}

bool Storage::isUnusedAfter(const Buffer* buffer, int step, const Value* except) {
  std::vector<const Value*>& residents = residents_[buffer];
  std::erase_if(residents, [&](const Value* value) { return lastUse(value) < now_; });
  return std::all_of(residents.begin(), residents.end(),
                     [&](const Value* value) { return value == except || lastUse(value) <= step; });
}

int Storage::lastUse(const Value* value) const {
  const auto found = fused_.lastUse.find(value);
  // A result that nothing reads still holds its place while its step runs.
  return found == fused_.lastUse.end() ? now_ + 1 : found->second;
}

}  // namespace kiln::schedule
