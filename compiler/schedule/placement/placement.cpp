#include "compiler/schedule/placement/placement.h"

#include <limits>
#include <map>

#include "compiler/schedule/placement/stacking_order.h"

namespace kiln::schedule {
namespace {

/// The end of the memory in use at each moment, as formulas.
class Skyline {
 public:
  explicit Skyline(SizeCompiler& sizes) : sizes_(sizes) {
    heights_[std::numeric_limits<int>::min()] = sizes.constant(0);
  }

  /// Returns the buffer's offset. Its end hides all that it rests on, so no height is looked at twice.
  Slot drop(Lifetime lifetime, Slot bytes) {
    const auto first = splitAt(lifetime.first);
    const auto end = splitAt(lifetime.last + 1);
    const Slot offset = highest(first, end);
    heights_.erase(std::next(first), end);
    first->second = sizes_.apply(SizeOp::Add, offset, bytes);
    return offset;
  }

  Slot top() { return highest(heights_.begin(), heights_.end()); }

 private:
  using Heights = std::map<int, Slot>;

  Heights::iterator splitAt(int moment) {
    return heights_.emplace(moment, std::prev(heights_.upper_bound(moment))->second).first;
  }

  Slot highest(Heights::iterator from, Heights::iterator end) {
    Slot height = from->second;
    while (++from != end) height = sizes_.apply(SizeOp::Maximum, height, from->second);
    return height;
  }

  SizeCompiler& sizes_;
  Heights heights_;
};

struct Tenant {
  int buffer;
  Lifetime lifetime;
  Slot bytes;
};

/// Returns the arena's size.
Slot placeArena(const std::vector<Tenant>& tenants, SizeCompiler& sizes, std::vector<Slot>& offsets) {
  std::vector<Slab> slabs;
  slabs.reserve(tenants.size());
  for (const Tenant& tenant : tenants) slabs.push_back({tenant.lifetime, sizes.typicalValue(tenant.bytes)});
  Skyline skyline(sizes);
  for (const int i : stackingOrder(slabs))
    offsets[tenants[i].buffer] = skyline.drop(tenants[i].lifetime, tenants[i].bytes);
  return skyline.top();
}

/// How many of each arena there are in the whole workspace.
std::vector<Slot> countCopies(const Workspace& workspace, SizeCompiler& sizes) {
  std::vector<Slot> copies(workspace.deviceCount(), sizes.constant(1));
  const std::vector<Arena>& arenas = workspace.arenas;
  for (size_t i = copies.size(); i < arenas.size(); ++i) {
    copies.push_back(sizes.apply(SizeOp::Multiply, copies[arenas[i].parent], sizes.extent(arenas[i].copies)));
  }
  return copies;
}

}  // namespace

Placement placeBuffers(const Workspace& workspace, SizeCompiler& sizes) {
  const std::vector<Arena>& arenas = workspace.arenas;
  const std::vector<Slot> copies = countCopies(workspace, sizes);
  const Slot zero = sizes.constant(0);
  const Slot alignment = sizes.constant(kWorkspaceAlignment);
  const int bufferCount = workspace.buffers.size();
  Placement placement = {std::vector(bufferCount, zero), std::vector(bufferCount, zero),
                         std::vector(arenas.size(), zero)};

  std::vector<bool> isHolder(bufferCount);
  for (size_t i = workspace.deviceCount(); i < arenas.size(); ++i) isHolder[arenas[i].holder] = true;
  std::vector<std::vector<Tenant>> tenants(arenas.size());
  for (int i = 0; i < bufferCount; ++i) {
    if (isHolder[i]) continue;
    const WorkspaceBuffer& buffer = workspace.buffers[i];
    const Slot bytes = sizes.bytes(buffer.type);
    placement.totalBytes[i] = sizes.apply(SizeOp::Multiply, bytes, copies[buffer.arena]);
    tenants[buffer.arena].push_back({i, buffer.lifetime, sizes.apply(SizeOp::RoundUp, bytes, alignment)});
  }

  for (int i = arenas.size() - 1; i >= 0; --i) {
    placement.arenaBytes[i] = placeArena(tenants[i], sizes, placement.offsets);
    if (arenas[i].parent < 0) continue;
    const Slot bytes = sizes.apply(SizeOp::Multiply, placement.arenaBytes[i], sizes.extent(arenas[i].copies));
    tenants[arenas[i].parent].push_back({arenas[i].holder, arenas[i].lifetime, bytes});
  }
  return placement;
}

}  // namespace kiln::schedule
