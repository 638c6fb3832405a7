#pragma once

#include "codegen_templates/cuda/driver_api.h"
#include "codegen_templates/cuda/host/gpu_call.h"

// All that a model uses of cuBLAS, declared without its headers. A test checks each row against the toolkit.

namespace kn {

/// Row-major matrices, `batchStride` elements apart.
struct BlasOperand {
  const void* data;
  bool isTransposed;
  i64 rowStride;  ///< As stored.
  i64 batchStride;
};

/// c[batch, m, n] = a[batch, m, k] b[batch, k, n], where k > 0.
struct BlasProduct {
  static constexpr VendorLibrary kLibrary = VendorLibrary::Blas;

  int elementBytes;
  i64 batch, m, n, k;
  BlasOperand a, b, c;
};

}  // namespace kn

namespace kn::cuda {

using BlasHandle = struct OpaqueBlas*;

constexpr Result kBlasAllocationFailed = 3;
constexpr int kBlasAsStored = 0;
constexpr int kBlasTransposed = 1;
constexpr int kBlasDefaultMath = 0;
constexpr int kBlasTf32Math = 3;

#define KN_CUBLAS_FUNCTIONS(ROW)                                                                      \
  ROW(cublasCreate_v2, BlasHandle*)                                                                   \
  ROW(cublasDestroy_v2, BlasHandle)                                                                   \
  ROW(cublasSetStream_v2, BlasHandle, Stream)                                                         \
  ROW(cublasSetMathMode, BlasHandle, int)                                                             \
  ROW(cublasSgemmStridedBatched_64, BlasHandle, int, int, i64, i64, i64, const f32*, const f32*, i64, \
      long long, const f32*, i64, long long, const f32*, f32*, i64, long long, i64)                   \
  ROW(cublasDgemmStridedBatched_64, BlasHandle, int, int, i64, i64, i64, const f64*, const f64*, i64, \
      long long, const f64*, i64, long long, const f64*, f64*, i64, long long, i64)

/// All zeros is one that is not loaded. `open`, `close` and `run` find the device's context current.
template <class Driver>
class Blas {
 public:
  using Request = BlasProduct;

  void load(Driver& driver) {
    constexpr VendorFiles kFiles = {"cuBLAS 12 or 13", "libcublas.so.13", "libcublas.so.12",
                                    kBlasAllocationFailed};
    void* library = driver.loadVendor(VendorLibrary::Blas, kFiles);
#define KN_IMPORT(symbol, ...) driver.import(library, #symbol, symbol, kFiles.outOfMemory);
    KN_CUBLAS_FUNCTIONS(KN_IMPORT)
#undef KN_IMPORT
  }

  void open(Driver& driver, int device, Stream stream) {
    driver(cublasCreate_v2, &handles_[device]);
    driver(cublasSetStream_v2, handles_[device], stream);
    driver(cublasSetMathMode, handles_[device], kGpuCode.allowsTf32 ? kBlasTf32Math : kBlasDefaultMath);
  }

  void close(int device) {
    if (handles_[device] != nullptr) Driver::anyway(cublasDestroy_v2, handles_[device]);
  }

  void run(Driver& driver, int device, const BlasProduct& product) {
    product.elementBytes == sizeof(f32)
        ? multiply<f32>(driver, device, cublasSgemmStridedBatched_64, product)
        : multiply<f64>(driver, device, cublasDgemmStridedBatched_64, product);
  }

 private:
  /// cuBLAS is column-major, so it is asked for the transpose: b' a'.
  template <class T, class Gemm>
  void multiply(Driver& driver, int device, const Gemm& gemm, const BlasProduct& product) {
    const auto& [bytes, batch, m, n, k, a, b, c] = product;
    if (batch <= 0 || m <= 0 || n <= 0) return;
    const auto form = [](const BlasOperand& x) { return x.isTransposed ? kBlasTransposed : kBlasAsStored; };
    const auto data = [](const BlasOperand& x) { return static_cast<T*>(const_cast<void*>(x.data)); };
    const T one = 1;
    const T zero = 0;
    driver(gemm, handles_[device], form(b), form(a), n, m, k, &one, data(b), b.rowStride, b.batchStride,
           data(a), a.rowStride, a.batchStride, &zero, data(c), c.rowStride, c.batchStride, batch);
  }

  KN_CUBLAS_FUNCTIONS(KN_DECLARE_IMPORT)
  BlasHandle handles_[KILN_MAX_DEVICES];
};

}  // namespace kn::cuda
