#pragma once

#include "codegen_templates/cuda/host/blas.h"
#include "codegen_templates/cuda/host/fft.h"
#include "codegen_templates/cuda/host/solver.h"

namespace kn::cuda {
namespace {

/// One device's use of the libraries in vendor_table.h, each of which is loaded by the first request that
/// needs it. Its functions find the device's context current. All zeros is one that has loaded none.
class Vendors {
 public:
  /// Loads those that the model is sure to call, so that one which is missing is reported early.
  void open(Driver& driver, Stream stream) {
#define KN_OPEN(name)                                               \
  if ((kGpuCode.vendorLibraries & bitOf(VendorLibrary::name)) != 0) \
    prepare({driver, stream, spare_}, the##name##_);
    KN_VENDOR_LIBRARIES(KN_OPEN)
#undef KN_OPEN
  }

  void close() {
#define KN_CLOSE(name) the##name##_.library.close();
    KN_VENDOR_LIBRARIES(KN_CLOSE)
#undef KN_CLOSE
  }

  /// The device must be idle.
  void releaseMemory(const Driver& driver) { spare_.release(driver); }

  void run(Driver& driver, Stream stream, VendorRequest kind, const void* request) {
    const VendorSite site = {driver, stream, spare_};
    switch (kind) {
#define KN_RUN(Request, name)                                                                               \
  case VendorRequest::Request:                                                                              \
    if (prepare(site, the##name##_)) the##name##_.library.run(site, *static_cast<const Request*>(request)); \
    break;
      KN_VENDOR_REQUESTS(KN_RUN)
#undef KN_RUN
    }
  }

 private:
  template <class Library>
  struct OnDemand {
    Library library;
    bool isOpen;
  };

  /// After a failure, the next request tries again.
  template <class Library>
  static bool prepare(const VendorSite& site, OnDemand<Library>& vendor) {
    if (!vendor.isOpen && site.driver.isOk()) {
      vendor.library.load(site.driver);
      vendor.library.open(site);
      vendor.isOpen = site.driver.isOk();
      if (!vendor.isOpen) vendor.library.close();
    }
    return site.driver.isOk();
  }

#define KN_MEMBER(name) OnDemand<name> the##name##_;
  KN_VENDOR_LIBRARIES(KN_MEMBER)
#undef KN_MEMBER
  SpareArea spare_;
};

}  // namespace
}  // namespace kn::cuda
