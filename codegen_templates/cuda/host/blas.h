#pragma once

#include "codegen_templates/cuda/host/gpu_call.h"
#include "codegen_templates/cuda/host/vendor_site.h"

// All that a model uses of cuBLAS, declared without its headers. A test checks each row against the toolkit.

namespace kn::cuda {

using BlasHandle = struct OpaqueBlas*;

constexpr Result kBlasAllocationFailed = 3;
constexpr int kBlasAsStored = 0;
constexpr int kBlasTransposed = 1;
constexpr int kBlasLower = 0;
constexpr int kBlasUpper = 1;
constexpr int kBlasLeft = 0;
constexpr int kBlasRight = 1;
constexpr int kBlasStoredDiagonal = 0;
constexpr int kBlasDefaultMath = 0;
constexpr int kBlasTf32Math = 3;

#define KN_CUBLAS_FUNCTIONS(ROW)                                                                           \
  ROW(cublasCreate_v2, BlasHandle*)                                                                        \
  ROW(cublasDestroy_v2, BlasHandle)                                                                        \
  ROW(cublasSetStream_v2, BlasHandle, Stream)                                                              \
  ROW(cublasSetMathMode, BlasHandle, int)                                                                  \
  ROW(cublasSgemmStridedBatched_64, BlasHandle, int, int, i64, i64, i64, const f32*, const f32*, i64,      \
      long long, const f32*, i64, long long, const f32*, f32*, i64, long long, i64)                        \
  ROW(cublasDgemmStridedBatched_64, BlasHandle, int, int, i64, i64, i64, const f64*, const f64*, i64,      \
      long long, const f64*, i64, long long, const f64*, f64*, i64, long long, i64)                        \
  ROW(cublasStrsm_v2_64, BlasHandle, int, int, int, int, i64, i64, const f32*, const f32*, i64, f32*, i64) \
  ROW(cublasDtrsm_v2_64, BlasHandle, int, int, int, int, i64, i64, const f64*, const f64*, i64, f64*, i64)

namespace {

/// All zeros is one that is not loaded.
class Blas {
 public:
  void load(Driver& driver) {
    void* library = driver.loadVendor(kCublas);
    if (library == nullptr) return;
    const VendorErrors errors = {
        kBlasAllocationFailed,
        reinterpret_cast<const char* (*)(Result)>(libc::findSymbol(library, "cublasGetStatusString"))};
#define KN_IMPORT(symbol, ...) driver.import(library, #symbol, symbol, errors);
    KN_CUBLAS_FUNCTIONS(KN_IMPORT)
#undef KN_IMPORT
  }

  void open(const VendorSite& site) {
    Driver& driver = site.driver;
    BlasHandle handle = nullptr;
    driver(cublasCreate_v2, &handle);
    if (!driver.isOk()) return;
    handle_ = handle;
    driver(cublasSetStream_v2, handle, site.stream);
  }

  void close() {
    if (handle_ != nullptr) Driver::anyway(cublasDestroy_v2, handle_);
    handle_ = nullptr;
    rounds_ = false;
  }

  /// cuBLAS is column-major, so it is asked for the transpose: b' a'.
  void run(const VendorSite& site, const BlasProduct& product) {
    const auto& [bytes, batch, m, n, k, a, b, c] = product;
    if (batch <= 0 || m <= 0 || n <= 0) return;
    allowTf32(site, kGpuCode.allowsTf32);
    const auto multiply = [&]<class T>(T zero, const auto& gemm) {
      const auto data = [](const BlasOperand& x) { return static_cast<T*>(const_cast<void*>(x.data)); };
      const T one = 1;
      site.driver(gemm, handle_, formOf(b.isTransposed), formOf(a.isTransposed), n, m, k, &one, data(b),
                  b.rowStride, b.batchStride, data(a), a.rowStride, a.batchStride, &zero, data(c),
                  c.rowStride, c.batchStride, batch);
    };
    withFloats(bytes, cublasSgemmStridedBatched_64, cublasDgemmStridedBatched_64, multiply);
  }

  /// Likewise it solves x' a' = b'. But a vector is its own transpose, and is solved for as a column.
  void run(const VendorSite& site, const BlasSolve& solve) {
    const auto& [bytes, batch, n, k, a, isLower, x] = solve;
    if (k <= 0) return;
    allowTf32(site, false);
    const int triangle = isLower == a.isTransposed ? kBlasLower : kBlasUpper;
    const bool isVector = k == 1;
    const i64 rows = isVector ? n : k;
    withFloats(bytes, cublasStrsm_v2_64, cublasDtrsm_v2_64, [&]<class T>(T, const auto& trsm) {
      const T one = 1;
      for (i64 i = 0; i < batch; ++i) {
        site.driver(trsm, handle_, isVector ? kBlasLeft : kBlasRight, triangle,
                    formOf(a.isTransposed != isVector), kBlasStoredDiagonal, rows, isVector ? 1 : n, &one,
                    static_cast<const T*>(a.data) + i * a.batchStride, a.rowStride,
                    static_cast<T*>(x) + i * n * k, rows);
      }
    });
  }

 private:
  static int formOf(bool isTransposed) { return isTransposed ? kBlasTransposed : kBlasAsStored; }

  /// The mode holds for every routine of a handle, and `--tf32` is meant for products alone.
  void allowTf32(const VendorSite& site, bool allows) {
    if (allows == rounds_) return;
    site.driver(cublasSetMathMode, handle_, allows ? kBlasTf32Math : kBlasDefaultMath);
    if (site.driver.isOk()) rounds_ = allows;
  }

  KN_CUBLAS_FUNCTIONS(KN_DECLARE_IMPORT)
  BlasHandle handle_;
  bool rounds_;
};

}  // namespace
}  // namespace kn::cuda
