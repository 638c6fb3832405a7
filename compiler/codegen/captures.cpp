#include "compiler/codegen/captures.h"

#include <unordered_map>
#include <unordered_set>

#include "compiler/support/overloaded.h"

namespace kiln::codegen {
namespace {

using namespace schedule;

class CaptureWalk {
 public:
  Captures take() { return std::move(captures_); }

  void walk(const Block& block) {
    for (const Statement& statement : block) {
      forEachLeaf(statement, [&](const Expr& leaf) { useLeaf(leaf); });
      std::visit(Overloaded{[&](const Allocate& allocate) { own_.insert(allocate.buffer); },
                            [&](const Bind& bind) { knownSymbols_.insert(bind.symbol); },
                            [&](const For& loop) { knownSymbols_.insert(loop.symbol); },
                            [&](const Assign& assign) {
                              if (const auto* element = std::get_if<Element>(&assign.target))
                                use(element->buffer, true);
                            },
                            [&](const Launch& launch) {
                              if (const auto* range = std::get_if<SharedRange>(&launch.sharing))
                                knownSymbols_.insert({range->begin, range->end});
                              if (const auto* tasks = std::get_if<SharedTasks>(&launch.sharing))
                                knownSymbols_.insert(tasks->task);
                            },
                            [](const auto&) {}},
                 statement.alternatives());
      for (const Block* inner : blocksOf(statement)) walk(*inner);
    }
  }

 private:
  void useLeaf(const Expr& leaf) {
    std::visit(
        Overloaded{[&](const ir::Size& size) { use(size); },
                   [&](const Element& element) { use(element.buffer, false), use(element.offset); },
                   [&](const Pointer& pointer) { use(pointer.buffer, pointer.writes), use(pointer.offset); },
                   [&](const Frame&) { captures_.frame = true; }, [](const auto&) {}},
        leaf.alternatives());
  }

  void use(const ir::Size& size) {
    std::set<std::string> symbols;
    ir::collectSymbols(size, symbols);
    for (const std::string& symbol : symbols) {
      if (knownSymbols_.insert(symbol).second) captures_.symbols.push_back(symbol);
    }
  }

  void use(const Buffer* buffer, bool writes) {
    if (buffer->place == Buffer::Place::Constant || own_.contains(buffer)) return;
    const auto [place, isNew] = places_.try_emplace(buffer, captures_.buffers.size());
    if (isNew) captures_.buffers.push_back({buffer, false});
    captures_.buffers[place->second].writes |= writes;
  }

  Captures captures_;
  std::unordered_set<const Buffer*> own_;
  std::unordered_set<std::string> knownSymbols_;
  std::unordered_map<const Buffer*, size_t> places_;
};

}  // namespace

Captures capturesOf(const schedule::Block& block) {
  CaptureWalk walk;
  walk.walk(block);
  return walk.take();
}

}  // namespace kiln::codegen
