// The part of `CudaEmitter` that spares the host from waiting for its devices.

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/cuda/cuda_emitter.h"
#include "compiler/schedule/cuda/footprint.h"
#include "compiler/schedule/cuda/gates.h"
#include "compiler/schedule/cuda/merge_launches.h"

namespace kiln::schedule {
namespace {

/// A GPU may take a tenth of a second over so many additions: in loops, which one thread may run, or else.
constexpr int64_t kLongLoopWork = int64_t{1} << 25;
constexpr int64_t kLongWork = int64_t{1} << 36;

/// Whether data decides for how long a loop or a tile runs, or any inside it.
bool lastsAsDataSays(const ir::Node& control) {
  bool found = false;
  const auto visit = [&](const ir::Node& node) {
    if (node.op == ir::Op::Tile) found |= !ir::knownSize(ir::Tile::of(node).nextEnd);
    if (node.op != ir::Op::Loop) return;
    const ir::Loop loop = ir::Loop::of(node);
    found |= loop.mayBreak() || !ir::knownSize(loop.count);
  };
  visit(control);
  ir::forEachNode(*control.regions[0], visit);
  return found;
}

bool mayFailAnywhere(const ir::Function& function) {
  return std::ranges::any_of(function.body->nodes, [](const ir::Node* node) { return ir::mayFail(*node); });
}

/// Whether a call takes long enough for anyone to interrupt it.
Expr mayRunLong(const ir::Function& function) try {
  ir::Size inLoops, elsewhere;
  for (const ir::Node* node : function.body->nodes) {
    if (ir::holdsUnboundedLoop(*node)) return flag(true);
    (ir::holdsLoop(*node) ? inLoops : elsewhere) += analysis::workOf(*node);
  }
  return infix(infix(inLoops, ">", kLongLoopWork), "||", infix(elsewhere, ">", kLongWork));
} catch (const ir::SizeOverflow&) {
  return flag(true);
}

}  // namespace

bool CudaEmitter::keepsOnHost(const ir::Value* value) const {
  return level_ == Level::Host && hostValues_.contains(value);
}

bool CudaEmitter::mustFetch(const View& scalar) const {
  return level_ == Level::Host && scalar.buffer->isInGpuMemory();
}

/// The copy of a small one can join another launch.
bool CudaEmitter::swapsCarries(const ir::Shape& shape) const {
  return level_ == Level::Host && options().optimize && !hasAtMost(shape, thresholds().mostSmallPositions);
}

void CudaEmitter::emitPieces(const ir::Node& tile, const ir::Size& end, const Action& pieces) {
  const ir::Value* fetched = ir::Tile::of(tile).end;
  if (level_ != Level::Host || hostValues_.knows(fetched)) return pieces();
  const View copy = allocateOnHost(fetched->type, "end");
  assign(copy, end);
  withStorage(fetched, copy, pieces);
}

/// The host does not wait to hear how a kernel's check went.
void CudaEmitter::emitCheck(const ir::Node& node, const Action& check) {
  const auto isKnown = [&](const ir::Value* value) { return hostValues_.knows(value); };
  if (level_ != Level::Host || std::ranges::all_of(node.operands, isKnown)) return check();
  launchKernel("check", {device(), 1, 1, Grid::Merging::Freely}, {}, [&] {
    check();
    std::get<If>(context().block->back()).then.pop_back();  // It must not leave a kernel that it shares.
  });
}

void CudaEmitter::enterKernels(const ir::Node& control, const Action& kernels) {
  // Kernels go on after a failed check, and these might never end on such data.
  const bool needsChecks = lastsAsDataSays(control) && mayFailAnywhere(function_);
  const bool isOnlyDevice = entry().layout.workspace.deviceCount() == 1;
  if (needsChecks && !isOnlyDevice) {
    emit(Evaluate{call("awaitChecks", {Frame{}})});
    leaveIfFailed();
  }
  withTablesUploaded(ir::inputsOf(control), [&] {
    flush();
    Block& block = *context().block;
    const size_t first = block.size();
    kernels();
    if (needsChecks && isOnlyDevice) addGates(std::span(block).subspan(first), Gate::AmidChecks);
  });
}

/// Kernels get the host's scalars as parameters, but need their own copies of its tables.
void CudaEmitter::withTablesUploaded(ir::Values inputs, const Action& action) {
  const auto table = std::ranges::find_if(inputs, [&](const ir::Value* input) {
    const auto view = storageOf(input);
    return view && view->buffer->place == Buffer::Place::Host;
  });
  if (table == inputs.end()) return action();
  const ir::Value* value = *table;
  const View copy = allocateDense(value->type, value->name);
  emit(Evaluate{call("upload", {Frame{}, device(), copy.pointer(true), storageOf(value)->pointer(),
                                ir::elementCount(value->shape())})});
  withStorage(value, copy, [&] { withTablesUploaded(std::move(inputs), action); });
}

Commit CudaEmitter::finish(size_t undoable) {
  Block& body = entry().body;
  const size_t firstWrite = std::find_if(body.begin() + undoable, body.end(), writesState) - body.begin();
  const std::span committed = std::span(body).subspan(firstWrite);
  const bool hasChecks = std::ranges::any_of(body, [&](const Statement& statement) {
    return Footprint(statement, entry().layout.workspace).hasChecks();
  });
  const bool awaitsChecks = hasChecks && !committed.empty() &&
                            (entry().layout.workspace.deviceCount() > 1 || !onlyKernelsWriteState(committed));
  if (hasChecks && !awaitsChecks) addGates(committed, Gate::AfterChecks);

  size_t earliest = awaitsChecks ? firstWrite : undoable;
  if (options().optimize) earliest = mergeLaunches(entry(), earliest);
  if (hostElements() != 0) {
    const Block reserve = nested([&] {
      emit(Evaluate{call("reserveHostTables", {Frame{}, hostElements()})});
      leaveIfFailed();
    });
    body.insert(body.begin(), reserve.begin(), reserve.end());
    if (earliest > 0) earliest += reserve.size();
  }
  return {earliest, {flag(awaitsChecks), mayRunLong(function_)}};
}

}  // namespace kiln::schedule
