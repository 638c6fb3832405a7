#pragma once

#include <cstdlib>

#include "runtime/include/kiln/abi.h"

namespace kiln {

struct CountingAllocator {
  int64_t heldBytes = 0;
  int requests = 0;
  int requestToRefuse = -1;

  kiln_allocator hooks() {
    return {[](void* context, size_t bytes, size_t alignment) -> void* {
              auto& self = *static_cast<CountingAllocator*>(context);
              void* memory = nullptr;
              if (self.requests++ == self.requestToRefuse || posix_memalign(&memory, alignment, bytes) != 0)
                return nullptr;
              self.heldBytes += bytes;
              return memory;
            },
            [](void* context, void* memory, size_t bytes) {
              static_cast<CountingAllocator*>(context)->heldBytes -= bytes;
              std::free(memory);
            },
            this};
  }
};

}  // namespace kiln
