#include "tests/cuda/standin/timeline.h"

#include <algorithm>

namespace kiln::standin {
namespace {

/// A real driver also makes the host wait when a queue is full.
constexpr size_t kQueueCapacity = 65536;

}  // namespace

void Clock::raise(size_t queue, uint64_t ticket) {
  tickets_.resize(std::max(tickets_.size(), queue + 1));
  tickets_[queue] = std::max(tickets_[queue], ticket);
}

void Clock::merge(const Clock& other) {
  for (size_t queue = 0; queue < other.tickets_.size(); ++queue) raise(queue, other.tickets_[queue]);
}

size_t Timeline::openQueue() {
  const size_t queue = std::ranges::find(queues_, false, &Queue::isOpen) - queues_.begin();
  if (queue == queues_.size()) queues_.emplace_back();
  queues_[queue] = {.isOpen = true};
  return queue;
}

void Timeline::enqueue(size_t index, std::function<void()> work, std::vector<Range> copied) {
  Queue& queue = queues_[index];
  if (queue.pending.size() == kQueueCapacity) runFirst(index);
  queue.clock.merge(hostClock_);
  queue.clock.raise(index, ++lastTicket_);
  queue.pending.push_back({queue.clock, std::move(work)});
  if (!copied.empty()) queue.copies.push_back({queue.clock, std::move(copied)});
}

void Timeline::synchronize(size_t queue) {
  runUntil(queues_[queue].clock);
  hostClock_.merge(queues_[queue].clock);
  if (std::ranges::all_of(queues_, [](const Queue& each) { return each.pending.empty(); })) abandonWork();
}

void Timeline::abandonWork() {
  for (Queue& queue : queues_) {
    queue.pending.clear();
    queue.copies.clear();
  }
}

void Timeline::runUntil(const Clock& clock) {
  for (size_t queue = 0; queue < queues_.size(); ++queue) {
    const std::deque<Work>& pending = queues_[queue].pending;
    while (!pending.empty() && pending.front().clock.at(queue) <= clock.at(queue)) runFirst(queue);
  }
}

void Timeline::runFirst(size_t queue) {
  const Work work = std::move(queues_[queue].pending.front());
  queues_[queue].pending.pop_front();
  runUntil(work.clock);
  const std::vector<Region*> contested = markContested(queue, work.clock);
  work.run();
  for (Region* region : contested) region->contested.clear();
}

std::vector<Region*> Timeline::markContested(size_t queue, const Clock& clock) const {
  std::vector<Region*> regions;
  for (size_t other = 0; other < queues_.size(); ++other) {
    const std::vector<Copy>& copies = queues_[other].copies;
    auto copy = std::ranges::partition_point(
        copies, [&](const Copy& each) { return each.clock.at(other) <= clock.at(other); });
    for (; copy != copies.end() && copy->clock.at(queue) < clock.at(queue); ++copy) {
      for (const Range& range : copy->ranges) {
        Region* region = memory_.near(range.start);
        if (!region) continue;
        region->contested.push_back(range);
        regions.push_back(region);
      }
    }
  }
  return regions;
}

}  // namespace kiln::standin
