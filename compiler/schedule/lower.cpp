#include "compiler/schedule/lower.h"

#include "compiler/schedule/cpu/cpu_emitter.h"
#include "compiler/schedule/cuda/cuda_emitter.h"
#include "compiler/schedule/cuda/device_threads.h"
#include "compiler/schedule/cuda/split_transfers.h"
#include "compiler/schedule/loop_ir/lifetimes.h"
#include "compiler/schedule/lowering/interruption.h"
#include "compiler/schedule/lowering/lower_region.h"

namespace kiln::schedule {
namespace {

using Place = Buffer::Place;

void lowerFunction(const ir::Module& module, const ir::Function& function, Emitter&& emitter) {
  Entry& entry = emitter.entry();
  entry.name = function.name;
  entry.symbols = function.symbols();
  entry.origin.span = function.span;
  emitter.context().origin = entry.origin;

  const ir::Region& body = *function.body;
  for (size_t i = 0; i < function.arguments.size(); ++i)
    emitter.receiveArgument(i, function.arguments[i].name, body.parameters[i]);
  std::unordered_map<int, View> stored;
  for (size_t i = 0; i < function.reads.size(); ++i) {
    const int tensor = function.reads[i];
    const ir::Value* value = body.parameters[function.arguments.size() + i];
    emitter.setStorage(
        value, stored[tensor] = emitter.declare(Place::State, tensor, module.stored[tensor].name, value));
  }
  std::vector<Destination> destinations;
  destinations.reserve(body.results.size());
  for (size_t i = 0; i < function.results.size(); ++i) {
    destinations.push_back(
        {emitter.declare(Place::Result, i, function.results[i].name, body.results[i]), true});
  }
  for (const int tensor : function.writes) destinations.push_back({stored.at(tensor)});

  lowerRegion(emitter, body, destinations);
  emitter.flush();
  addPollsAndCommit(entry.body, emitter.finish(emitter.undoLogs().undoableStatements()));
  emitter.undoLogs().finish();
  entry.work = emitter.work();
  splitTransfers(entry);
  assignLifetimes(entry.body, entry.layout.workspace);
  addDeviceThreads(entry);
}

void numberKernels(Block& block, int& count) {
  for (Statement& statement : block) {
    if (auto* launch = std::get_if<Launch>(&statement)) launch->number = ++count;
    for (Block* inner : blocksOf(statement)) numberKernels(*inner, count);
  }
}

}  // namespace

Program lower(const ir::Module& module, const LowerOptions& options) {
  Program program{.target = options.target};
  for (const ir::Function& function : module.functions) {
    Entry& entry = program.entries.emplace_back();
    options.target.kind == TargetKind::Cuda
        ? lowerFunction(module, function, CudaEmitter(entry, options, module, function))
        : lowerFunction(module, function, CpuEmitter(entry, options));
  }
  int kernelCount = 0;
  for (Entry& entry : program.entries) numberKernels(entry.body, kernelCount);
  return program;
}

}  // namespace kiln::schedule
