#include "compiler/schedule/replays/stretches.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace kiln::schedule {
namespace {

using Stored = Timeline::Stored;

constexpr int kMostStretches = 64;
/// Replays are worth their code if they save this share of the highest peak.
constexpr double kLeastSavedShare = 0.125;
/// More stretches must save this much more.
constexpr double kLeastImprovement = 0.03;

/// A loop has replays of its own, and so has what follows a barrier. A packed matrix cannot leave a branch.
bool canBeRepeated(const ir::Node& node) {
  return !ir::holdsLoop(node) && node.op != ir::Op::Barrier && node.op != ir::Op::Pack;
}

/// For each step, the bytes that are held from it to the next. `until` gives the last step that holds a
/// value.
template <class Until>
std::vector<double> heldBytes(std::span<const Stored> values, size_t steps, Until until) {
  std::vector<double> bytes(steps + 1);
  for (const Stored& value : values) {
    bytes[value.made] += value.bytes;
    bytes[until(value)] -= value.bytes;
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

/// The steps from `begin` that lead up to one peak.
class Ascent {
 public:
  struct Plan {
    std::vector<Stretch> stretches;
    double savedBytes = 0;
  };

  Ascent(const Timeline& timeline, int begin, int peak)
      : timeline_(timeline), begin_(begin), peak_(peak), values_(madeIn(begin, peak + 1)) {
    crossing_ = heldBytes(values_, peak + 1, [&](const Stored& value) { return lastEarlyRead(value); });
    for (const Stored& value : values_) waitingBytes_ += waits(value) ? value.bytes : 0;
  }

  double waitingBytes() const { return waitingBytes_; }

  Plan bestPlan() const {
    Plan best;
    for (int count = 2; count <= kMostStretches; count += count / 3 + 1) {
      Plan plan = planFor(cutsEvery(waitingBytes_ / count));
      const double left = waitingBytes_ - best.savedBytes;
      if (plan.savedBytes > best.savedBytes + kLeastImprovement * left) best = std::move(plan);
    }
    return best;
  }

 private:
  std::span<const Stored> madeIn(int begin, int end) const {
    return {std::ranges::lower_bound(timeline_.stored, begin, {}, &Stored::made),
            std::ranges::lower_bound(timeline_.stored, end, {}, &Stored::made)};
  }

  bool waits(const Stored& value) const { return value.reads.back() > peak_; }
  int firstLateRead(const Stored& value) const { return *std::ranges::upper_bound(value.reads, peak_); }
  int lastEarlyRead(const Stored& value) const {
    const auto late = std::ranges::upper_bound(value.reads, peak_);
    return late == value.reads.begin() ? value.made : *std::prev(late);
  }

  /// Ends each stretch where the least crosses, once it holds from half of `bytes` to all of that.
  std::vector<int> cutsEvery(double bytes) const {
    std::vector<int> cuts{begin_};
    double held = 0;
    int best = -1;
    for (int step = begin_; step < peak_; ++step) {
      for (const Stored& value : madeIn(step, step + 1)) held += waits(value) ? value.bytes : 0;
      if (held >= bytes / 2 && (best < 0 || (held <= bytes && crossing_[step] <= crossing_[best])))
        best = step;
      if (held < bytes) continue;
      cuts.push_back(best + 1);
      step = std::exchange(best, -1);
      held = 0;
    }
    return cuts;
  }

  /// Goes from the last stretch, which is never replayed, to the first, as the replays will.
  Plan planFor(const std::vector<int>& cuts) const {
    Plan plan;
    const std::span<const Stored> last = madeIn(cuts.back(), peak_ + 1);
    double lastBytes = 0, mostBytes = 0;
    for (const Stored& value : last) lastBytes += waits(value) ? value.bytes : 0;
    int notBefore = middleOfLateReads(last, peak_);
    for (size_t i = cuts.size() - 1; i > 0; --i) {
      Stretch stretch{cuts[i - 1], cuts[i], static_cast<int>(timeline_.steps.size())};
      const std::span<const Stored> values = madeIn(stretch.begin, stretch.end);
      double bytes = 0;
      for (const Stored& value : values) {
        const ir::Node& maker = *value.value->producer;
        const bool staysWithin = lastEarlyRead(value) < stretch.end && canBeRepeated(maker) &&
                                 !value.isCompared &&
                                 maker.origin.device == values.back().value->producer->origin.device;
        if (staysWithin && !waits(value)) continue;
        if (staysWithin && value.bytes > 0 && firstLateRead(value) > notBefore && !isPinned(value)) {
          stretch.dropped.push_back(value.value);
          stretch.replayAt = std::min(stretch.replayAt, firstLateRead(value));
          bytes += value.bytes;
        } else {
          stretch.kept.insert(value.value);
          if (!waits(value) && !staysWithin) plan.savedBytes -= value.bytes;
        }
      }
      notBefore = middleOfLateReads(values, notBefore);
      plan.savedBytes += bytes;
      mostBytes = std::max(mostBytes, bytes);
      if (!stretch.dropped.empty()) plan.stretches.insert(plan.stretches.begin(), std::move(stretch));
    }
    plan.savedBytes -= std::max(mostBytes - lastBytes, 0.0);
    return plan;
  }

  /// Whether it is what `checkpoint(every=…)` keeps of a list.
  bool isPinned(const Stored& value) const {
    return timeline_.steps[firstLateRead(value)].nodes.front()->op == ir::Op::Barrier;
  }

  /// The step by which half of the waiting bytes have been read. What the stretch before these has that is
  /// read sooner must be kept, or both would be held together.
  int middleOfLateReads(std::span<const Stored> values, int least) const {
    std::vector<std::pair<int, double>> reads;
    double left = 0;
    for (const Stored& value : values) {
      if (waits(value)) left += reads.emplace_back(firstLateRead(value), value.bytes).second / 2;
    }
    std::ranges::sort(reads);
    for (const auto& [step, bytes] : reads) {
      left -= bytes;
      if (left <= 0) return std::max(step, least);
    }
    return least;
  }

  const Timeline& timeline_;
  int begin_;
  int peak_;
  std::span<const Stored> values_;
  std::vector<double> crossing_;  // After each step, the bytes that a later one up to the peak reads.
  double waitingBytes_ = 0;
};

}  // namespace

std::vector<Stretch> chooseStretches(const Timeline& timeline, double leastBytes) {
  const int steps = timeline.steps.size();
  const std::vector<double> live =
      heldBytes(timeline.stored, steps, [](const Stored& value) { return value.reads.back(); });
  leastBytes = std::max(leastBytes, kLeastSavedShare * std::ranges::max(live));
  std::vector<Stretch> chosen;
  // Several derivatives in a row have a peak each. One is over when memory has fallen to half of it.
  for (int foot = 0, step = 0; step < steps; step = std::max(step + 1, foot)) {
    int peak = step;
    for (; step < steps && (live[peak] < leastBytes || live[step] >= live[peak] / 2); ++step)
      if (live[step] > live[peak]) peak = step;
    const Ascent ascent(timeline, foot, peak);
    if (ascent.waitingBytes() < leastBytes) continue;
    Ascent::Plan plan = ascent.bestPlan();
    if (plan.savedBytes < leastBytes) continue;
    for (Stretch& stretch : plan.stretches) {
      foot = std::max({foot, step, stretch.replayAt + 1});
      chosen.push_back(std::move(stretch));
    }
  }
  return chosen;
}

}  // namespace kiln::schedule
