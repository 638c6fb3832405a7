#include "compiler/schedule/cuda/split_transfers.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/schedule/cuda/host_calls.h"

namespace kiln::schedule {
namespace {

/// A part of the workspace that is no larger is worth holding until the end of its block.
constexpr int64_t kMostHeldBytes = 64 << 10;

/// The places of its operands: `transfer(frame, target, to, source, from, count)`.
constexpr size_t kSourceOperand = 3;
constexpr size_t kSourcePointerOperand = 4;

/// A transfer is a host function of its own, so that a profile can time it.
Apply* transferIn(Statement& statement) {
  auto* launch = std::get_if<Launch>(&statement);
  if (launch && launch->body.size() == 1) return transferIn(launch->body.front());
  return calls(statement, "transfer") ? frameCallIn(statement) : nullptr;
}

class TransferSplitter {
 public:
  explicit TransferSplitter(EntryLayout& layout) : layout_(layout) {}

  void split(Block& block) {
    std::vector<Block> offers(block.size() + 1);  // Before the statement at each place.
    std::vector<Block> releases(block.size() + 1);
    for (size_t at = 0; at < block.size(); ++at) {
      if (Apply* transfer = transferIn(block[at])) {
        const Expr source = transfer->operands[kSourceOperand];
        const Pointer from = std::get<Pointer>(transfer->operands[kSourcePointerOperand]);
        const Ordinal offered{layout_.mailboxCount++};
        const Ordinal copied{layout_.mailboxCount++};
        transfer->operands.insert(transfer->operands.end(), {offered, copied});
        offers[placeOfOffer(block, at, *from.buffer)].push_back(
            hostCall(block[at], "offer", {source, offered}));
        releases[placeOfRelease(block, at, *from.buffer)].push_back(
            hostCall(block[at], "release", {source, copied, Pointer{from.buffer, 0}}));
      } else if (!gridOf(block[at])) {
        for (Block* inner : blocksOf(block[at])) split(*inner);
      }
    }
    Block old = std::exchange(block, {});
    for (size_t at = 0; at <= old.size(); ++at) {
      // An offer never blocks, so it goes before any release that might.
      std::ranges::move(offers[at], std::back_inserter(block));
      std::ranges::move(releases[at], std::back_inserter(block));
      if (at < old.size()) block.push_back(std::move(old[at]));
    }
  }

 private:
  size_t placeOfOffer(const Block& block, size_t transfer, const Buffer& source) const {
    size_t at = transfer;
    while (at > 0 && mayCross(block[at - 1], source)) --at;
    return at;
  }

  size_t placeOfRelease(const Block& block, size_t transfer, const Buffer& source) const {
    size_t at = transfer + 1;
    while (at < block.size() && isCheapToHold(source) && mayCross(block[at], source)) ++at;
    return at;
  }

  bool isCheapToHold(const Buffer& buffer) const {
    return buffer.place != Buffer::Place::Workspace ||
           ir::provablyAtMost(layout_.workspace.buffers[buffer.index].type.bytes(), kMostHeldBytes);
  }

  /// A break would skip one step and not the others. A return ends the call, which then waits for everything.
  bool mayCross(const Statement& statement, const Buffer& source) const {
    return !mayBreakOut(statement) &&
           !containsStatement(statement, [&](const Statement& inner) { return writes(inner, source); });
  }

  bool writes(const Statement& statement, const Buffer& buffer) const {
    const auto* assign = std::get_if<Assign>(&statement);
    const auto* target = assign ? std::get_if<Element>(&assign->target) : nullptr;
    bool found = target && isSameMemory(*target->buffer, buffer);
    forEachLeaf(statement, [&](const Expr& leaf) {
      const auto* pointer = std::get_if<Pointer>(&leaf);
      found = found || (pointer && pointer->writes && isSameMemory(*pointer->buffer, buffer));
    });
    return found;
  }

  bool isSameMemory(const Buffer& a, const Buffer& b) const {
    if (a.place != b.place) return false;
    return a.place == Buffer::Place::Workspace ? firstOf(a.index) == firstOf(b.index) : a.index == b.index;
  }

  /// A buffer may be the one that it continues.
  int firstOf(int buffer) const {
    const auto& predecessor = layout_.workspace.buffers[buffer].continues;
    return predecessor ? firstOf(predecessor->buffer) : buffer;
  }

  EntryLayout& layout_;
};

}  // namespace

void splitTransfers(Entry& entry) {
  if (entry.layout.workspace.deviceCount() > 1) TransferSplitter(entry.layout).split(entry.body);
}

}  // namespace kiln::schedule
