#pragma once

#include <algorithm>

#include "tests/cuda/standin/lapack.h"
#include "tests/cuda/standin/machine.h"

// What a library's routine is given of a device's memory. It is checked at the call, and used when that runs.

namespace kiln::standin {

/// A matrix of T, stored by columns.
template <class T>
class Operand {
 public:
  Operand(Machine& machine, Address start, int64_t rows, int64_t columns, int64_t leading)
      : memory_(&machine.memory),
        device_(machine.currentDevice()),
        start_(start),
        rows_(rows),
        columns_(columns),
        leading_(leading) {
    require(rows > 0 && columns > 0, "a matrix is empty, which has been known to fail");
    require(leading >= rows, "a leading dimension is less than the rows");
    require(start % sizeof(T) == 0, "an operand is misaligned");
    memory_->holderOf(range(false), device_, kInvalidValue);
  }
  Operand(Machine& machine, Address start, int64_t count) : Operand(machine, start, count, 1, count) {}

  Range range(bool written) const {
    return {start_, ((columns_ - 1) * leading_ + rows_) * sizeof(T), written};
  }
  T* data(bool written) const { return reinterpret_cast<T*>(memory_->access(range(written), device_)); }

  Dense read() const {
    Dense matrix(rows_, columns_);
    const T* from = data(false);
    for (int64_t j = 0; j < columns_; ++j) std::copy_n(from + j * leading_, rows_, &matrix(0, j));
    return matrix;
  }

  void write(const Dense& matrix) const {
    T* to = data(true);
    for (int64_t j = 0; j < columns_; ++j)
      for (int64_t i = 0; i < rows_; ++i) to[j * leading_ + i] = static_cast<T>(matrix(i, j));
  }

  /// Leaves NaNs in it.
  void destroy() const {
    for (int64_t j = 0; j < columns_; ++j)
      poison(std::as_writable_bytes(std::span(data(true) + j * leading_, rows_)));
  }

 private:
  const Memory* memory_;
  int device_;
  Address start_;
  int64_t rows_;
  int64_t columns_;
  int64_t leading_;
};

/// A routine leaves junk in it before it reads anything and after it has written all, so an overlap shows.
inline Operand<std::byte> workArea(Machine& machine, Address start, int64_t bytes) {
  constexpr int kAllocationAlignment = 256;
  require(start % kAllocationAlignment == 0, "the work area is not aligned as an allocation is");
  return {machine, start, bytes};
}

/// What a library calls the driver's statuses.
struct LibraryStatuses {
  int badHandle;
  int outOfMemory;
  int invalidValue;
  int other;
};

inline int serveLibrary(const LibraryStatuses& statuses, std::string_view function, CallKind kind,
                        const std::function<Status(Machine&)>& body) {
  switch (serve(function, kind, body)) {
    case kSuccess: return 0;
    case kInvalidValue: return statuses.invalidValue;
    case kOutOfMemory: return statuses.outOfMemory;
    case kNotInitialized:
    case kInvalidHandle: return statuses.badHandle;
    default: return statuses.other;
  }
}

}  // namespace kiln::standin
