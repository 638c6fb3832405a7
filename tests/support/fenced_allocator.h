#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

#include "runtime/include/kiln/abi.h"

namespace kiln {

inline size_t roundedUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

/// Memory that is full of NaNs and ends at a page that cannot be touched, so that careless code shows.
inline void* allocateFenced(void* /*context*/, size_t bytes, size_t alignment) {
  const size_t page = getpagesize(), usable = roundedUp(bytes, page);
  auto* start = static_cast<char*>(
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (start == MAP_FAILED) return nullptr;
  std::memset(start, 0xFF, usable);
  mprotect(start + usable, page, PROT_NONE);
  return start + usable - roundedUp(bytes, alignment);
}

inline void releaseFenced(void* /*context*/, void* memory, size_t bytes) {
  const size_t page = getpagesize();
  munmap(static_cast<char*>(memory) - reinterpret_cast<uintptr_t>(memory) % page,
         roundedUp(bytes, page) + page);
}

inline constexpr kiln_allocator kFencedAllocator = {allocateFenced, releaseFenced};

}  // namespace kiln
