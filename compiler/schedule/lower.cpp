#include "compiler/schedule/lower.h"

#include "compiler/schedule/lifetimes.h"
#include "compiler/schedule/lower_region.h"

namespace kiln::schedule {
namespace {

using Place = Buffer::Place;

void lowerFunction(const ir::Module& module, const ir::Function& function, const LowerOptions& options,
                   Entry& entry) {
  entry.name = function.name;
  entry.symbols = function.symbols();
  Emitter emitter(entry, options);
  entry.origin.span = function.span;
  emitter.context().origin = entry.origin;
  const auto declare = [&](Place place, int index, const std::string& name, const ir::Value* value) {
    const Buffer* buffer = entry.declarations.add(Buffer{place, value->dtype(), name, index});
    emitter.emit(Allocate{buffer});
    return View::dense(buffer, value->shape());
  };

  const ir::Region& body = *function.body;
  for (size_t i = 0; i < function.arguments.size(); ++i) {
    emitter.setStorage(body.parameters[i],
                       declare(Place::Argument, i, function.arguments[i].name, body.parameters[i]));
  }
  std::unordered_map<int, View> stored;
  for (size_t i = 0; i < function.reads.size(); ++i) {
    const int tensor = function.reads[i];
    const ir::Value* value = body.parameters[function.arguments.size() + i];
    emitter.setStorage(value,
                       stored[tensor] = declare(Place::State, tensor, module.stored[tensor].name, value));
  }
  std::vector<Destination> destinations;
  destinations.reserve(body.results.size());
  for (size_t i = 0; i < function.results.size(); ++i) {
    destinations.push_back({declare(Place::Result, i, function.results[i].name, body.results[i]), true});
  }
  for (const int tensor : function.writes) destinations.push_back({stored.at(tensor)});

  lowerRegion(emitter, body, destinations);
  entry.work = emitter.work();
  assignLifetimes(entry.body, entry.layout.workspace);
}

void numberKernels(Block& block, int& count) {
  for (Statement& statement : block) {
    if (auto* launch = std::get_if<Launch>(&statement)) launch->number = ++count;
    for (Block* inner : blocksOf(statement)) numberKernels(*inner, count);
  }
}

}  // namespace

Program lower(const ir::Module& module, const LowerOptions& options) {
  Program program;
  for (const ir::Function& function : module.functions)
    lowerFunction(module, function, options, program.entries.emplace_back());
  int kernelCount = 0;
  for (Entry& entry : program.entries) numberKernels(entry.body, kernelCount);
  return program;
}

}  // namespace kiln::schedule
