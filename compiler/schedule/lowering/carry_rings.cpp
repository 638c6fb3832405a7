#include "compiler/schedule/lowering/carry_rings.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/ir/estimate.h"

namespace kiln::schedule {
namespace {

using ir::Size;
using Shifts = std::unordered_map<const Buffer*, Size>;

bool declares(const Statement& statement, const Buffer* buffer) {
  const auto* allocate = std::get_if<Allocate>(&statement);
  return allocate && allocate->buffer == buffer;
}

/// Adds to the offset of every access to some buffers.
void shiftAccesses(Block& block, const Shifts& shifts) {
  const auto shift = [&](auto* access) {
    if (access && shifts.contains(access->buffer)) access->offset += shifts.at(access->buffer);
  };
  for (Statement& statement : block) {
    forEachExpr(statement, [&](Expr& expr) {
      shift(std::get_if<Element>(&expr));
      shift(std::get_if<Pointer>(&expr));
    });
    for (Block* inner : blocksOf(statement)) shiftAccesses(*inner, shifts);
  }
}

/// When the temporaries of a step are in use, roughly.
class StepMemory {
 public:
  StepMemory(const Block& body, const Workspace& workspace) : workspace_(workspace) { walk(body); }

  void keepToEnd(const Buffer* buffer) {
    if (uses_.contains(buffer)) uses_[buffer].last = now_;
  }

  /// Keeps a buffer from the start of the step, unless that would raise the peak.
  bool keepFromStart(const Buffer* buffer) {
    const double before = peak();
    const int first = std::exchange(uses_[buffer].first, 0);
    if (peak() <= before) return true;
    uses_[buffer].first = first;
    return false;
  }

 private:
  void walk(const Block& block) {
    for (const Statement& statement : block) {
      const auto* allocate = std::get_if<Allocate>(&statement);
      if (allocate && allocate->buffer->place == Buffer::Place::Workspace) declared_.insert(allocate->buffer);
      if (std::holds_alternative<Launch>(statement)) ++now_;
      forEachLeaf(statement, [&](const Expr& leaf) {
        if (const auto* element = std::get_if<Element>(&leaf)) use(element->buffer);
        if (const auto* pointer = std::get_if<Pointer>(&leaf)) use(pointer->buffer);
      });
      for (const Block* inner : blocksOf(statement)) walk(*inner);
    }
  }

  void use(const Buffer* buffer) {
    if (declared_.contains(buffer)) uses_.try_emplace(buffer, Lifetime{now_}).first->second.last = now_;
  }

  double peak() const {
    std::vector<double> bytes(now_ + 1);
    for (const auto& [buffer, lifetime] : uses_) {
      double size = ir::bytesOf(buffer->dtype);
      for (const Size& extent : workspace_.buffers[buffer->index].type.shape)
        size *= std::max(ir::typical(extent), 1.0);
      for (int moment = lifetime.first; moment <= lifetime.last; ++moment) bytes[moment] += size;
    }
    return std::ranges::max(bytes);
  }

  const Workspace& workspace_;
  std::unordered_set<const Buffer*> declared_;
  std::unordered_map<const Buffer*, Lifetime> uses_;  // In launches.
  int now_ = 0;
};

}  // namespace

bool CarryRings::isWholeTemporary(const View& view, const ir::Value* value) const {
  const Buffer* buffer = view.buffer;
  if (buffer->place != Buffer::Place::Workspace || view != View::dense(buffer, value->shape())) return false;
  const WorkspaceBuffer& planned = emitter_.entry().layout.workspace.buffers[buffer->index];
  Size elements = emitter_.context().isTaken;
  for (const Size& size : value->shape()) elements *= emitter_.upperBound(size);
  return !planned.continues && ir::elementCount(planned.type.shape) == elements &&
         std::ranges::any_of(*emitter_.context().block,
                             [&](const Statement& it) { return declares(it, buffer); });
}

void CarryRings::takeCopies(ir::Values& values, std::vector<View>& places) {
  if (carries_.empty()) return;
  emitter_.flush();
  Block& body = *emitter_.context().block;
  StepMemory memory(body, emitter_.entry().layout.workspace);
  for (const ir::Value* value : values)
    if (const auto view = emitter_.viewOf(value)) memory.keepToEnd(view->buffer);

  // The one copy that reads a place, if it goes to a carry.
  const auto copyFrom = [&](const View& source) -> std::optional<size_t> {
    for (size_t i = 0; i < values.size(); ++i) {
      if (emitter_.viewOf(values[i]) == source && places[i] != source &&
          std::ranges::count(carries_, places[i]) > 0 && places[i].buffer->device == source.buffer->device)
        return i;
    }
    return std::nullopt;
  };
  for (ir::Value* value : ir::Values(values)) {
    const std::optional<View> made = emitter_.viewOf(value);
    if (!made || !isWholeTemporary(*made, value) || !copyFrom(*made) || !memory.keepFromStart(made->buffer))
      continue;
    Ring ring{value->shape(), {*made}};
    for (auto copy = copyFrom(*made); copy && values[*copy]->shape() == ring.shape;
         copy = copyFrom(ring.places.front())) {
      ring.places.insert(ring.places.begin(), places[*copy]);
      values.erase(values.begin() + *copy);
      places.erase(places.begin() + *copy);
    }
    if (ring.places.size() == 1) continue;
    const auto declaration =
        std::ranges::find_if(body, [&](const Statement& it) { return declares(it, made->buffer); });
    declarations_.push_back(std::move(*declaration));
    body.erase(declaration);
    rings_.push_back(std::move(ring));
  }
}

void CarryRings::endStep(const Size& step) {
  if (rings_.empty()) return;
  Shifts shifts;
  const Block turning = emitter_.nested([&] {
    for (const Ring& ring : rings_) {
      const int64_t length = std::ssize(ring.places);
      const Size turns = ir::minimum(step, ir::floorDiv(count_, length) * length);
      std::vector<Expr> operands = {0, turns};
      for (const View& place : ring.places) operands.emplace_back(place.pointer());
      for (int64_t i = 0; i < length; ++i) {
        operands[0] = i;
        shifts[ring.places[i].buffer] = emitter_.bind("turned", call("distanceInRing", operands));
      }
    }
  });
  for (const Ring& ring : rings_) {
    const int64_t length = std::ssize(ring.places);
    emitter_.emit(If{infix(step, ">=", ir::floorDiv(count_, length) * length), emitter_.nested([&] {
                       for (int64_t i = 0; i + 1 < length; ++i)
                         emitter_.copy(ring.places[i + 1], ring.shape, ring.places[i]);
                     })});
  }
  Block& body = *emitter_.context().block;
  shiftAccesses(body, shifts);
  body.insert(body.begin(), turning.begin(), turning.end());
}

void CarryRings::endLoop() {
  Block& block = *emitter_.context().block;
  block.insert(std::prev(block.end()), declarations_.begin(), declarations_.end());
}

}  // namespace kiln::schedule
