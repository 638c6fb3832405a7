#include "tests/cuda/standin/memory.h"

#include "tests/cuda/standin/failure.h"

namespace kiln::standin {

void Region::checkUncontested(const Range& range) const {
  for (const Range& other : contested) {
    if ((range.written || other.written) && range.start < other.start + other.size &&
        other.start < range.start + range.size) {
      throw Failure(
          kLaunchFailed,
          "hazard: it {} offset {} of an allocation, where a copy on another stream {} {} bytes from "
          "offset {}, and neither waits for the other",
          range.written ? "writes" : "reads", range.start - base, other.written ? "writes" : "reads",
          other.size, other.start - base);
    }
  }
}

void poison(std::span<std::byte> bytes) {
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 2 == 0 ? std::byte{0xff} : std::byte{0x7f};
}

Region* Memory::allocate(int device, uint64_t bytes, bool isBacked) {
  constexpr Address kPromisedAlignment = 256;
  const uint64_t backedBytes = isBacked ? bytes : 0;
  auto allocation = std::make_unique<Allocation>();
  allocation->bytes.reset(new (std::nothrow) std::byte[backedBytes]);
  if (!allocation->bytes) return nullptr;
  allocation->base = kFirstAddress + (allocations_.size() << kSpacingBits) +
                     (Address{1} << (kSpacingBits - 1)) + kPromisedAlignment;
  allocation->size = bytes;
  allocation->data = allocation->bytes.get();
  allocation->device = device;
  poison({allocation->data, backedBytes});
  return allocations_.emplace_back(std::move(allocation)).get();
}

void Memory::release(Address base) { allocations_[(base - kFirstAddress) >> kSpacingBits].reset(); }

void Memory::releaseAllOn(int device) {
  for (auto& allocation : allocations_) {
    if (allocation && allocation->device == device) allocation.reset();
  }
}

uint64_t Memory::usedBytes(int device) const {
  uint64_t bytes = 0;
  for (const auto& allocation : allocations_) {
    if (allocation && allocation->device == device) bytes += allocation->size;
  }
  return bytes;
}

Region& Memory::holderOf(const Range& range, int device, Status status) const {
  Region* region = near(range.start);
  if (!region) throw Failure(status, "{:#x} is in no live allocation of a device", range.start);
  if (region->device != device) {
    throw Failure(status, "{:#x} is on device {}, not on device {}", range.start, region->device, device);
  }
  if (!region->holds(range.start, range.size)) {
    throw Failure(status, "{} bytes at offset {} are outside an allocation of {}", range.size,
                  static_cast<int64_t>(range.start - region->base), region->size);
  }
  return *region;
}

std::byte* Memory::access(const Range& range, int device) const {
  const Region& region = holderOf(range, device, kIllegalAddress);
  region.checkUncontested(range);
  return region.data + (range.start - region.base);
}

}  // namespace kiln::standin
