#pragma once

#include <cstring>

#include "tests/cuda/standin/failure.h"
#include "tests/cuda/standin/ptx/assembler.h"
#include "tests/cuda/standin/ptx/launch.h"

namespace kiln::standin {

/// Finds and checks the bytes that each lane of one instruction uses.
class Accessor {
 public:
  Accessor(const Instruction& instruction, Warp& warp)
      : instruction_(instruction), warp_(warp), launch_(*warp.launch) {}

  template <class T>
  [[gnu::always_inline]] T load(Word base, int lane) {
    T value;
    std::memcpy(&value, locate(base, sizeof(T), lane, false), sizeof(T));
    countLoads(1);
    if (checksRaces_) launch_.races.read(place_, sizeof(T), warp_.firstThread + lane, instruction_.access);
    return value;
  }

  /// Of the memory that was last located.
  void countLoads(int count) { launch_.globalLoads += region_->space == Space::Global ? count : 0; }

  template <class T>
  [[gnu::always_inline]] void store(Word base, int lane, T value) {
    std::byte* bytes = locate(base, sizeof(T), lane, true);
    if (checksRaces_) {
      launch_.races.write(place_, sizeof(T), warp_.firstThread + lane, instruction_.access,
                          std::memcmp(bytes, &value, sizeof(T)) != 0);
    }
    std::memcpy(bytes, &value, sizeof(T));
  }

  [[gnu::always_inline]] std::byte* locate(Word base, size_t size, int lane, bool writes) {
    Address address = base + instruction_.immediate;
    if (instruction_.space == Space::Shared) address = static_cast<uint32_t>(address);
    warp_.currentLane = lane;
    if (!region_ || !region_->holds(address, size)) enter(address, size, writes);
    if ((address & (instruction_.alignment - 1)) != 0) refuseAlignment(address);
    if (!region_->contested.empty()) region_->checkUncontested({address, size, writes});
    std::byte* bytes = region_->data + (address - region_->base) + lane * region_->laneStride;
    place_ = region_->space == Space::Shared ? bytes - launch_.sharedMemory.data() : address;
    return bytes;
  }

 private:
  [[gnu::always_inline]] void enter(Address address, size_t size, bool writes) {
    const size_t window = address >> kWindowBits;
    region_ = window < launch_.windows.size() ? &launch_.windows[window] : launch_.memory.near(address);
    if (!region_ || !region_->holds(address, size)) refuseAddress(launch_, address, size);
    const Space space = region_->space;
    if (space == Space::Global && region_->device != launch_.request.device)
      refuseAddress(launch_, address, size);
    if ((instruction_.space != Space::Generic && instruction_.space != space) ||
        (writes && space == Space::Parameter)) {
      refuseSpace(address);
    }
    checksRaces_ = launch_.hasManyThreads && instruction_.access != Access::Volatile &&
                   (space == Space::Shared || (space == Space::Global && launch_.request.checksGlobalRaces));
  }

  [[noreturn, gnu::noinline]] static void refuseAddress(const Launch& launch, Address address, size_t size) {
    // Half a window below a variable still counts as its own.
    const size_t window = (address + addressOfWindow(1) / 2) >> kWindowBits;
    if (window == kNullWindow || window >= launch.windows.size()) {
      launch.memory.holderOf({address, size}, launch.request.device, kIllegalAddress);
    }
    const Region& region = launch.windows.at(window);
    throw Failure(kIllegalAddress, "{} bytes at offset {} are outside {} bytes of {} memory", size,
                  static_cast<int64_t>(address - region.base), region.size,
                  region.space == Space::Shared  ? "shared"
                  : region.space == Space::Local ? "local"
                                                 : "parameter");
  }

  [[noreturn, gnu::noinline]] static void refuseSpace(Address address) {
    throw Failure(kIllegalAddress, "{:#x} is in a space that this instruction cannot use", address);
  }

  [[noreturn, gnu::noinline]] static void refuseAlignment(Address address) {
    throw Failure(kMisalignedAddress, "{:#x} is misaligned", address);
  }

  const Instruction& instruction_;
  Warp& warp_;
  Launch& launch_;
  const Region* region_ = nullptr;
  Address place_ = 0;
  bool checksRaces_ = false;
};

/// `Action` is given an accessor, the instruction, a lane's registers and its number.
template <class Action>
Handler accessHandler(Action) {
  return {[](const Instruction* instruction, Warp& warp, Word* registers) {
            const Instruction unaliased = *instruction;
            Accessor accessor(unaliased, warp);
            for (LaneMask lanes = warp.active; lanes != 0; lanes &= lanes - 1) {
              const int lane = std::countr_zero(lanes);
              Action()(accessor, unaliased, registers + lane, lane);
            }
            return instruction + 1;
          },
          [](const Instruction* instruction, Warp& warp, Word* registers) {
            Accessor accessor(*instruction, warp);
            Action()(accessor, *instruction, registers, warp.currentLane);
            return instruction + 1;
          }};
}

/// A kernel's parameters are read with `ld.param` too, but a function's are in its local memory.
inline Space takeSpace(Statement& statement) {
  const std::string_view name =
      statement.takeAny({"global", "const", "shared", "shared::cta", "local", "param"});
  if (name == "global" || name == "const") return Space::Global;
  if (name.starts_with("shared")) return Space::Shared;
  return name == "local" ? Space::Local : Space::Generic;
}

/// Work happens in program order here, so orders, scopes and hints for caches change nothing.
inline bool takeOrdering(Statement& statement) {
  statement.takeAny({"cta", "gpu", "sys", "gl"});
  statement.takeAny({"ca", "cg", "cs", "lu", "wb", "wt"});
  return !statement.takeAny({"volatile", "cv", "relaxed", "acquire", "release", "acq_rel", "sc"}).empty();
}

}  // namespace kiln::standin
