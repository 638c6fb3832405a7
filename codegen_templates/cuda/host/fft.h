#pragma once

#include "codegen_templates/cuda/host/vendor_site.h"

// All that a model uses of cuFFT, declared without its headers. A test checks each row against the toolkit.

namespace kn::cuda {

using FftHandle = int;

template <class T>
struct FftPoint {
  T re;
  T im;
};

constexpr Result kFftAllocationFailed = 2;
constexpr int kFftSingles = 0x29;
constexpr int kFftDoubles = 0x69;
constexpr int kFftForward = -1;

#define KN_CUFFT_FUNCTIONS(ROW)                                                                      \
  ROW(cufftCreate, FftHandle*)                                                                       \
  ROW(cufftDestroy, FftHandle)                                                                       \
  ROW(cufftSetAutoAllocation, FftHandle, int)                                                        \
  ROW(cufftMakePlanMany64, FftHandle, int, long long*, long long*, long long, long long, long long*, \
      long long, long long, int, long long, ByteCount*)                                              \
  ROW(cufftSetStream, FftHandle, Stream)                                                             \
  ROW(cufftSetWorkArea, FftHandle, void*)                                                            \
  ROW(cufftExecC2C, FftHandle, FftPoint<f32>*, FftPoint<f32>*, int)                                  \
  ROW(cufftExecZ2Z, FftHandle, FftPoint<f64>*, FftPoint<f64>*, int)

/// cuFFT has no function that names a status.
#define KN_CUFFT_STATUSES(ROW) \
  ROW(2, CUFFT_ALLOC_FAILED)   \
  ROW(4, CUFFT_INVALID_VALUE)  \
  ROW(5, CUFFT_INTERNAL_ERROR) \
  ROW(6, CUFFT_EXEC_FAILED)    \
  ROW(7, CUFFT_SETUP_FAILED)   \
  ROW(8, CUFFT_INVALID_SIZE)   \
  ROW(16, CUFFT_NOT_SUPPORTED)

namespace {

/// All zeros is one that is not loaded.
class Fft {
 public:
  void load(Driver& driver) {
    void* library = driver.loadVendor(kCufft);
#define KN_IMPORT(symbol, ...) driver.import(library, #symbol, symbol, {kFftAllocationFailed, nameOf});
    KN_CUFFT_FUNCTIONS(KN_IMPORT)
#undef KN_IMPORT
  }

  /// Plans are made as they are needed.
  void open(const VendorSite& /*site*/) {}

  void close() {
    for (Plan& plan : plans_) destroy(plan);
  }

  void run(const VendorSite& site, const FftLines& request) {
    if (request.lines <= 0) return;
    Driver& driver = site.driver;
    const Plan& plan = planFor(site, request);
    if (plan.workBytes > 0)
      driver(cufftSetWorkArea, plan.handle, site.workArea("cuFFT", request.area, plan.workBytes));
    withFloats(request.elementBytes, cufftExecC2C, cufftExecZ2Z, [&]<class T>(T, const auto& execute) {
      auto* points = static_cast<FftPoint<T>*>(request.points);
      driver(execute, plan.handle, points, points, kFftForward);
    });
  }

 private:
  /// Making a plan takes far longer than using it, so those that were used last are kept.
  static constexpr int kKeptPlans = 32;

  struct Plan {
    FftHandle handle;
    int elementBytes;
    i64 lines, n;
    i64 workBytes;
    i64 lastUse;  ///< 0 if there is no plan.
  };

  const Plan& planFor(const VendorSite& site, const FftLines& request) {
    Plan* oldest = plans_;
    for (Plan& plan : plans_) {
      if (plan.elementBytes == request.elementBytes && plan.lines == request.lines && plan.n == request.n) {
        plan.lastUse = ++uses_;
        return plan;
      }
      if (plan.lastUse < oldest->lastUse) oldest = &plan;
    }
    if (oldest->lastUse != 0) site.finish();  // Queued work may still read its tables.
    destroy(*oldest);
    make(site, request, *oldest);
    return *oldest;
  }

  void make(const VendorSite& site, const FftLines& request, Plan& plan) {
    Driver& driver = site.driver;
    FftHandle handle = 0;
    driver(cufftCreate, &handle);
    if (!driver.isOk()) return;
    long long n = request.n;
    ByteCount workBytes = 0;
    driver(cufftSetAutoAllocation, handle, 0);
    driver(cufftMakePlanMany64, handle, 1, &n, nullptr, 1, request.n, nullptr, 1, request.n,
           request.elementBytes == sizeof(f32) ? kFftSingles : kFftDoubles, request.lines, &workBytes);
    driver(cufftSetStream, handle, site.stream);
    plan = {handle, request.elementBytes, request.lines, request.n, static_cast<i64>(workBytes), ++uses_};
    if (!driver.isOk()) destroy(plan);
  }

  void destroy(Plan& plan) {
    if (plan.lastUse != 0) Driver::anyway(cufftDestroy, plan.handle);
    plan = {};
  }

  static const char* nameOf(Result status) {
    switch (status) {
      KN_CUFFT_STATUSES(KN_NAME_STATUS)
      default: return nullptr;
    }
  }

  KN_CUFFT_FUNCTIONS(KN_DECLARE_IMPORT)
  Plan plans_[kKeptPlans];
  i64 uses_;
};

}  // namespace
}  // namespace kn::cuda
