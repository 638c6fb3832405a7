#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/cuda/standin/memory.h"

// A kernel after decoding: flat code over a file of registers.

namespace kiln::standin {

constexpr int kLanes = 32;
using LaneMask = uint32_t;
constexpr LaneMask kAllLanes = ~LaneMask{0};

/// One lane of a register. The bits above those of the value's type mean nothing.
using Word = uint64_t;

/// The index of a register's first lane among a warp's words.
using Register = uint32_t;
/// Odd, so that the registers of a single lane do not crowd into a few sets of the cache.
constexpr Register kRegisterStride = kLanes + 1;

/// The registers that every kernel starts with.
constexpr std::array kSpecialRegisters = {"%tid.x",    "%tid.y",    "%tid.z",  "%ctaid.x", "%ctaid.y",
                                          "%ctaid.z",  "%ntid.x",   "%ntid.y", "%ntid.z",  "%nctaid.x",
                                          "%nctaid.y", "%nctaid.z", "%laneid"};
enum SpecialRegister { kThreadIndex = 0, kBlockIndex = 3, kBlockSize = 6, kGridSize = 9, kLaneIndex = 12 };

/// How an access takes part in races.
enum class Access : uint8_t { Plain, Volatile, NonCoherent, Atomic };

struct Instruction;
struct Warp;

/// Carries out an instruction, and returns the next.
using Step = const Instruction* (*)(const Instruction* instruction, Warp& warp, Word* registers);

struct Handler {
  Step lanes;
  Step oneLane;  ///< For when only one lane is active. Its registers start at that lane.
};

struct Instruction {
  Handler handler;
  Register result = 0;
  std::array<Register, 4> inputs = {};
  uint32_t position = 0;  ///< In the module's text.
  int64_t immediate = 0;  ///< An offset from an address, or the distance of a branch.
  Space space = Space::Generic;
  Access access = Access::Plain;
  uint8_t alignment = 1;
};

/// Memory other than global lies in small windows of addresses, so that a generic address is the same as any
/// other, and each shared variable has bounds of its own.
constexpr int kWindowBits = 20;
enum Window { kNullWindow, kParameterWindow, kLocalWindow, kFirstSharedWindow };
constexpr Address addressOfWindow(size_t window) { return Address{window} << kWindowBits; }

struct Dimensions {
  uint64_t x, y, z;

  uint64_t count() const { return x * y * z; }
  std::array<uint64_t, 3> positionOf(uint64_t index) const {
    return {index % x, index / x % y, index / x / y};
  }
};

constexpr Dimensions kLargestGrid = {INT32_MAX, 65535, 65535};
constexpr Dimensions kLargestBlock = {1024, 1024, 64};
constexpr uint64_t kMaxThreads = 1024;
constexpr uint64_t kMaxSharedBytes = 48 * 1024;

struct Extent {
  uint64_t offset;
  uint64_t bytes;
};

struct Kernel {
  std::string name;
  std::string_view text;  ///< The whole module's.

  /// Sets the registers that hold constants and parameters. They then serve every warp of a launch.
  std::vector<Instruction> prologue;
  /// The functions that it calls come first, so that lanes in a call run before those that wait for them.
  std::vector<Instruction> code;
  size_t entry = 0;
  size_t words = 0;

  std::vector<Extent> parameters;
  uint64_t parameterBytes = 0;
  uint64_t localBytes = 0;
  std::vector<Extent> sharedVariables;  ///< By window. Dynamic memory has a size of zero.
  uint64_t sharedBytes = 0;

  uint64_t maxThreads = kMaxThreads;
  bool hasFence = false;  ///< If so, its blocks may be talking to each other on purpose.
};

template <class Visit>
void forEachLane(LaneMask lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

}  // namespace kiln::standin
