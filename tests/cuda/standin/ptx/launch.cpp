#include "tests/cuda/standin/ptx/launch.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "tests/cuda/standin/failure.h"
#include "tests/cuda/standin/ptx/tokens.h"

namespace kiln::standin {
namespace {

/// Visits 0 to count - 1 in an order that is the same every time, but is neither rising nor falling.
template <class Visit>
void forEachScrambled(uint64_t count, const Visit& visit) {
  uint64_t stride = count * 5 / 8;
  while (std::gcd(stride, count) != 1) ++stride;
  for (uint64_t done = 0, index = count / 2; done < count; ++done, index = (index + stride) % count)
    visit(index);
}

void mapWindows(Launch& launch, std::span<std::byte> parameters) {
  const Kernel& kernel = launch.kernel;
  launch.sharedMemory.resize(kernel.sharedBytes + launch.request.dynamicSharedBytes);
  launch.windows = {
      {.space = Space::Generic},
      {addressOfWindow(kParameterWindow), parameters.size(), parameters.data(), 0, Space::Parameter},
      {addressOfWindow(kLocalWindow), kernel.localBytes, nullptr, kernel.localBytes, Space::Local}};
  for (const Extent& variable : kernel.sharedVariables) {
    const bool isDynamic = variable.bytes == 0;
    launch.windows.push_back({addressOfWindow(launch.windows.size()) + variable.offset,
                              isDynamic ? launch.request.dynamicSharedBytes : variable.bytes,
                              launch.sharedMemory.data() + (isDynamic ? kernel.sharedBytes : variable.offset),
                              0, Space::Shared});
  }
}

class BlockRunner {
 public:
  explicit BlockRunner(Launch& launch) : launch_(launch), threads_(launch.request.block.count()) {}

  void run(uint64_t block) {
    launch_.races.beginBlock();
    poison(launch_.sharedMemory);
    forEachScrambled((threads_ + kLanes - 1) / kLanes,
                     [&](uint64_t index) { resume(startWarp(block, index)); });
    while (!waiting_.empty()) passBarrier();
  }

 private:
  static void setSpecial(Warp& warp, size_t first, int lane, const std::array<uint64_t, 3>& values) {
    for (size_t axis = 0; axis < 3; ++axis)
      warp.registers[(first + axis) * kRegisterStride + lane] = values[axis];
  }

  Warp& newWarp() {
    const Kernel& kernel = launch_.kernel;
    const LaunchRequest& request = launch_.request;
    Warp& warp = warps_.emplace_back(Warp{.launch = &launch_,
                                          .registers = std::vector<Word>(kernel.words),
                                          .localMemory = std::vector<std::byte>(kernel.localBytes * kLanes),
                                          .active = kAllLanes,
                                          .yield = kernel.code.data() + kernel.code.size()});
    for (int lane = 0; lane < kLanes; ++lane) {
      setSpecial(warp, kBlockSize, lane, {request.block.x, request.block.y, request.block.z});
      setSpecial(warp, kGridSize, lane, {request.grid.x, request.grid.y, request.grid.z});
      warp.registers[kLaneIndex * kRegisterStride + lane] = lane;
    }
    for (const Instruction& instruction : kernel.prologue) {
      instruction.handler.lanes(&instruction, warp, warp.registers.data());
    }
    return warp;
  }

  Warp& startWarp(uint64_t block, uint64_t index) {
    if (idle_.empty()) idle_.push_back(&newWarp());
    Warp& warp = *idle_.back();
    idle_.pop_back();
    warp.firstThread = static_cast<int>(index * kLanes);
    const int lanes = std::min<int>(kLanes, threads_ - warp.firstThread);
    warp.existing = kAllLanes >> (kLanes - lanes);
    const Dimensions& size = launch_.request.block;
    const auto blockPosition = launch_.request.grid.positionOf(block);
    auto position = size.positionOf(warp.firstThread);
    for (int lane = 0; lane < lanes; ++lane) {
      setSpecial(warp, kThreadIndex, lane, position);
      setSpecial(warp, kBlockIndex, lane, blockPosition);
      if (++position[0] == size.x) position = size.positionOf(warp.firstThread + lane + 1);
    }
    poison(std::span(warp.localMemory).first(lanes * launch_.kernel.localBytes));
    warp.makeReady(&launch_.kernel.code[launch_.kernel.entry], warp.existing);
    return warp;
  }

  void resume(Warp& warp) {
    launch_.windows[kLocalWindow].data = warp.localMemory.data();
    warp.run();
    (warp.atBarrier != 0 ? waiting_ : idle_).push_back(&warp);
  }

  void passBarrier() {
    int arrived = 0;
    for (const Warp* warp : waiting_) arrived += std::popcount(warp->atBarrier);
    const Instruction* barrier = std::exchange(launch_.barrier, nullptr);
    if (arrived != threads_) {
      throw Failure(kLaunchFailed, "only {} of {} threads reach the barrier at {}", arrived, threads_,
                    describePlace(launch_.kernel.text, barrier->position));
    }
    launch_.votesAtLastBarrier = std::exchange(launch_.votes, 0);
    launch_.races.passBarrier();
    released_.swap(waiting_);
    waiting_.clear();
    std::ranges::reverse(released_);
    for (Warp* warp : released_) {
      warp->makeReady(barrier + 1, std::exchange(warp->atBarrier, 0));
      resume(*warp);
    }
  }

  Launch& launch_;
  int threads_;
  std::deque<Warp> warps_;
  std::vector<Warp*> idle_;
  std::vector<Warp*> waiting_;
  std::vector<Warp*> released_;
};

}  // namespace

int64_t runKernel(const Kernel& kernel, LaunchRequest& request, const Memory& memory, RaceCheck& races) {
  Launch launch = {kernel, request, memory, races, request.grid.count() > 1 || request.block.count() > 1};
  mapWindows(launch, request.parameters);
  races.beginLaunch(kernel.hasFence);
  BlockRunner runner(launch);
  forEachScrambled(request.grid.count(), [&](uint64_t block) {
    try {
      runner.run(block);
    } catch (const Failure& failure) {
      throw Failure(failure.status(), "block {}, {}", block, failure.what());
    }
  });
  return launch.globalLoads;
}

}  // namespace kiln::standin
