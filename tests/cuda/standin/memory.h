#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tests/cuda/standin/api.h"

namespace kiln::standin {

enum class Space : uint8_t { Generic, Global, Shared, Local, Parameter };

/// Bytes of a device that some work reads or writes.
struct Range {
  Address start;
  uint64_t size;
  bool written;
};

/// An allocation or a kernel's variable: consecutive addresses, and the host's bytes that stand for them.
struct Region {
  Address base = 0;
  uint64_t size = 0;
  std::byte* data = nullptr;
  uint64_t laneStride = 0;  ///< Where each lane has bytes of its own.
  Space space = Space::Global;
  int device = 0;
  std::vector<Range> contested;  ///< What other streams may be copying while the current work runs.

  bool holds(Address address, uint64_t bytes) const {
    return address - base <= size && bytes <= size - (address - base);
  }
  void checkUncontested(const Range& range) const;
};

/// Fills bytes with what reads as NaN in every float type, and as a huge number in every wider integer.
void poison(std::span<std::byte> bytes);

/// The global memory of all devices. No host can dereference its addresses. Each allocation has a terabyte
/// of them to itself, for ever, so an overrun or a stale pointer never lands in another.
class Memory {
 public:
  /// Returns null if the host has no room. What no work will touch needs no bytes behind it.
  Region* allocate(int device, uint64_t bytes, bool isBacked = true);
  void release(Address base);
  void releaseAllOn(int device);
  uint64_t usedBytes(int device) const;

  static bool isGlobal(Address address) { return address >= kFirstAddress; }

  /// The live allocation that the address is in or near, or null.
  Region* near(Address address) const {
    const uint64_t index = (address - kFirstAddress) >> kSpacingBits;
    return index < allocations_.size() ? allocations_[index].get() : nullptr;
  }

  /// The allocation that holds the range. Throws a Failure with this status if the device has none.
  Region& holderOf(const Range& range, int device, Status status) const;

  /// For work that is running: the bytes, provided that no other stream may be using them.
  std::byte* access(const Range& range, int device) const;

 private:
  static constexpr Address kFirstAddress = Address{1} << 62;
  static constexpr int kSpacingBits = 40;

  struct Allocation : Region {
    std::unique_ptr<std::byte[]> bytes;
  };
  std::vector<std::unique_ptr<Allocation>> allocations_;
};

}  // namespace kiln::standin
