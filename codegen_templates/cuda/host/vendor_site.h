#pragma once

#include "codegen_templates/cuda/host/driver.h"
#include "codegen_templates/cuda/host/vendor_requests.h"

namespace kn::cuda {
namespace {

/// Only a library knows how large a work area it needs, and the plan is made without it. So one that asks for
/// more than was planned gets this allocation instead, which later calls share.
struct SpareArea {
  /// No work may still be using it.
  void release(const Driver& driver) {
    if (start != 0) Driver::anyway(driver.cuMemFree_v2, start);
    *this = {};
  }

  Address start;
  i64 bytes;
};

/// One of a model's devices as NVIDIA's libraries see it, while its context is current.
struct VendorSite {
  /// It means nothing after an error.
  void* workArea(const char* function, const WorkArea& planned, i64 bytes) const {
    const i64 padding = -reinterpret_cast<Address>(planned.start) % kWorkAreaAlignment;
    if (padding + bytes <= planned.bytes) return planned.start + padding;
    if (bytes > spare.bytes) growSpare(function, bytes);
    return __builtin_bit_cast(void*, spare.start);
  }

  void finish() const { driver(driver.cuStreamSynchronize, stream); }

  Driver& driver;
  Stream stream;
  SpareArea& spare;

 private:
  void growSpare(const char* function, i64 bytes) const {
    if (spare.start != 0) finish();
    if (!driver.isOk()) return;
    spare.release(driver);
    Address start = 0;
    const Result result = driver.ask(driver.cuMemAlloc_v2, &start, bytes);
    if (result == 0) {
      spare = {start, bytes};
    } else if (result == kOutOfMemory) {
      driver.fail(KILN_OUT_OF_MEMORY)
          << "out of memory on a GPU: " << function << " needs " << Bytes{bytes} << " beside the workspace";
    } else {
      driver.check(driver.cuMemAlloc_v2.name, result);
    }
  }
};

/// Calls `f(T{}, function)` with the one of two functions that is for floats of this size.
template <class Single, class Double, class F>
KN_INLINE void withFloats(int elementBytes, const Single& single, const Double& twice, const F& f) {
  elementBytes == sizeof(f32) ? f(f32{}, single) : f(f64{}, twice);
}

}  // namespace
}  // namespace kn::cuda
