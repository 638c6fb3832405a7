#pragma once

#include <deque>
#include <functional>

#include "tests/cuda/standin/memory.h"

namespace kiln::standin {

/// For each queue, the ticket of the latest work that is known to come first.
class Clock {
 public:
  uint64_t at(size_t queue) const { return queue < tickets_.size() ? tickets_[queue] : 0; }
  void raise(size_t queue, uint64_t ticket);
  void merge(const Clock& other);

 private:
  std::vector<uint64_t> tickets_;
};

/// The queues of all streams. Work runs as late as it may: only when the host waits for it, or for something
/// that does. So a missing wait gives a wrong result, and is a fault if it concerns a copy.
class Timeline {
 public:
  explicit Timeline(const Memory& memory) : memory_(memory) {}

  size_t openQueue();
  /// Nothing may be left in it.
  void closeQueue(size_t queue) { queues_[queue].isOpen = false; }

  /// `copied` is what a copy will touch. Other work that touches it must be ordered before or after.
  void enqueue(size_t queue, std::function<void()> work, std::vector<Range> copied = {});

  Clock record(size_t queue) const { return queues_[queue].clock; }
  void wait(size_t queue, const Clock& clock) { queues_[queue].clock.merge(clock); }

  /// Runs what the queue holds and waits for. Throws what that work throws.
  void synchronize(size_t queue);

  /// After a fault, nothing more runs.
  void abandonWork();

 private:
  struct Work {
    Clock clock;
    std::function<void()> run;
  };

  struct Copy {
    Clock clock;
    std::vector<Range> ranges;
  };

  struct Queue {
    bool isOpen = false;
    Clock clock;
    std::deque<Work> pending;
    std::vector<Copy> copies;  ///< Run or not, since all queues were last empty.
  };

  void runUntil(const Clock& clock);
  void runFirst(size_t queue);
  std::vector<Region*> markContested(size_t queue, const Clock& clock) const;

  const Memory& memory_;
  std::vector<Queue> queues_;
  Clock hostClock_;
  uint64_t lastTicket_ = 0;
};

}  // namespace kiln::standin
