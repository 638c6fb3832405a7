#include "compiler/schedule/lowering/undo_log.h"

#include <ranges>
#include <unordered_set>
#include <utility>

#include "compiler/schedule/lowering/emitter.h"
#include "compiler/schedule/lowering/size_classes.h"

namespace kiln::schedule {
namespace {

using analysis::WriteChain;
using ir::Size;

constexpr ir::DType kRowNumber = ir::DType::I64;

Size bytesOfRow(const WriteChain& chain) { return ir::Type{chain.start->dtype(), chain.rowShape()}.bytes(); }

/// 1 in the calls whose rows take no more room in a log than the whole tensor would, and otherwise 0.
Size fitsLog(const WriteChain& chain) {
  const Size mostSlots = ir::floorDiv(chain.start->type.bytes(), bytesOfRow(chain) + ir::bytesOf(kRowNumber));
  return ir::minimum(ir::maximum(ir::minimum(mostSlots + 1 - chain.slots, 1 - chain.rewrites), 0), 1);
}

/// Dense, from some element on.
View denseFrom(const Buffer* buffer, const ir::Shape& shape, const Size& first) {
  View view = View::dense(buffer, shape);
  view.address.offset += first;
  return view;
}

/// What a write touches in a tensor, of which the builder's sweep may cover only the leading axes.
Sweep::Access touchedBy(SweepBuilder& builder, const ir::Node& write, const View& view,
                        const ir::Shape& shape) {
  if (write.op == ir::Op::Scatter)
    return builder.pick(view, shape, {write.operands.begin() + 2, write.operands.end()});
  ir::Window window = write.get<ir::WindowWrite>().window;
  window.starts.resize(shape.size());
  window.steps.resize(shape.size());
  window.shape.resize(shape.size());
  return {view.windowed(window)};
}

}  // namespace

void UndoLogs::plan(const ir::Region& body, const FusedRegion& fused, int committing,
                    const std::vector<const Buffer*>& written) {
  committing_ = committing;
  const Thresholds& thresholds = emitter_.thresholds();
  std::unordered_set<const Buffer*> unlogged(written.begin(), written.end());
  const auto isLargeAndEarly = [&](const ir::Value* end) {
    // A kernel that fails on a GPU loses what it has in registers, and later kernels run regardless.
    return fused.madeAt.contains(end) && fused.madeAt.at(end) < committing &&
           end->type.bytes().isConstant() && end->type.bytes().constantTerm() >= thresholds.largeStateBytes &&
           !fitsRegisters(end->shape(), thresholds);
  };
  std::vector<WriteChain> chains = WriteChain::allIn(body, isLargeAndEarly);
  for (WriteChain& chain : chains | std::views::reverse) {
    const std::optional<View> place = emitter_.storageOf(chain.start);
    const Size byRows = fitsLog(chain);
    if (!place || byRows == 0 || unlogged.erase(place->buffer) == 0) continue;

    const int firstStep = fused.madeAt.at(chain.links.front().result);
    const Log& log = logs_.emplace_back(Log{std::move(chain), place->buffer, firstStep, byRows});
    for (const ir::Value* version : log.chain.versions) logOfVersion_[version] = &log;
    for (const WriteChain::Link* write : log.chain.writes()) firstSlots_[&write->node()] = write->first;
  }
}

void UndoLogs::startStep(int step) {
  for (Log& log : logs_)
    if (log.firstStep == step) open(log);
  if (step != committing_) return;
  hasCommitted_ = true;
  if (logs_.empty()) return;
  emitter_.flush();
  undoableStatements_ = emitter_.entry().body.size();
}

void UndoLogs::finish() {
  for (const Log& log : logs_)
    emitter_.emit(Evaluate{call("holdUndoLog", {Pointer{log.rows, 0}, Pointer{log.saved, 0}})});
}

bool UndoLogs::allow(const ir::Value* value, const Buffer* buffer) const {
  if (hasCommitted_ || buffer->place != Buffer::Place::State) return true;
  const auto found = logOfVersion_.find(value);
  return found != logOfVersion_.end() && found->second->state == buffer;
}

/// A saved tensor is a log of one long row.
void UndoLogs::open(Log& log) {
  const WriteChain& chain = log.chain;
  const ir::Type& type = chain.start->type;
  const auto either = [&](const Size& byRows, const Size& whole) {
    return log.byRows * byRows + (1 - log.byRows) * whole;
  };
  const Size slots = either(chain.slots, 1);
  ir::Shape savedShape = chain.rowShape();
  savedShape.insert(savedShape.begin(), either(chain.slots, ir::elementCount(chain.gridShape())));

  const ir::Origin outer = std::exchange(emitter_.context().origin, chain.links.front().node().origin);
  emitter_.context().origin.device = log.state->device;
  log.rows = emitter_.allocateInWorkspace({kRowNumber, {slots}}, "undo_rows");
  log.saved = emitter_.allocateInWorkspace({type.dtype, savedShape}, "undo_" + log.state->name);
  if (log.byRows != 1) {
    log.byRows = emitter_.bind("by_rows", log.byRows, 1);
    emitter_.emit(If{infix(log.byRows, "==", 0), emitter_.nested([&] {
                       emitter_.copy(chain.start, View::dense(log.saved, type.shape));
                     })});
  }
  // A slot that is never reached names no row.
  emitter_.fill(View::dense(log.rows, {slots}), {slots}, -log.byRows);
  emitter_.emit(
      Evaluate{call("openUndoLog", {Frame{}, Ordinal{log.state->index}, Pointer{log.rows, 0},
                                    Pointer{log.saved, 0}, slots, either(bytesOfRow(chain), type.bytes())})});
  emitter_.context().origin = outer;
}

void UndoLogs::save(const ir::Node& write, const View& whole) {
  if (!covers(write)) return;
  const Log& log = *logOfVersion_.at(write.result());
  if (log.byRows == 1) return saveRows(log, write, whole);
  emitter_.emit(If{infix(log.byRows, "!=", 0), emitter_.nested([&] { saveRows(log, write, whole); })});
}

/// The numbers come last, since they make the slots count.
void UndoLogs::saveRows(const Log& log, const ir::Node& write, const View& whole) {
  const WriteChain& chain = log.chain;
  const WriteChain::Slot& slot = firstSlots_.at(&write);
  Size first = slot.offset;
  for (const auto& [index, stride] : slot.steps) first += emitter_.sizeOf(index) * stride;

  const ir::Shape& part = write.operand(1)->shape();
  SweepBuilder contents(part, emitter_.sources());
  const int old = contents.load(touchedBy(contents, write, whole, chain.start->shape()));
  contents.sweep().outputs.push_back(
      {{denseFrom(log.saved, part, first * ir::elementCount(chain.rowShape()))}, old});
  emitter_.emitSweep(std::move(contents.sweep()), "save_rows");

  const ir::Shape rows = chain.rowsWrittenBy(write), grid = chain.gridShape();
  SweepBuilder numbers(rows, emitter_.sources());
  const int number = numbers.offsetOf(touchedBy(numbers, write, View::dense(nullptr, grid), grid));
  numbers.sweep().outputs.push_back({{denseFrom(log.rows, rows, first)}, number});
  emitter_.emitSweep(std::move(numbers.sweep()), "save_rows");
}

}  // namespace kiln::schedule
