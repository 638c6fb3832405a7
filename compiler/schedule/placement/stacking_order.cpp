#include "compiler/schedule/placement/stacking_order.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <numeric>
#include <set>

#include "codegen_templates/library/size_program.h"

// The best-fit heuristic for strip packing (Burke, Kendall and Whitwell, 2004), with time across and
// addresses upwards: put the most pressing slab that fits on the lowest ledge, and give up a ledge that
// nothing fits.

namespace kiln::schedule {
namespace {

constexpr int kNone = std::numeric_limits<int>::max();

/// The slabs not yet placed, known by their rank: a segment tree over them in order of birth.
class WaitingSlabs {
 public:
  explicit WaitingSlabs(const std::vector<Lifetime>& byRank)
      : leafCount_(std::bit_ceil(byRank.size())), nodes_(2 * leafCount_), leafOf_(byRank.size()) {
    std::vector<int> ranks(byRank.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    std::sort(ranks.begin(), ranks.end(), [&](int a, int b) { return byRank[a].first < byRank[b].first; });
    for (size_t i = 0; i < ranks.size(); ++i) {
      const Lifetime& lifetime = byRank[ranks[i]];
      leafOf_[ranks[i]] = leafCount_ + i;
      set(leafCount_ + i, {ranks[i], lifetime.first, lifetime.last});
    }
  }

  void remove(int rank) { set(leafOf_[rank], {}); }

  /// The best rank that lives within the span, or kNone.
  int bestWithin(Lifetime span, size_t node = 1, int best = kNone) const {
    const Summary& summary = nodes_[node];
    if (summary.bestRank >= best || summary.latestBirth < span.first || summary.earliestDeath > span.last)
      return best;
    if (node >= leafCount_) return summary.bestRank;
    const size_t better = nodes_[2 * node].bestRank < nodes_[2 * node + 1].bestRank ? 2 * node : 2 * node + 1;
    return bestWithin(span, better ^ 1U, bestWithin(span, better, best));
  }

 private:
  struct Summary {
    int bestRank = kNone;
    int latestBirth = -kNone;
    int earliestDeath = kNone;
  };

  void set(size_t node, Summary summary) {
    nodes_[node] = summary;
    for (node /= 2; node > 0; node /= 2) {
      const Summary& a = nodes_[2 * node];
      const Summary& b = nodes_[2 * node + 1];
      nodes_[node] = {std::min(a.bestRank, b.bestRank), std::max(a.latestBirth, b.latestBirth),
                      std::min(a.earliestDeath, b.earliestDeath)};
    }
  }

  size_t leafCount_;
  std::vector<Summary> nodes_;
  std::vector<size_t> leafOf_;
};

/// The top of the pile, as ledges that each differ in height from their neighbours.
class Outline {
 public:
  Outline() { add(-kNone, 0); }

  int64_t lowestHeight() const { return byHeight_.begin()->first; }
  int64_t greatestHeight() const { return byHeight_.rbegin()->first; }

  Lifetime lowestLedge() const {
    const int first = byHeight_.begin()->second;
    const auto next = ledges_.upper_bound(first);
    return {first, next == ledges_.end() ? kNone - 1 : next->first - 1};
  }

  /// Lifts part of the lowest ledge.
  void raise(Lifetime span, int64_t height) {
    if (span.last < lowestLedge().last) add(span.last + 1, lowestHeight());
    erase(span.first);
    add(span.first, height);
    mergeAt(span.last + 1);
    mergeAt(span.first);
  }

  void abandonLowestLedge() {
    const Lifetime span = lowestLedge();
    const auto ledge = ledges_.find(span.first);
    const int64_t before = ledge == ledges_.begin() ? kn::kTooLarge : std::prev(ledge)->second;
    const int64_t after = std::next(ledge) == ledges_.end() ? kn::kTooLarge : std::next(ledge)->second;
    raise(span, std::min(before, after));
  }

 private:
  void add(int first, int64_t height) {
    ledges_.emplace(first, height);
    byHeight_.emplace(height, first);
  }

  void erase(int first) {
    if (const auto ledge = ledges_.extract(first)) byHeight_.erase({ledge.mapped(), first});
  }

  void mergeAt(int first) {
    const auto ledge = ledges_.find(first);
    if (ledge != ledges_.end() && ledge != ledges_.begin() && std::prev(ledge)->second == ledge->second)
      erase(first);
  }

  std::map<int, int64_t> ledges_;  // The height from each moment on.
  std::set<std::pair<int64_t, int>> byHeight_;
};

struct Pile {
  std::vector<int> order;
  int64_t height;
};

template <class Urgency>
Pile pileUp(const std::vector<Slab>& slabs, Urgency urgency) {
  std::vector<int> byRank(slabs.size());
  std::iota(byRank.begin(), byRank.end(), 0);
  std::sort(byRank.begin(), byRank.end(),
            [&](int a, int b) { return std::pair(urgency(slabs[b]), a) < std::pair(urgency(slabs[a]), b); });
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(slabs.size());
  for (const int slab : byRank) lifetimes.push_back(slabs[slab].lifetime);

  WaitingSlabs waiting(lifetimes);
  Outline outline;
  std::vector<int> order;
  while (order.size() < slabs.size()) {
    const int rank = waiting.bestWithin(outline.lowestLedge());
    if (rank == kNone) {
      outline.abandonLowestLedge();
      continue;
    }
    waiting.remove(rank);
    order.push_back(byRank[rank]);
    outline.raise(lifetimes[rank], kn::addSizes(outline.lowestHeight(), slabs[order.back()].bytes));
  }
  return {std::move(order), outline.greatestHeight()};
}

int lengthOf(const Slab& slab) { return slab.lifetime.last - slab.lifetime.first; }

}  // namespace

std::vector<int> stackingOrder(const std::vector<Slab>& slabs) {
  // Longest first wins ties: it nests lifetimes like a stack, which is right whatever the sizes turn out to
  // be.
  Pile best = pileUp(slabs, [](const Slab& slab) { return std::pair(lengthOf(slab), slab.bytes); });
  const auto offer = [&](Pile pile) {
    if (pile.height < best.height - best.height / 32) best = std::move(pile);
  };
  offer(pileUp(slabs, [](const Slab& slab) { return std::pair(slab.bytes, lengthOf(slab)); }));
  // Slabs of one size leave no gaps if they are taken in order of birth.
  offer(pileUp(slabs, [](const Slab& slab) { return std::pair(slab.bytes, -slab.lifetime.first); }));
  return best.order;
}

}  // namespace kiln::schedule
