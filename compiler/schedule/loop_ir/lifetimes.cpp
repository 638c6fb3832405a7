#include "compiler/schedule/loop_ir/lifetimes.h"

#include <unordered_map>

namespace kiln::schedule {
namespace {

class LifetimeWalk {
 public:
  explicit LifetimeWalk(Workspace& workspace) : workspace_(workspace) {}

  void walk(const Block& block) {
    for (const Statement& statement : block) {
      ++now_;
      const auto* allocate = std::get_if<Allocate>(&statement);
      if (allocate && allocate->buffer->place == Buffer::Place::Workspace) {
        workspace_.buffers[allocate->buffer->index].lifetime = {now_, now_};
        depthOf_[allocate->buffer] = usedInLoop_.size();
      }
      // A kernel is one moment too: its workers, and its restricted pointers, assume that nothing overlaps.
      const bool repeats =
          std::holds_alternative<For>(statement) || std::holds_alternative<Launch>(statement);
      if (repeats) usedInLoop_.emplace_back();
      forEachLeaf(statement, [&](const Expr& leaf) {
        if (const auto* element = std::get_if<Element>(&leaf)) use(element->buffer);
        if (const auto* pointer = std::get_if<Pointer>(&leaf)) use(pointer->buffer);
      });
      for (const Block* inner : blocksOf(statement)) walk(*inner);
      if (!repeats) continue;
      for (const int buffer : usedInLoop_.back()) workspace_.buffers[buffer].lifetime.last = now_;
      usedInLoop_.pop_back();
    }
  }

 private:
  void use(const Buffer* buffer) {
    if (buffer->place != Buffer::Place::Workspace) return;
    workspace_.buffers[buffer->index].lifetime.last = now_;
    const size_t depth = depthOf_.at(buffer);
    if (depth < usedInLoop_.size()) usedInLoop_[depth].push_back(buffer->index);
  }

  Workspace& workspace_;
  int now_ = 0;
  std::unordered_map<const Buffer*, size_t> depthOf_;
  std::vector<std::vector<int>> usedInLoop_;  // For each open loop, the buffers from just outside it.
};

}  // namespace

void assignLifetimes(const Block& body, Workspace& workspace) {
  LifetimeWalk(workspace).walk(body);
  for (Arena& arena : workspace.arenas) {
    if (arena.holder >= 0) arena.lifetime = workspace.buffers[arena.holder].lifetime;
  }
}

}  // namespace kiln::schedule
