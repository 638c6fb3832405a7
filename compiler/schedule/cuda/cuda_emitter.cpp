#include "compiler/schedule/cuda/cuda_emitter.h"

#include <algorithm>
#include <utility>

#include "codegen_templates/cuda/kernel_frame.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/cuda/blas.h"
#include "compiler/schedule/cuda/block_products.h"
#include "compiler/schedule/cuda/gpu_routines.h"
#include "compiler/schedule/cuda/grid_routines.h"
#include "compiler/schedule/cuda/guard_product.h"
#include "compiler/schedule/cuda/residency.h"
#include "compiler/schedule/cuda/shared_scatter.h"
#include "compiler/schedule/cuda/vendor_routines.h"
#include "compiler/schedule/lowering/size_classes.h"
#include "compiler/support/diagnostic.h"
#include "compiler/support/setting.h"
#include "runtime/include/kiln/abi.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// Of the 48 KiB that any GPU gives a block. Reductions and products declare a little of their own.
constexpr int64_t kMostSharedBytes = 32 << 10;
/// What spills from a thread's registers is reserved for every thread that the GPU could run.
constexpr int64_t kMostThreadBytes = 8 << 10;

}  // namespace

CudaEmitter::CudaEmitter(Entry& entry, const LowerOptions& options, const ir::Module& module,
                         const ir::Function& function)
    : Emitter(entry, options), function_(function), devices_(module, function), hostValues_(function) {
  if (module.devices.size() > KILN_MAX_DEVICES)
    throw Diagnostic(function.span, "a model for CUDA may declare at most {} devices", KILN_MAX_DEVICES);
  entry.layout.workspace.arenas.resize(std::max<size_t>(module.devices.size(), 1));
  for (size_t i = 0; i < function.results.size(); ++i)
    entry.layout.resultDevices.push_back(devices_.deviceOr(function.body->results[i], 0));
}

/// A scalar reaches kernels as a parameter. Anything else is read only by a `Transfer`.
void CudaEmitter::receiveArgument(int index, const std::string& name, const ir::Value* value) {
  if (value->rank() > 0) return;
  const View scalar = allocateLocal(Buffer::Place::Scalar, value->type, name);
  emit(Assign{scalar.element(), declare(Buffer::Place::Argument, index, name, value).element()});
  setStorage(value, scalar);
}

int CudaEmitter::deviceOf(const ir::Value* value) const { return devices_.deviceOr(value, device()); }

bool CudaEmitter::keepsInRegisters(const ir::Shape& shape) const {
  if (interleaving_) return hasAtMost(shape, thresholds().mostRowElements);
  return level_ == Level::Thread && fitsRegisters(shape, thresholds());
}

bool CudaEmitter::mayBeRefused(const ir::Node& node) const { return mayCallVendor(*this, node); }

bool CudaEmitter::keepsCarryLocally(const ir::Type& type, const Buffer& final) const {
  const bool suitsBlock =
      level_ == Level::Block && final.place != Buffer::Place::State && hasLocalRoomFor(type);
  return final.isInGpuMemory() && (fitsRegisters(type.shape, thresholds()) || suitsBlock);
}

bool CudaEmitter::hasLocalRoomFor(const ir::Type& type) const {
  const int64_t room = (level_ == Level::Block ? kMostSharedBytes : kMostThreadBytes) - localBytes_;
  return level_ != Level::Host && room > 0 && hasAtMost(type.shape, room / 2 / ir::bytesOf(type.dtype));
}

View CudaEmitter::allocateStorage(const ir::Type& type, const std::string& name, bool /*dense*/) {
  if (level_ == Level::Thread && ir::elementCount(type.shape) == 1)
    return allocateLocal(Buffer::Place::Scalar, type, name);
  if (interleaving_) return allocateForThread(type, name);
  if (!hasLocalRoomFor(type)) return View::dense(allocateInWorkspace(type, name), type.shape);
  localBytes_ += kn::roundUp(std::max<int64_t>(type.bytes().constantTerm(), 1), sizeof(double));
  return allocateLocal(level_ == Level::Block ? Buffer::Place::Shared : Buffer::Place::Local, type, name);
}

