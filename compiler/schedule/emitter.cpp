#include "compiler/schedule/emitter.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/estimate.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/cpu_loops.h"
#include "compiler/schedule/size_classes.h"

namespace kiln::schedule {
namespace {

using ir::Size;
using Place = Buffer::Place;

/// The caller's thread may have a small stack. Once an entry has this much on it, it uses the workspace.
constexpr int64_t kMaxStackBytes = 96 << 10;
/// Inside a loop, a sweep of no more positions is not worth a call.
constexpr int64_t kMaxInlinePositions = 2048;
/// Clang's time grows faster than the length of a function, so past this much code sweeps become kernels.
constexpr int kMaxInlineCode = 1500;
constexpr int kMaxInlineCodeInLoop = 8000;
constexpr int kCallSize = 2;

constexpr double kTypicalAllowance = 1 << 20;

bool isUndefined(const ir::Value* value) {
  while (value->producer && ir::kindOf(value->producer->op) == ir::OpKind::View)
    value = value->producer->operand(0);
  return value->producerIf(ir::Op::Undefined) != nullptr;
}

Size bytesMoved(Sweep& sweep) {
  Size bytes;
  for (const Sweep::Access* access : sweep.accesses()) {
    if (!access->view.buffer || access->view.buffer->isOnStack()) continue;
    Size touched = ir::bytesOf(access->view.buffer->dtype);
    for (size_t axis = 0; axis < sweep.extents.size(); ++axis) {
      if (access->extraOffset || access->view.address.strides[axis] != 0) touched *= sweep.extents[axis];
    }
    bytes += touched;
  }
  return bytes;
}

Size flopsOf(const Sweep& sweep) {
  const auto isFlop = [](const Sweep::Term& term) {
    return !term.operands.empty() && ir::isFloat(term.dtype);
  };
  const auto reduces = [](const Sweep::Output& output) { return output.combiner.has_value(); };
  return ir::elementCount(sweep.extents) *
         (std::count_if(sweep.terms.begin(), sweep.terms.end(), isFlop) +
          std::count_if(sweep.outputs.begin(), sweep.outputs.end(), reduces));
}

}  // namespace

Emitter::Emitter(Entry& entry, const LowerOptions& options)
    : entry_(entry),
      options_(options),
      context_{&entry.body},
      sources_{[this](const ir::Value* value) { return storageOf(value); },
               [this](const ir::Value* value) { return positionOf(value); },
               [this](ir::Value* value) { return inMemory(value); }} {}

void Emitter::emit(Statement statement) {
  if (!statement.origin.span.file) statement.origin = context_.origin;
  context_.block->push_back(std::move(statement));
}

Block Emitter::nested(const Action& action) {
  Block block;
  const Context outer = context_;
  context_.block = &block;
  action();
  context_ = outer;
  return block;
}

void Emitter::repeat(const Size& count, bool reverse, const std::function<void(const Size&)>& body) {
  For loop{entry_.declarations.newSymbol("step"), 0, count, 1,
           reverse ? For::Kind::Descending : For::Kind::Ascending};
  loop.body = nested([&] {
    context_.repeats *= count;
    body(Size::symbol(loop.symbol));
  });
  emit(std::move(loop));
}

void Emitter::launch(std::string name, decltype(Launch::sharing) sharing, const Action& action) {
  EntryLayout& layout = entry_.layout;
  const size_t failureSites = layout.failureSites.size();
  const size_t profileSites = layout.profileSites.size();
  Launch kernel{std::move(name), context_.origin, std::move(sharing)};
  Work outerWork = std::exchange(work_, {});
  const int outerCode = std::exchange(inlineCode_, 0);
  kernel.body = nested([&] {
    context_.repeats = 1;
    action();
  });
  inlineCode_ = outerCode;
  kernel.work = std::exchange(work_, std::move(outerWork));

  // Only the innermost kernels are timed, so that no time is counted twice.
  if (layout.profileSites.size() == profileSites) {
    kernel.profileSite = profileSites;
    layout.profileSites.push_back({kernel.name, kernel.origin, kernel.work.flops, kernel.work.bytes});
  }
  emit(std::move(kernel));
  if (layout.failureSites.size() > failureSites) emit(If{call("failed", {Frame{}}), {Jump::Return}});
}

void Emitter::emitSweep(Sweep sweep, const std::string& name) {
  if (sweep.outputs.empty()) return;
  const CpuAxes axes =
      chooseCpuAxes(sweep, options_.vectorBytes, [this](const Size& size) { return estimate(size); });
  for (const int term : axes.staged) {
    View& view = sweep.terms[term].access.view;
    view = staged(view, sweep.extents, *axes.vector);
  }
  CpuLoops loops = emitCpuLoops(sweep, axes, entry_.declarations);
  const auto append = [&] {
    noteWork({flopsOf(sweep), bytesMoved(sweep), sweep.operations()});
    for (Statement& statement : loops.body) emit(std::move(statement));
  };
  if (loops.range) {
    // The code that shares the work is then part of the kernel, which is emitted once however often it runs.
    return launch(name, {}, [&] { emit(Launch{name, context_.origin, *loops.range, {}, nested(append)}); });
  }
  const bool isSmall = axes.unrolled || (context_.inLoop && hasAtMost(sweep.extents, kMaxInlinePositions));
  const bool hasRoom = inlineCode_ < (context_.inLoop ? kMaxInlineCodeInLoop : kMaxInlineCode);
  if (!isSmall || (!hasRoom && axes.codeSize > kCallSize)) return launch(name, {}, append);
  inlineCode_ += axes.codeSize;
  append();
}

/// A copy of what a view touches, dense along one axis.
View Emitter::staged(const View& view, const ir::Shape& extents, int innermost) {
  ir::Axes axes = ir::otherAxes({innermost}, extents.size());
  std::erase_if(axes, [&](int axis) { return view.address.strides[axis] == 0; });
  axes.push_back(innermost);
  const ir::Shape shape = ir::sizesAt(extents, axes);
  const View dense = allocateDense({view.buffer->dtype, shape}, "transposed");
  copy({view.buffer, {view.address.offset, ir::sizesAt(view.address.strides, axes)}}, shape, dense);

  View spread{dense.buffer, {0, std::vector<Size>(extents.size())}};
  for (size_t i = 0; i < axes.size(); ++i) spread.address.strides[axes[i]] = dense.address.strides[i];
  return spread;
}

void Emitter::failIf(Expr condition, const ir::Message& message, std::vector<Expr> details) {
  std::vector<FailureSite>& sites = entry_.layout.failureSites;
  details.insert(details.begin(), {Frame{}, static_cast<int64_t>(sites.size())});
  sites.push_back({context_.origin.span, message});
  emit(If{std::move(condition), {Evaluate{call("fail", std::move(details))}, Jump::Return}});
}

void Emitter::noteWork(const Work& work) {
  work_.flops += upperBound(work.flops * context_.repeats);
  work_.bytes += upperBound(work.bytes * context_.repeats);
  work_.operations.insert(work_.operations.end(), work.operations.begin(), work.operations.end());
}

Size Emitter::upperBound(const Size& size) const {
  return ir::upperBound(size, [&](const std::string& symbol) {
    const auto limit = limits_.find(symbol);
    return limit == limits_.end() ? std::nullopt : std::optional(limit->second);
  });
}

double Emitter::estimate(const Size& size) const {
  return ir::estimate(size, [&](const std::string& symbol) {
    if (limits_.contains(symbol)) return estimate(limits_.at(symbol));
    return symbol == ir::kAllowanceSymbol ? kTypicalAllowance : ir::kTypicalDim;
  });
}

View Emitter::allocate(const ir::Type& type, const std::string& name) {
  return allocate(type, name, fitsRegisters(type.shape));
}

View Emitter::allocateDense(const ir::Type& type, const std::string& name) {
  return allocate(type, name, false);
}

View Emitter::allocate(const ir::Type& type, const std::string& name, bool padRows) {
  const int elementBytes = ir::bytesOf(type.dtype);
  const bool isScalar = ir::elementCount(type.shape) == 1;
  if (!isScalar && (stackBytes_ >= kMaxStackBytes || !hasAtMost(type.shape, kMaxLocalBytes / elementBytes))) {
    return View::dense(allocateInWorkspace(type, name), type.shape);
  }
  Buffer buffer{isScalar ? Place::Scalar : Place::Local, type.dtype, name};
  buffer.capacity = std::max<int64_t>(ir::elementCount(type.shape).constantTerm(), 1);
  std::optional<Size> pitch;
  if (padRows && buffer.capacity > 1) {
    const auto row =
        std::find_if(type.shape.rbegin(), type.shape.rend(), [](const Size& size) { return size != 1; });
    buffer.rowLength = row->constantTerm();
    const int lanes = lanesForRow(buffer.rowLength);
    buffer.rowPitch = (buffer.rowLength + lanes - 1) / lanes * lanes;
    buffer.capacity = buffer.capacity / buffer.rowLength * buffer.rowPitch;
    pitch = buffer.rowPitch;
  }
  stackBytes_ += isScalar ? 0 : buffer.capacity * elementBytes;
  const Buffer* added = entry_.declarations.add(std::move(buffer));
  emit(Allocate{added});
  return View::dense(added, type.shape, pitch);
}

const Buffer* Emitter::allocateInWorkspace(const ir::Type& type, const std::string& name) {
  std::vector<WorkspaceBuffer>& buffers = entry_.layout.workspace.buffers;
  const Buffer* buffer =
      entry_.declarations.add(Buffer{Place::Workspace, type.dtype, name, static_cast<int>(buffers.size())});
  WorkspaceBuffer& planned =
      buffers.emplace_back(WorkspaceBuffer{type, name, context_.origin, context_.arena});
  for (Size& size : planned.type.shape) size = upperBound(size);
  emit(Allocate{buffer});
  return buffer;
}

std::optional<View> Emitter::storageOf(const ir::Value* value) const {
  const auto found = storage_.find(value);
  return found == storage_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Size> Emitter::positionOf(const ir::Value* value) const {
  const auto found = positions_.find(value);
  return found == positions_.end() ? ir::knownSize(value) : found->second;
}

std::optional<View> Emitter::viewOf(const ir::Value* value) {
  const int rank = value->rank();
  IndexMap indices = identityMap(value->shape());
  for (; value->producer && isAffineView(*value->producer); value = value->producer->operand(0)) {
    indices = operandIndices(*value->producer, indices, rank);
  }
  if (const ir::Node* constant = value->producerIf(ir::Op::Constant); constant && !storage_.contains(value)) {
    Buffer buffer{Place::Constant, value->dtype(), value->name};
    buffer.contents = constant->get<ir::Literal>();
    setStorage(value, View::dense(entry_.declarations.add(std::move(buffer)), value->shape()));
  }
  const auto root = storageOf(value);
  return root ? std::optional(root->indexed(indices, rank)) : std::nullopt;
}

View Emitter::inMemory(ir::Value* value) {
  const auto view = viewOf(value);
  return view ? *view : inDenseMemory(value);
}

View Emitter::inDenseMemory(ir::Value* value) {
  if (const auto view = viewOf(value); view && view->isDense(value->shape())) return *view;
  View view = allocateDense(value->type, value->name);
  copy(value, view);
  return view;
}

Expr Emitter::scalarOf(ir::Value* value) {
  if (const ir::Literal* literal = ir::uniformConstant(value)) return literal->reshaped({});
  if (const auto position = positionOf(value)) return *position;
  return inMemory(value).element();
}

Size Emitter::sizeOf(ir::Value* value) {
  if (const auto position = positionOf(value)) return ir::maximum(*position, 0);
  const std::string symbol = entry_.declarations.newSymbol("count");
  emit(Bind{symbol, call("maximum", {scalarOf(value), 0})});
  return Size::symbol(symbol);
}

void Emitter::copy(ir::Value* value, const View& to) {
  if (isUndefined(value) || viewOf(value) == to) return;
  SweepBuilder builder(value->shape(), sources_);
  const int term = builder.read(value);
  builder.sweep().outputs.push_back({{to}, term});
  emitSweep(std::move(builder.sweep()), "copy");
}

void Emitter::copy(const View& from, const ir::Shape& shape, const View& to) {
  if (from == to) return;
  emitSweep({.extents = shape,
             .terms = {{Sweep::Term::Kind::Load, to.buffer->dtype, {from}}},
             .outputs = {{{to}, 0}}},
            "copy");
}

void Emitter::fillWithZeros(const View& view, const ir::Shape& shape) {
  const ir::DType dtype = view.buffer->dtype;
  const Sweep::Term zero{.kind = Sweep::Term::Kind::Constant, .dtype = dtype, .constant = ir::Literal(dtype)};
  emitSweep({.extents = shape, .terms = {zero}, .outputs = {{{view}, 0}}}, "zeros");
}

}  // namespace kiln::schedule
