#include "compiler/schedule/placement/placement.h"

#include <algorithm>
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

/// Two buffers, the second of which continues the first.
struct Pair {
  Tenant first;
  Tenant second;
  Slot isSame;

  Tenant joined() const { return {first.buffer, {first.lifetime.first, second.lifetime.last}, first.bytes}; }
};

struct Tenancy {
  std::vector<Tenant> singles;
  std::vector<Pair> pairs;
};

class ArenaPlacer {
 public:
  ArenaPlacer(SizeCompiler& sizes, std::vector<Slot>& offsets) : sizes_(sizes), offsets_(offsets) {}

  /// Returns the arena's size. No one order suits both a call that keeps everything and one that replays, so
  /// both are worked out.
  Slot place(const Tenancy& tenancy) {
    const Layout keeping = keepAll(tenancy);
    if (tenancy.pairs.empty()) {
      for (const auto& [buffer, offset] : keeping.offsets) offsets_[buffer] = offset;
      return keeping.bytes;
    }
    Slot keepsAll = sizes_.constant(1);
    for (const Pair& pair : tenancy.pairs) keepsAll = sizes_.apply(SizeOp::Minimum, keepsAll, pair.isSame);
    const Layout replaying = keepSome(tenancy);
    for (const auto& [buffer, offset] : keeping.offsets)
      offsets_[buffer] = choose(keepsAll, offset, replaying.offsets.at(buffer));
    return choose(keepsAll, keeping.bytes, replaying.bytes);
  }

 private:
  struct Layout {
    std::map<int, Slot> offsets;
    Slot bytes = 0;
  };

  Slot unless(Slot condition, Slot value) {
    const Slot negated = sizes_.apply(SizeOp::Multiply, condition, sizes_.constant(-1));
    return sizes_.apply(SizeOp::Multiply, sizes_.apply(SizeOp::Add, negated, sizes_.constant(1)), value);
  }

  Slot choose(Slot condition, Slot then, Slot otherwise) {
    if (then == otherwise) return then;
    return sizes_.apply(SizeOp::Add, sizes_.apply(SizeOp::Multiply, condition, then),
                        unless(condition, otherwise));
  }

  Layout pile(Skyline skyline, const std::vector<Tenant>& tenants) {
    std::vector<Slab> slabs;
    slabs.reserve(tenants.size());
    for (const Tenant& tenant : tenants)
      slabs.push_back({tenant.lifetime, sizes_.typicalValue(tenant.bytes)});
    Layout layout;
    for (const int i : stackingOrder(slabs))
      layout.offsets[tenants[i].buffer] = skyline.drop(tenants[i].lifetime, tenants[i].bytes);
    layout.bytes = skyline.top();
    return layout;
  }

  Layout keepAll(const Tenancy& tenancy) {
    std::vector<Tenant> tenants = tenancy.singles;
    for (const Pair& pair : tenancy.pairs) tenants.push_back(pair.joined());
    Layout layout = pile(Skyline(sizes_), tenants);
    for (const Pair& pair : tenancy.pairs)
      layout.offsets[pair.second.buffer] = layout.offsets[pair.first.buffer];
    return layout;
  }

  /// What is kept lies at the bottom, the longest lived lowest, so that it leaves no gap where it is absent.
  Layout keepSome(const Tenancy& tenancy) {
    std::vector<Pair> pairs = tenancy.pairs;
    std::ranges::sort(pairs, {}, [](const Pair& pair) {
      return std::pair(pair.first.lifetime.first - pair.second.lifetime.last, pair.first.buffer);
    });
    Skyline skyline(sizes_);
    std::vector<Slot> keptAt;
    std::vector<Tenant> tenants = tenancy.singles;
    for (const Pair& pair : pairs) {
      keptAt.push_back(skyline.drop(pair.joined().lifetime,
                                    sizes_.apply(SizeOp::Multiply, pair.isSame, pair.first.bytes)));
      for (const Tenant& half : {pair.first, pair.second})
        tenants.push_back({half.buffer, half.lifetime, unless(pair.isSame, half.bytes)});
    }
    Layout layout = pile(skyline, tenants);
    for (size_t i = 0; i < pairs.size(); ++i) {
      for (const int buffer : {pairs[i].first.buffer, pairs[i].second.buffer})
        layout.offsets[buffer] = choose(pairs[i].isSame, keptAt[i], layout.offsets[buffer]);
    }
    return layout;
  }

  SizeCompiler& sizes_;
  std::vector<Slot>& offsets_;
};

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

  const auto tenantOf = [&](int i) {
    const WorkspaceBuffer& buffer = workspace.buffers[i];
    return Tenant{i, buffer.lifetime, sizes.apply(SizeOp::RoundUp, sizes.bytes(buffer.type), alignment)};
  };
  std::vector<bool> isPlaced(bufferCount);
  for (size_t i = workspace.deviceCount(); i < arenas.size(); ++i) isPlaced[arenas[i].holder] = true;
  std::vector<Tenancy> tenancies(arenas.size());
  for (int i = 0; i < bufferCount; ++i) {
    const WorkspaceBuffer& buffer = workspace.buffers[i];
    if (isPlaced[i]) continue;
    placement.totalBytes[i] = sizes.apply(SizeOp::Multiply, sizes.bytes(buffer.type), copies[buffer.arena]);
    if (!buffer.continues) continue;
    const auto& [first, isSame] = *buffer.continues;
    tenancies[buffer.arena].pairs.push_back({tenantOf(first), tenantOf(i), sizes.compile(isSame)});
    placement.totalBytes[i] =
        sizes.apply(SizeOp::Multiply, placement.totalBytes[i], sizes.compile(1 - isSame));
    isPlaced[first] = isPlaced[i] = true;
  }
  for (int i = 0; i < bufferCount; ++i)
    if (!isPlaced[i]) tenancies[workspace.buffers[i].arena].singles.push_back(tenantOf(i));

  for (int i = arenas.size() - 1; i >= 0; --i) {
    placement.arenaBytes[i] = ArenaPlacer(sizes, placement.offsets).place(tenancies[i]);
    if (arenas[i].parent < 0) continue;
    const Slot bytes = sizes.apply(SizeOp::Multiply, placement.arenaBytes[i], sizes.extent(arenas[i].copies));
    tenancies[arenas[i].parent].singles.push_back({arenas[i].holder, arenas[i].lifetime, bytes});
  }
  return placement;
}

}  // namespace kiln::schedule
