#pragma once

// NVIDIA's libraries that a model may call. Each has a header in host/ with a class of its name, as blas.h
// has.
#define KN_VENDOR_LIBRARIES(ROW) ROW(Blas) ROW(Solver) ROW(Fft)

// What a model may ask of them. Each row is a struct of host/vendor_requests.h, and the class that runs it.
#define KN_VENDOR_REQUESTS(ROW) \
  ROW(BlasProduct, Blas)        \
  ROW(BlasSolve, Blas)          \
  ROW(Potrf, Solver)            \
  ROW(Getrf, Solver)            \
  ROW(Geqrf, Solver)            \
  ROW(Orgqr, Solver)            \
  ROW(Syevd, Solver)            \
  ROW(Gesvd, Solver)            \
  ROW(FftLines, Fft)

namespace kn {

#define KN_ENUMERATOR(name, ...) name,
enum class VendorLibrary : unsigned char { KN_VENDOR_LIBRARIES(KN_ENUMERATOR) };
enum class VendorRequest : unsigned char { KN_VENDOR_REQUESTS(KN_ENUMERATOR) };
#undef KN_ENUMERATOR

constexpr unsigned bitOf(VendorLibrary library) { return 1U << static_cast<unsigned>(library); }

/// The libraries expect their work areas to be aligned as the driver's allocations are.
constexpr int kWorkAreaAlignment = 256;

}  // namespace kn
