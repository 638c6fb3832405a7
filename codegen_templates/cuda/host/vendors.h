#pragma once

#include "codegen_templates/cuda/host/blas.h"

namespace kn::cuda {

/// One instance's use of the libraries in vendor_table.h.
template <class Driver>
struct Vendors {
  /// Calls `visit(library, object)` for each that the model needs.
  template <class Visit>
  void forEach(Visit visit){
#define KN_VISIT(name) \
  if ((kGpuCode.vendorLibraries & bitOf(VendorLibrary::name)) != 0) visit(VendorLibrary::name, the##name);
      KN_VENDOR_LIBRARIES(KN_VISIT)
#undef KN_VISIT
  }

#define KN_MEMBER(name) name<Driver> the##name;
  KN_VENDOR_LIBRARIES(KN_MEMBER)
#undef KN_MEMBER
};

}  // namespace kn::cuda
