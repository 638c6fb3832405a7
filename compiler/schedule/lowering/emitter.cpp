#include "compiler/schedule/lowering/emitter.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/estimate.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/lowering/loop_nest.h"
#include "compiler/schedule/lowering/size_classes.h"

namespace kiln::schedule {
namespace {

using ir::Size;
using Place = Buffer::Place;

constexpr double kTypicalQuota = 1 << 20;
constexpr double kTypicalThinDim = 3;

bool isUndefined(const ir::Value* value) {
  while (value->producer && ir::kindOf(value->producer->op) == ir::OpKind::View)
    value = value->producer->operand(0);
  return value->producerIf(ir::Op::Undefined) != nullptr;
}

}  // namespace

Emitter::Emitter(Entry& entry, const LowerOptions& options)
    : entry_(entry),
      options_(options),
      context_{&entry.body},
      sources_{[this](const ir::Value* value) { return storageOf(value); },
               [this](const ir::Value* value) { return positionOf(value); },
               [this](ir::Value* value) { return inMemory(value); }} {}

void Emitter::receiveArgument(int index, const std::string& name, const ir::Value* value) {
  setStorage(value, declare(Place::Argument, index, name, value));
}

bool Emitter::keepsCarryLocally(const ir::Type& type, const Buffer& /*final*/) const {
  return fitsRegisters(type.shape, thresholds());
}

void Emitter::lowerWithEpilogue(Storage& storage, const ir::Node& node, Sweep sweep,
                                const std::string& name) {
  const ir::Origin origin = std::exchange(context_.origin, node.origin);
  lowerRoutine(storage, node);
  context_.origin = origin;
  emitSweep(std::move(sweep), name);
}

void Emitter::emit(Statement statement) {
  if (!std::holds_alternative<Allocate>(statement)) flush();
  if (!statement.origin.span.file) statement.origin = context_.origin;
  context_.block->push_back(std::move(statement));
}

void Emitter::emitWork(Block statements, const Work& work) {
  noteWork(work);
  for (Statement& statement : statements) emit(std::move(statement));
}

Size Emitter::bind(const std::string& hint, Expr value, const std::optional<Size>& limit) {
  const std::string symbol = entry_.declarations.newSymbol(hint);
  emit(Bind{symbol, std::move(value)});
  if (limit) limitSymbol(symbol, *limit);
  return Size::symbol(symbol);
}

Block Emitter::nested(const Action& action) {
  flush();
  Block block;
  const Context outer = context_;
  context_.block = &block;
  action();
  flush();
  context_ = outer;
  return block;
}

void Emitter::repeat(const Size& count, bool reverse, const std::function<void(const Size&)>& body) {
  For loop{entry_.declarations.newSymbol("step"), 0, count, 1,
           reverse ? For::Kind::Descending : For::Kind::Ascending};
  loop.mayRunLong = true;
  loop.body = nested([&] {
    context_.repeats *= count;
    body(Size::symbol(loop.symbol));
  });
  emit(std::move(loop));
}

void Emitter::launch(std::string name, decltype(Launch::sharing) sharing, const Action& action,
                     bool runsRegion) {
  flush();
  EntryLayout& layout = entry_.layout;
  const size_t failureSites = layout.failureSites.size();
  const size_t profileSites = layout.profileSites.size();
  Launch kernel{std::move(name), context_.origin, std::move(sharing)};
  kernel.runsRegion = runsRegion;
  Work outerWork = std::exchange(work_, {});
  kernel.body = nested([&] {
    context_.repeats = 1;
    action();
  });
  kernel.work = std::exchange(work_, std::move(outerWork));

  // Only the innermost kernels are timed, so that no time is counted twice.
  if (layout.profileSites.size() == profileSites) {
    kernel.profileSite = profileSites;
    layout.profileSites.push_back({kernel.name, kernel.origin, kernel.work.flops, kernel.work.bytes});
  }
  const bool isAwaited = !std::holds_alternative<Grid>(kernel.sharing);
  emit(std::move(kernel));
  if (isAwaited && layout.failureSites.size() > failureSites) leaveIfFailed();
}

void Emitter::emitSerially(Sweep sweep) {
  normalizeAxes(sweep, estimator());
  const NestAxes axes{{.unrolled = hasAtMost(sweep.extents, thresholds().maxUnrolledPositions)}};
  emitWork(emitLoopNest(sweep, axes, thresholds(), entry_.declarations).body, sweep.work());
}

void Emitter::emitEither(Expr condition, const Action& then, const Action& otherwise) {
  If choice{std::move(condition)};
  const auto before = storage_;
  choice.then = nested(then);
  storage_ = before;
  choice.otherwise = nested(otherwise);
  emit(std::move(choice));
}

void Emitter::failIf(Expr condition, const ir::Message& message, std::vector<Expr> details) {
  std::vector<FailureSite>& sites = entry_.layout.failureSites;
  details.insert(details.begin(), {Frame{}, Ordinal{static_cast<int>(sites.size())}});
  sites.push_back({context_.origin.span, message});
  emit(If{std::move(condition), {Evaluate{call("fail", std::move(details))}, Jump::Return}});
}

void Emitter::noteWork(const Work& work) {
  // Steps that only data limits cannot be counted from shapes.
  const auto inAllRuns = [&](const Size& amount) {
    return substitute(upperBound(amount * context_.repeats), ir::kUnboundedSymbol, 0);
  };
  work_ += {inAllRuns(work.flops), inAllRuns(work.bytes), work.operations};
}

Size Emitter::upperBound(const Size& size) const {
  return ir::upperBound(size, [&](const std::string& symbol) {
    const auto limit = limits_.find(symbol);
    return limit == limits_.end() ? std::nullopt : std::optional(limit->second);
  });
}

double Emitter::estimate(const Size& size) const {
  std::set<std::string> symbols;
  collectSymbols(size, symbols);
  const auto isPlainDim = [&](const std::string& symbol) {
    return ir::isDim(symbol) && symbol != context_.thinDim;
  };
  if (std::ranges::all_of(symbols, isPlainDim)) return ir::typical(size);
  return ir::estimate(size, [&](const std::string& symbol) {
    if (symbol == context_.thinDim) return kTypicalThinDim;
    if (limits_.contains(symbol)) return std::max(estimate(limits_.at(symbol)), 1.0);
    return symbol == ir::kQuotaSymbol ? kTypicalQuota : ir::kTypicalDim;
  });
}

Estimate Emitter::estimator() const {
  return [this](const Size& size) { return estimate(size); };
}

View Emitter::declare(Place place, int index, const std::string& name, const ir::Value* value) {
  const Buffer* buffer = entry_.declarations.add(Buffer{place, value->dtype(), name, index, deviceOf(value)});
  emit(Allocate{buffer});
  return View::dense(buffer, value->shape());
}

View Emitter::allocateLocal(Place place, const ir::Type& type, const std::string& name, int64_t rowPitch) {
  Buffer buffer{place, type.dtype, name};
  buffer.capacity = std::max<int64_t>(ir::elementCount(type.shape).constantTerm(), 1);
  if (rowPitch > 0) {
    buffer.rowLength = rowLengthOf(type.shape);
    buffer.rowPitch = rowPitch;
    buffer.capacity = buffer.capacity / buffer.rowLength * rowPitch;
  }
  const Buffer* added = entry_.declarations.add(std::move(buffer));
  emit(Allocate{added});
  return View::dense(added, type.shape, rowPitch > 0 ? std::optional<Size>(rowPitch) : std::nullopt);
}

View Emitter::allocateForSweeps(const ir::Type& type, const std::string& name) {
  if (type.rank() < 2 || context_.thinDim.empty() || type.shape.back() != Size::symbol(context_.thinDim))
    return allocate(type, name);
  ir::Type turned = type;
  std::ranges::rotate(turned.shape, turned.shape.end() - 1);
  View view = allocateDense(turned, name);
  std::ranges::rotate(view.address.strides, view.address.strides.begin() + 1);
  return view;
}

View Emitter::allocateOnHost(const ir::Type& type, const std::string& name) {
  View view;
  if (type.rank() == 0) {
    view = allocateLocal(Place::Scalar, type, name);
  } else {
    view = View::dense(entry_.declarations.add(Buffer{Place::Host, type.dtype, name}), type.shape);
    view.address.offset = hostElements_;
    hostElements_ += ir::maximum(upperBound(ir::elementCount(type.shape)), 0);
    emit(Allocate{view.buffer});
  }
  hostBuffers_.insert(view.buffer);
  return view;
}

const Buffer* Emitter::allocateInWorkspace(const ir::Type& type, const std::string& name) {
  std::vector<WorkspaceBuffer>& buffers = entry_.layout.workspace.buffers;
  const Buffer* buffer = entry_.declarations.add(
      Buffer{Place::Workspace, type.dtype, name, static_cast<int>(buffers.size()), device()});
  WorkspaceBuffer& planned =
      buffers.emplace_back(WorkspaceBuffer{type, name, context_.origin, context_.arena.value_or(device())});
  for (Size& size : planned.type.shape) size = upperBound(size);
  if (!type.shape.empty()) planned.type.shape.front() *= context_.isTaken;
  emit(Allocate{buffer});
  return buffer;
}

const Buffer* Emitter::continueBuffer(const Buffer& old, const Size& isSame) {
  std::vector<WorkspaceBuffer>& buffers = entry_.layout.workspace.buffers;
  Buffer renamed = old;
  renamed.index = buffers.size();
  buffers.emplace_back(WorkspaceBuffer(buffers[old.index])).continues = {old.index, isSame};
  const Buffer* buffer = entry_.declarations.add(std::move(renamed));
  emit(Allocate{buffer});
  return buffer;
}

Expr Emitter::scratch(const Size& bytes) {
  return Pointer{allocateInWorkspace({ir::DType::U8, {bytes}}, "scratch"), 0, true};
}

Emitter::WorkerArena Emitter::addArena(const Tasks& tasks) {
  std::vector<Arena>& arenas = entry_.layout.workspace.arenas;
  const Buffer* holder = allocateInWorkspace({ir::DType::U8, {0}}, "workers");
  const Size copies = ir::minimum(context_.workers, tasks.most);
  arenas.push_back({context_.arena.value_or(device()), copies, {}, context_.origin, holder->index});
  return {static_cast<int>(arenas.size()) - 1, holder};
}

void Emitter::withStorage(const ir::Value* value, View view, const Action& action) {
  const std::optional<View> old = storageOf(value);
  setStorage(value, std::move(view));
  action();
  storage_.erase(value);
  if (old) setStorage(value, *old);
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
    const bool isSmall = hasAtMost(value->shape(), thresholds().mostSpelledElements);
    Buffer buffer{isSmall ? Place::Constant : Place::Table, value->dtype(), value->name};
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
  if (context_.fetched.contains(value)) return context_.fetched.at(value);
  if (const auto view = viewOf(value)) {
    if (value->dtype() != ir::DType::I64 || !mustFetch(*view)) return read(*view);
    const Size number = bind("fetched", read(*view));
    return context_.fetched[value] = number;
  }
  // It is a formula of positions, which whoever asks can work out.
  const View scalar = allocateLocal(Place::Scalar, value->type, value->name);
  emitSerially(copying(value, scalar));
  return scalar.element();
}

Size Emitter::sizeOf(ir::Value* value) {
  if (const auto position = positionOf(value)) return ir::maximum(*position, 0);
  return bind("count", call("maximum", {scalarOf(value), 0}));
}

Sweep Emitter::copying(ir::Value* value, const View& to) {
  SweepBuilder builder(value->shape(), sources_);
  const int term = builder.read(value);
  builder.sweep().outputs.push_back({{to}, term});
  return std::move(builder.sweep());
}

void Emitter::copy(ir::Value* value, const View& to) {
  if (!isUndefined(value) && viewOf(value) != to) emitSweep(copying(value, to), "copy");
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

void Emitter::fill(const View& view, const ir::Shape& shape, const Size& number) {
  const Affine everywhere{number, std::vector<Size>(shape.size())};
  const Sweep::Term position{Sweep::Term::Kind::Position, ir::DType::I64, {{nullptr, everywhere}}};
  emitSweep({.extents = shape, .terms = {position}, .outputs = {{{view}, 0}}}, "count");
}

}  // namespace kiln::schedule