Expr CudaEmitter::read(const View& scalar) {
  const Buffer& buffer = *scalar.buffer;
  if (level_ == Level::Thread || (!buffer.isInGpuMemory() && buffer.place != Buffer::Place::Shared))
    return scalar.element();
  const Variable* value = entry().declarations.add(Variable{buffer.name, buffer.dtype});
  if (level_ == Level::Host) {
    emit(Define{value, call("fetch", {Frame{}, buffer.device, scalar.pointer()})});
    leaveIfFailed();
  } else {
    emit(Define{value, scalar.element()});
    emit(barrier());  // Before any thread goes on to overwrite it.
  }
  return value;
}

void CudaEmitter::emitSweep(Sweep sweep, const std::string& name) {
  if (level_ == Level::Thread || isOnHost(sweep.outputs[0].access.view.buffer))
    return emitSerially(std::move(sweep));
  if (!options().optimize) flush();
  if (queued_ && queued_->takeEpilogue(sweep)) return;
  const GpuAxes axes = chooseGpuAxes(sweep, level_ == Level::Host, thresholds(), estimator());
  if (level_ == Level::Block) {
    std::optional<Block> product =
        emitBlockProduct(sweep, threads_, spareBytes_, thresholds(), entry().declarations);
    return emitInBlock(
        product ? std::move(*product) : emitGpuLoops(sweep, axes, threads_, entry().declarations).body,
        sweep.work());
  }
  if (axes.kind == GpuAxes::Kind::Scatter)
    return shareScatter(*this, sweep, [&] { queue(name, sweep, axes); });
  const bool hasParts = axes.kind == GpuAxes::Kind::Rows && axes.parts != 1;
  hasParts ? queueInParts(name, std::move(sweep), axes) : queue(name, std::move(sweep), axes);
}

void CudaEmitter::emitInBlock(Block statements, const Work& work) {
  emitWork(std::move(statements), work);
  emit(barrier());
}

void CudaEmitter::queue(const std::string& name, Sweep sweep, const GpuAxes& axes) {
  if (queued_ && queued_->take(name, sweep, axes, thresholds())) return;
  flush();
  queued_.emplace(name, std::move(sweep), axes, thresholds());
  queuedOrigin_ = context().origin;
}

/// One kernel finds the totals of the parts of each row, and another combines them.
void CudaEmitter::queueInParts(const std::string& name, Sweep sweep, const GpuAxes& axes) {
  const ir::Axes kept = ir::otherAxes(sweep.reducedAxes, sweep.extents.size());
  Sweep combining{.extents = keptExtents(sweep), .reducedAxes = {static_cast<int>(kept.size())}};
  combining.extents.push_back(axes.parts);
  for (Sweep::Output& output : sweep.outputs) {
    if (!output.combiner) continue;
    View& view = output.access.view;
    const View partials = allocateDense({totalDType(sweep, output, axes), combining.extents}, "partials");
    View total{view.buffer, {view.address.offset, ir::sizesAt(view.address.strides, kept)}};
    total.address.strides.emplace_back(0);
    combining.outputs.push_back({{total}, static_cast<int>(combining.terms.size()), output.combiner});
    combining.terms.push_back({Sweep::Term::Kind::Load, partials.buffer->dtype, {partials}});

    view = {partials.buffer, {0, std::vector<Size>(sweep.extents.size())}};
    for (size_t i = 0; i < kept.size(); ++i) view.address.strides[kept[i]] = partials.address.strides[i];
  }
  queue(name, std::move(sweep), axes);
  const GpuAxes combiningAxes = chooseCombiningAxes(combining, thresholds(), estimator());
  queue(name, std::move(combining), combiningAxes);
}

void CudaEmitter::flush() {
  if (!queued_) return;
  const KernelGroup group = *std::exchange(queued_, std::nullopt);
  const ir::Origin origin = std::exchange(context().origin, queuedOrigin_);
  const GpuAxes* axes = group.axes();
  chooseBySize(
      axes && axes->cutMargin ? *axes->cutMargin : -1, [&] { queueCutRows(group); },
      [&] { launchGroup(group); });
  context().origin = origin;
}

