#include "tests/cuda/standin/ptx/warp.h"

#include <algorithm>

#include "tests/cuda/standin/failure.h"
#include "tests/cuda/standin/ptx/launch.h"
#include "tests/cuda/standin/ptx/tokens.h"

namespace kiln::standin {

void Warp::makeReady(const Instruction* next, LaneMask lanes) {
  if (lanes == 0) return;
  const auto place = std::ranges::find_if(ready, [&](const LaneGroup& group) { return group.next <= next; });
  if (place != ready.end() && place->next == next) {
    place->lanes |= lanes;
  } else {
    ready.insert(place, {next, lanes});
  }
}

void Warp::run() {
  const Instruction* next = nullptr;
  try {
    while (!ready.empty()) {
      next = ready.back().next;
      active = ready.back().lanes;
      ready.pop_back();
      const Instruction* limit = ready.empty() ? yield : ready.back().next;
      currentLane = std::countr_zero(active);
      if (std::has_single_bit(active)) {
        Word* lane = registers.data() + currentLane;
        while (next < limit) next = next->handler.oneLane(next, *this, lane);
      } else {
        Word* all = registers.data();
        while (next < limit) next = next->handler.lanes(next, *this, all);
      }
      if (next != yield) makeReady(next, active);
    }
    if (!parked.empty()) {
      next = parked[0].next;
      currentLane = std::countr_zero(parked[0].lanes);
      throw Failure(kLaunchFailed, "lanes {:#010x} wait for others that they name, which never come",
                    parked[0].lanes);
    }
  } catch (const Failure& failure) {
    throw Failure(failure.status(), "thread {}, at {}: {}", firstThread + currentLane,
                  describePlace(launch->kernel.text, next->position), failure.what());
  }
}

}  // namespace kiln::standin
