#pragma once

#include "codegen_templates/cuda/host/blas.h"

// All that a model uses of cuSOLVER, declared without its headers. A test checks each row against the
// toolkit. These are the functions with 32-bit sizes, which need no memory of the host.

namespace kn::cuda {

using SolverHandle = struct OpaqueSolver*;

constexpr Result kSolverAllocationFailed = 2;
constexpr int kSolverWithVectors = 1;
constexpr i8 kSolverThin = 'S';

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define KN_CUSOLVER_ROUTINES(ROW, prefix, T)                                                \
  ROW(prefix##potrf_bufferSize, SolverHandle, int, int, T*, int, int*)                      \
  ROW(prefix##potrf, SolverHandle, int, int, T*, int, T*, int, int*)                        \
  ROW(prefix##getrf_bufferSize, SolverHandle, int, int, T*, int, int*)                      \
  ROW(prefix##getrf, SolverHandle, int, int, T*, int, T*, int*, int*)                       \
  ROW(prefix##geqrf_bufferSize, SolverHandle, int, int, T*, int, int*)                      \
  ROW(prefix##geqrf, SolverHandle, int, int, T*, int, T*, T*, int, int*)                    \
  ROW(prefix##orgqr_bufferSize, SolverHandle, int, int, int, const T*, int, const T*, int*) \
  ROW(prefix##orgqr, SolverHandle, int, int, int, T*, int, const T*, T*, int, int*)         \
  ROW(prefix##syevd_bufferSize, SolverHandle, int, int, int, const T*, int, const T*, int*) \
  ROW(prefix##syevd, SolverHandle, int, int, int, T*, int, T*, T*, int, int*)               \
  ROW(prefix##gesvd_bufferSize, SolverHandle, int, int, int*)                               \
  ROW(prefix##gesvd, SolverHandle, i8, i8, int, int, T*, int, T*, T*, int, T*, int, T*, int, T*, int*)
// NOLINTEND(bugprone-macro-parentheses)

#define KN_CUSOLVER_FUNCTIONS(ROW)               \
  ROW(cusolverDnCreate, SolverHandle*)           \
  ROW(cusolverDnDestroy, SolverHandle)           \
  ROW(cusolverDnSetStream, SolverHandle, Stream) \
  KN_CUSOLVER_ROUTINES(ROW, cusolverDnS, f32)    \
  KN_CUSOLVER_ROUTINES(ROW, cusolverDnD, f64)

/// cuSOLVER has no function that names a status.
#define KN_CUSOLVER_STATUSES(ROW)          \
  ROW(1, CUSOLVER_STATUS_NOT_INITIALIZED)  \
  ROW(2, CUSOLVER_STATUS_ALLOC_FAILED)     \
  ROW(3, CUSOLVER_STATUS_INVALID_VALUE)    \
  ROW(4, CUSOLVER_STATUS_ARCH_MISMATCH)    \
  ROW(6, CUSOLVER_STATUS_EXECUTION_FAILED) \
  ROW(7, CUSOLVER_STATUS_INTERNAL_ERROR)   \
  ROW(9, CUSOLVER_STATUS_NOT_SUPPORTED)

namespace {

/// All zeros is one that is not loaded.
class Solver {
 public:
  void load(Driver& driver) {
    void* library = driver.loadVendor(kCusolver);
#define KN_IMPORT(symbol, ...) driver.import(library, #symbol, symbol, {kSolverAllocationFailed, nameOf});
    KN_CUSOLVER_FUNCTIONS(KN_IMPORT)
#undef KN_IMPORT
  }

  void open(const VendorSite& site) {
    Driver& driver = site.driver;
    SolverHandle handle = nullptr;
    driver(cusolverDnCreate, &handle);
    if (!driver.isOk()) return;
    handle_ = handle;
    driver(cusolverDnSetStream, handle, site.stream);
  }

  void close() {
    if (handle_ != nullptr) Driver::anyway(cusolverDnDestroy, handle_);
    handle_ = nullptr;
  }

// A request's matrix, and the two functions of a routine for its type.
#define KN_ROUTINE(request, name)                                                                      \
  (request).matrix, cusolverDnS##name##_bufferSize, cusolverDnS##name, cusolverDnD##name##_bufferSize, \
      cusolverDnD##name

  void run(const VendorSite& site, const Potrf& request) {
    solve(site, KN_ROUTINE(request, potrf), []<class T>(Job<T> job, const auto& size, const auto& potrf) {
      job.reserve(potrf.name, size, kBlasLower, job.n, job.a, job.m);
      job.call(potrf, kBlasLower, job.n, job.a, job.m, job.work, job.workSize);
    });
  }

  void run(const VendorSite& site, const Getrf& request) {
    solve(site, KN_ROUTINE(request, getrf), [&]<class T>(Job<T> job, const auto& size, const auto& getrf) {
      job.reserve(getrf.name, size, job.m, job.n, job.a, job.m);
      job.call(getrf, job.m, job.n, job.a, job.m, job.work, request.pivots);
    });
  }

  void run(const VendorSite& site, const Geqrf& request) {
    solve(site, KN_ROUTINE(request, geqrf), [&]<class T>(Job<T> job, const auto& size, const auto& geqrf) {
      job.reserve(geqrf.name, size, job.m, job.n, job.a, job.m);
      job.call(geqrf, job.m, job.n, job.a, job.m, static_cast<T*>(request.tau), job.work, job.workSize);
    });
  }

  void run(const VendorSite& site, const Orgqr& request) {
    solve(site, KN_ROUTINE(request, orgqr), [&]<class T>(Job<T> job, const auto& size, const auto& orgqr) {
      const auto* tau = static_cast<const T*>(request.tau);
      job.reserve(orgqr.name, size, job.m, job.n, job.n, job.a, job.m, tau);
      job.call(orgqr, job.m, job.n, job.n, job.a, job.m, tau, job.work, job.workSize);
    });
  }

  void run(const VendorSite& site, const Syevd& request) {
    solve(site, KN_ROUTINE(request, syevd), [&]<class T>(Job<T> job, const auto& size, const auto& syevd) {
      auto* w = static_cast<T*>(request.w);
      job.reserve(syevd.name, size, kSolverWithVectors, kBlasLower, job.n, job.a, job.m, w);
      job.call(syevd, kSolverWithVectors, kBlasLower, job.n, job.a, job.m, w, job.work, job.workSize);
    });
  }

  void run(const VendorSite& site, const Gesvd& request) {
    solve(site, KN_ROUTINE(request, gesvd), [&]<class T>(Job<T> job, const auto& size, const auto& gesvd) {
      job.reserve(gesvd.name, size, job.m, job.n);
      job.call(gesvd, kSolverThin, kSolverThin, job.m, job.n, job.a, job.m, static_cast<T*>(request.s),
               static_cast<T*>(request.u), job.m, static_cast<T*>(request.vt), job.n, job.work, job.workSize,
               nullptr);
    });
  }

#undef KN_ROUTINE

 private:
  /// Every routine takes the handle first and `info` last, and has a function that gives its work area's
  /// size.
  template <class T>
  struct Job {
    template <class Size, class... Arguments>
    void reserve(const char* routine, const Size& size, Arguments... arguments) {
      site.driver(size, handle, arguments..., &workSize);
      if (workSize < 0 && site.driver.isOk()) refuseSize(site, matrix);
      if (site.driver.isOk())
        work = static_cast<T*>(site.workArea(routine, matrix.area, workSize * i64{sizeof(T)}));
    }

    template <class Routine, class... Arguments>
    void call(const Routine& routine, Arguments... arguments) {
      site.driver(routine, handle, arguments..., matrix.info);
    }

    const VendorSite& site;
    SolverHandle handle;
    const SolverMatrix& matrix;
    int m = static_cast<int>(matrix.m);
    int n = static_cast<int>(matrix.n);
    T* a = static_cast<T*>(matrix.a);
    T* work = nullptr;
    int workSize = 0;
  };

  void solve(const VendorSite& site, const SolverMatrix& matrix, const auto& singleSize, const auto& single,
             const auto& doubleSize, const auto& twice, const auto& body) {
    if (matrix.m * matrix.n > __INT32_MAX__) return refuseSize(site, matrix);
    matrix.elementBytes == sizeof(f32) ? body(Job<f32>{site, handle_, matrix}, singleSize, single)
                                       : body(Job<f64>{site, handle_, matrix}, doubleSize, twice);
  }

  static void refuseSize(const VendorSite& site, const SolverMatrix& matrix) {
    site.driver.fail(KILN_DEVICE_ERROR)
        << "a matrix of " << matrix.m << " by " << matrix.n << " is too large for cuSOLVER";
  }

  static const char* nameOf(Result status) {
    switch (status) {
      KN_CUSOLVER_STATUSES(KN_NAME_STATUS)
      default: return nullptr;
    }
  }

  KN_CUSOLVER_FUNCTIONS(KN_DECLARE_IMPORT)
  SolverHandle handle_;
};

}  // namespace
}  // namespace kn::cuda