void CudaEmitter::launchGroup(const KernelGroup& group) {
  const Threads threads = newThreads(!group.needsLoneBlock());
  GpuLoops loops = group.loops(threads, entry().declarations);
  launchKernel(group.name(), {group.device(), loops.blocks, kn::kBlockThreads, Grid::Merging::Freely},
               threads, [&] { emitWork(std::move(loops.body), group.work()); });
}

/// Blocks cannot wait for each other, so each sweep gets launches of its own.
void CudaEmitter::queueCutRows(const KernelGroup& group) {
  context().origin.device = group.device();
  for (Sweep sweep : group.sweeps()) {
    if (std::ranges::any_of(sweep.outputs,
                            [](const Sweep::Output& output) { return output.combiner.has_value(); })) {
      const GpuAxes axes = cutRows(sweep, *group.axes(), thresholds());
      queueInParts(group.name(), std::move(sweep), axes);
    } else {
      sweep.reducedAxes.clear();
      emitSweep(std::move(sweep), group.name());
    }
  }
}

void CudaEmitter::chooseBySize(const Size& margin, const Action& large, const Action& small) {
  if (ir::provablyAtMost(margin, -1)) return small();
  if (ir::provablyAtMost(0, margin)) return large();
  const Action planned = [&] {
    context().isTaken = ir::minimum(context().isTaken, indicatorOf(upperBound(margin)));
    large();
  };
  emitEither(infix(margin, ">=", 0), planned, small);
}

void CudaEmitter::launchLoops(const std::string& name, const Work& work,
                              const std::function<void(GpuLoopWriter&)>& write) {
  const Threads threads = newThreads(true);
  GpuLoopWriter writer(threads, entry().declarations);
  write(writer);
  GpuLoops loops = writer.finish();
  launchKernel(name, {device(), loops.blocks, kn::kBlockThreads}, threads,
               [&] { emitWork(std::move(loops.body), work); });
}

void CudaEmitter::launchFunction(const std::string& name, const Size& blocks, const Work& work,
                                 const std::string& function, std::vector<Expr> arguments) {
  arguments.insert(arguments.begin(), call("wholeGrid", {}));
  launchKernel(name, {device(), ir::minimum(blocks, thresholds().mostRoutineBlocks), kn::kBlockThreads}, {},
               [&] { emitWork({Evaluate{call(function, arguments)}}, work); });
}

Threads CudaEmitter::newThreads(bool hasGrid) {
  const auto symbol = [&](const char* name) { return Size::symbol(entry().declarations.newSymbol(name)); };
  return hasGrid ? Threads{symbol("thread"), symbol("block"), symbol("blocks")} : Threads{symbol("thread")};
}

void CudaEmitter::launchKernel(const std::string& name, Grid grid, const Threads& threads,
                               const Action& body) {
  const Level level = grid.threads == 1 ? Level::Thread : Level::Block;
  launch(name, std::move(grid), [&] {
    for (const auto& [size, function] : {std::pair{threads.thread, "threadIndex"},
                                         {threads.block, "blockIndex"},
                                         {threads.blocks, "blockCount"}}) {
      if (const std::string* symbol = size.asSymbol()) emit(Bind{*symbol, call(function, {})});
    }
    level_ = level;
    threads_ = {threads.thread};
    localBytes_ = 0;
    spareBytes_ = thresholds().mostHeldBytes;
    body();
    level_ = Level::Host;
  });
}

void CudaEmitter::lowerRoutine(Storage& storage, const ir::Node& node) {
  if (node.op == ir::Op::Matmul && level_ == Level::Host && paysToCallBlas(node, thresholds())) {
    lowerBlasProduct(*this, storage, node);
  } else if (node.op == ir::Op::Matmul) {
    lowerProduct(storage, node);
  } else if (node.op == ir::Op::Transfer) {
    lowerTransfer(storage, node);
  } else if (level_ == Level::Host && isGridRoutine(node)) {
    lowerGridRoutine(*this, storage, node);
  } else {
    const Action ownKernel = [&] {
      const GpuRoutine& routine = gpuRoutineFor(node);
      RoutineCall made = routine.makeCall(*this, storage, node);
      if (routine.scratchBytes) made.arguments.push_back(scratch(routine.scratchBytes(node)));
      callDeviceFunction(kernelNameOf(node), std::move(made), node, routine.blocks(node));
    };
    level_ == Level::Host ? lowerByVendorOr(*this, storage, node, ownKernel) : ownKernel();
  }
  if (ir::guardsIn(node.attribute).any()) guardProduct(*this, node);
}

