#include "compiler/schedule/loop_ir/lifetimes.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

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
        depthOf_[allocate->buffer] = loops_.size();
        unused_.insert(allocate->buffer);
      }
      // A kernel is one moment too: its workers, and its restricted pointers, assume that nothing overlaps.
      const bool repeats =
          std::holds_alternative<For>(statement) || std::holds_alternative<Launch>(statement);
      if (repeats) loops_.push_back({now_});
      forEachLeaf(statement, [&](const Expr& leaf) {
        if (const auto* element = std::get_if<Element>(&leaf)) use(element->buffer);
        if (const auto* pointer = std::get_if<Pointer>(&leaf)) use(pointer->buffer);
      });
      for (const Block* inner : blocksOf(statement)) walk(*inner);
      if (!repeats) continue;
      for (const int buffer : loops_.back().used) workspace_.buffers[buffer].lifetime.last = now_;
      loops_.pop_back();
    }
  }

 private:
  struct OpenLoop {
    int start;
    std::vector<int> used;  // The buffers from just outside it.
  };

  void use(const Buffer* buffer) {
    if (buffer->place != Buffer::Place::Workspace) return;
    Lifetime& lifetime = workspace_.buffers[buffer->index].lifetime;
    const size_t depth = depthOf_.at(buffer);
    OpenLoop* around = depth < loops_.size() ? &loops_[depth] : nullptr;
    if (unused_.erase(buffer) > 0) lifetime.first = around ? around->start : now_;
    lifetime.last = now_;
    if (around) around->used.push_back(buffer->index);
  }

  Workspace& workspace_;
  int now_ = 0;
  std::unordered_map<const Buffer*, size_t> depthOf_;
  std::unordered_set<const Buffer*> unused_;
  std::vector<OpenLoop> loops_;
};

/// Interleaved elements of different sizes deal the same bytes to different threads, which do not wait for
/// each other. So only the buffers of the commonest size share their places.
void keepElementSizesApart(Workspace& workspace, int arena) {
  std::map<int64_t, int> counts;
  for (const WorkspaceBuffer& buffer : workspace.buffers)
    if (buffer.arena == arena) ++counts[ir::bytesOf(buffer.type.dtype)];
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; });
  for (WorkspaceBuffer& buffer : workspace.buffers) {
    if (buffer.arena == arena && ir::bytesOf(buffer.type.dtype) != commonest->first)
      buffer.lifetime = workspace.arenas[arena].lifetime;
  }
}

}  // namespace

void assignLifetimes(const Block& body, Workspace& workspace) {
  LifetimeWalk(workspace).walk(body);
  for (int i = 0; i < std::ssize(workspace.arenas); ++i) {
    Arena& arena = workspace.arenas[i];
    if (arena.holder >= 0) arena.lifetime = workspace.buffers[arena.holder].lifetime;
    if (arena.isInterleaved) keepElementSizesApart(workspace, i);
  }
}

}  // namespace kiln::schedule