void CudaEmitter::callDeviceFunction(const std::string& kernel, RoutineCall made, const ir::Node& node,
                                     const Size& blocks, Grid::Merging merging) {
  made.arguments.insert(made.arguments.begin(), call(level_ == Level::Host ? "wholeGrid" : "ownBlock", {}));
  const Block body = {Evaluate{call(made.function, std::move(made.arguments))}};
  const Work work = routineWork(node, made.flops);
  if (level_ == Level::Block) return emitInBlock(body, work);
  const Grid grid{device(), ir::minimum(blocks, thresholds().mostRoutineBlocks), kn::kBlockThreads, merging};
  launchKernel(kernel, grid, {}, [&] { emitWork(body, work); });
}

void CudaEmitter::lowerProduct(Storage& storage, const ir::Node& node) {
  Product product{inMemory(node.operand(0)),        inMemory(node.operand(1)),
                  storage.place(node.result(), {}), node.result()->shape(),
                  node.operand(0)->shape().back(),  &node};
  if (level_ == Level::Block) {
    const auto [sweep, axes] = asSum(product, estimator());
    return emitInBlock(emitGpuLoops(sweep, axes, threads_, entry().declarations).body, productWork(node));
  }
  if (streamsNarrowMatrix(node, thresholds()))
    return emitSweep(asSum(product, estimator()).sweep, kernelNameOf(node));
  flush();
  queued_.emplace(kernelNameOf(node), std::move(product));
  queuedOrigin_ = node.origin;
}

void CudaEmitter::lowerTransfer(Storage& storage, const ir::Node& node) {
  ir::Value* value = node.operand(0);
  const int source = devices_.of(value);
  if (source == DeviceMap::kHost) {
    const ir::Values& parameters = function_.body->parameters;
    const int argument = std::find(parameters.begin(), parameters.end(), value) - parameters.begin();
    std::vector<Upload>& uploads = entry().layout.uploads;
    storage.settle(node.result(),
                   declare(Buffer::Place::Argument, function_.arguments.size() + uploads.size(),
                           function_.arguments[argument].name, node.result()));
    uploads.push_back({argument, device()});
    return;
  }
  const View to = storage.place(node.result(), {.dense = true});
  if (const auto view = viewOf(value); !view || !view->buffer->isInGpuMemory()) return copy(value, to);
  const View from = onDevice(source, [&] { return inDenseMemory(value); });
  launch(kernelNameOf(node), {}, [&] {
    noteWork({0, 2 * value->type.bytes(), {&node}});
    emit(Evaluate{call("transfer", {Frame{}, device(), to.pointer(true), source, from.pointer(),
                                    ir::elementCount(value->shape())})});
  });
}

void CudaEmitter::chooseResidency(const ir::Node& control, const std::function<void(int)>& resident,
                                  const Action& onHost) {
  const auto residency = level_ == Level::Host ? residencyOf(control, devices_, thresholds()) : std::nullopt;
  if (!residency) return onHost();
  const Action inKernel = [&] {
    enterKernels(control, [&] { resident(residency->needsOneThread ? 1 : kn::kBlockThreads); });
  };
  if (ir::provablyAtMost(0, residency->margin)) return inKernel();
  emitEither(infix(residency->margin, ">=", 0), inKernel, onHost);
}

void CudaEmitter::emitLoop(const ir::Node& loop, const std::string& name,
                           const std::function<void(bool)>& steps) {
  const EnclosingLoop here{loop, context().block, enclosingLoop_};
  const Setting<const EnclosingLoop*> inside(enclosingLoop_, &here);
  const auto resident = [&](int threads) {
    launchKernel(name, {device(), 1, threads, Grid::Merging::AsLoop},
                 threads == 1 ? Threads{} : newThreads(false), [&] { steps(true); });
  };
  chooseResidency(loop, resident, [&] { steps(level_ == Level::Block); });
}

}  // namespace kiln::schedule
