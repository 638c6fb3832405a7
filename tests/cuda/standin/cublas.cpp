#include <algorithm>
#include <cstring>

#include "tests/cuda/standin/functions.h"
#include "tests/cuda/standin/operands.h"

namespace kiln::standin {
namespace {

int serveBlas(std::string_view function, CallKind kind, const std::function<Status(Machine&)>& body) {
  return serveLibrary({kBlasNotInitialized, kBlasAllocFailed, kBlasInvalidValue, kBlasExecutionFailed},
                      function, kind, body);
}

template <class T>
T asTf32(T value) {
  constexpr uint32_t kLastTf32Bit = 1 << 13;
  if constexpr (std::is_same_v<T, float>)
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & -kLastTf32Bit);
  return value;
}

/// A batch of matrices, stored by columns.
template <class T>
struct Matrices {
  Address start;
  int64_t leading;
  int64_t stride;
  int64_t rows;
  int64_t columns;

  Range column(int64_t batch, int64_t index, bool written) const {
    const Address address = start + (batch * stride + index * leading) * sizeof(T);
    if (address % sizeof(T) != 0) throw Failure(kMisalignedAddress, "{:#x} is misaligned", address);
    return {address, rows * sizeof(T), written};
  }

  /// Only where neither has gaps is it sure that sharing a range means sharing elements.
  bool overlaps(const Matrices& other) const {
    return leading == rows && other.leading == other.rows &&
           start < other.start + other.rows * other.columns * sizeof(T) &&
           other.start < start + rows * columns * sizeof(T);
  }
};

template <class T>
struct Product {
  Matrices<T> a, b, c;
  bool transposesA, transposesB;
  T alpha, beta;
  int64_t depth;
  int64_t batches;
  bool roundsToTf32;
  int device;

  /// Reads one matrix into dense columns.
  std::vector<double> gather(const Memory& memory, const Matrices<T>& from, int64_t batch,
                             bool transposes) const {
    std::vector<double> dense(from.rows * from.columns);
    for (int64_t j = 0; j < from.columns; ++j) {
      const auto* column = reinterpret_cast<const T*>(memory.access(from.column(batch, j, false), device));
      for (int64_t i = 0; i < from.rows; ++i) {
        dense[transposes ? i * from.columns + j : j * from.rows + i] =
            roundsToTf32 ? asTf32(column[i]) : column[i];
      }
    }
    return dense;
  }

  void run(const Memory& memory) const {
    std::vector<double> left;
    std::vector<double> right;
    std::vector<double> sums(c.rows);
    for (int64_t batch = 0; batch < batches; ++batch) {
      if (depth > 0) {
        left = gather(memory, a, batch, transposesA);
        right = gather(memory, b, batch, transposesB);
      }
      for (int64_t j = 0; j < c.columns; ++j) {
        std::ranges::fill(sums, 0);
        for (int64_t k = 0; k < depth; ++k) {
          const double factor = right[j * depth + k];
          for (int64_t i = 0; i < c.rows; ++i) sums[i] += left[k * c.rows + i] * factor;
        }
        auto* column = reinterpret_cast<T*>(memory.access(c.column(batch, j, true), device));
        for (int64_t i = 0; i < c.rows; ++i) {
          column[i] = static_cast<T>(beta == 0 ? alpha * sums[i] : alpha * sums[i] + beta * column[i]);
        }
      }
    }
  }
};

bool transposes(int operation) {
  require(operation == kBlasAsIs || operation == kBlasTransposed || operation == kBlasConjugated,
          "unknown operation");
  return operation != kBlasAsIs;
}

template <class T>
int multiply(std::string_view function, BlasHandle handle, int operationA, int operationB, int64_t m,
             int64_t n, int64_t k, const T* alpha, Address a, int64_t lda, int64_t strideA, Address b,
             int64_t ldb, int64_t strideB, const T* beta, Address c, int64_t ldc, int64_t strideC,
             int64_t batches) {
  return serveBlas(function, CallKind::Ordinary, [&](Machine& machine) {
    const Blas& blas = machine.blasHandles.getOn(machine.currentDevice(), handle);
    require(m >= 0 && n >= 0 && k >= 0 && batches >= 0, "a size is negative");
    require(alpha && beta, "alpha or beta is null");
    const bool turnsA = transposes(operationA);
    const bool turnsB = transposes(operationB);
    const Product<T> product = {{a, lda, strideA, turnsA ? k : m, turnsA ? m : k},
                                {b, ldb, strideB, turnsB ? n : k, turnsB ? k : n},
                                {c, ldc, strideC, m, n},
                                turnsA,
                                turnsB,
                                *alpha,
                                *beta,
                                *alpha == 0 ? 0 : k,
                                batches,
                                blas.roundsToTf32,
                                blas.device};
    for (const Matrices<T>& each : {product.a, product.b, product.c}) {
      require(each.leading >= std::max<int64_t>(each.rows, 1),
              "a leading dimension is less than 1 or than the rows");
    }
    if (m == 0 || n == 0 || batches == 0) return kSuccess;
    require(batches == 1 || std::abs(strideC) >= (ldc == m ? m * n : m), "the results of a batch overlap");
    require(k > 0, "the sums have no terms, so cuBLAS may leave the result unwritten");
    require(!product.c.overlaps(product.a) && !product.c.overlaps(product.b),
            "the result overlaps an operand");
    machine.enqueueCall(blas.stream, function, [product, &memory = machine.memory] { product.run(memory); });
    ++machine.counters.products;
    return kSuccess;
  });
}

template <class T>
int solve(std::string_view function, BlasHandle handle, int side, int triangle, int operation, int diagonal,
          int64_t m, int64_t n, const T* alpha, Address a, int64_t lda, Address b, int64_t ldb) {
  return serveBlas(function, CallKind::Ordinary, [&](Machine& machine) {
    const Blas blas = machine.blasHandles.getOn(machine.currentDevice(), handle);
    require(side == kSideLeft || side == kSideRight, "unknown side");
    require(triangle == kFillLower || triangle == kFillUpper, "unknown triangle");
    require(diagonal == kNonUnitDiagonal && alpha && *alpha == 1, "only a plain solve is supported");
    const bool isLeft = side == kSideLeft;
    const bool turns = transposes(operation) == isLeft;  // From the right, it solves a' x' = b'.
    const Operand<T> matrix(machine, a, isLeft ? m : n, isLeft ? m : n, lda), sides(machine, b, m, n, ldb);
    require(a + matrix.range(false).size <= b || b + sides.range(true).size <= a,
            "the result overlaps the matrix");
    machine.enqueueCall(blas.stream, function, [=] {
      Dense left = turns ? matrix.read().transposed() : matrix.read();
      Dense x = isLeft ? sides.read() : sides.read().transposed();
      // Most of a large solve is products, to which the handle's mode applies.
      for (double& element : left.elements)
        element = blas.roundsToTf32 ? asTf32(static_cast<T>(element)) : element;
      lapack::trsm(left, (triangle == kFillLower) != turns, x);
      sides.write(isLeft ? x : x.transposed());
    });
    return kSuccess;
  });
}

}  // namespace

const char* cublasGetStatusString(int status) {
  return status == kBlasAllocFailed ? "the resource allocation failed"
                                    : "the function failed to launch on the GPU";
}

int cublasGetProperty(int property, int* value) {
  constexpr int kVersion = 13;
  *value = property == kMajorVersion ? kVersion : 0;
  return 0;
}

int cublasCreate_v2(BlasHandle* handle) {
  return serveBlas(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(handle != nullptr, "the pointer for the result is null");
    *handle = machine.blasHandles.add({machine.currentDevice()});
    ++machine.counters.blas_handles;
    return kSuccess;
  });
}

int cublasDestroy_v2(BlasHandle handle) {
  return serveBlas(__func__, CallKind::Cleanup, [&](Machine& machine) {
    machine.synchronizeDevice(machine.blasHandles.getOn(machine.currentDevice(), handle).device);
    machine.blasHandles.remove(handle);
    --machine.counters.blas_handles;
    return kSuccess;
  });
}

int cublasSetStream_v2(BlasHandle handle, StreamHandle stream) {
  return serveBlas(__func__, CallKind::Ordinary, [&](Machine& machine) {
    Blas& blas = machine.blasHandles.get(handle);
    machine.streams.getOn(blas.device, stream);
    blas.stream = stream;
    return kSuccess;
  });
}

int cublasSetMathMode(BlasHandle handle, int flags) {
  return serveBlas(__func__, CallKind::Ordinary, [&](Machine& machine) {
    const int mode = flags & ~kBlasNoReducedPrecision;
    require(mode == kBlasDefaultMath || mode == kBlasPedanticMath || mode == kBlasTf32Math, "unknown mode");
    machine.blasHandles.get(handle).roundsToTf32 = mode == kBlasTf32Math;
    return kSuccess;
  });
}

#define KILN_STANDIN_DEFINE_GEMM(name, T, Int)                                                         \
  int name(BlasHandle handle, int operationA, int operationB, Int m, Int n, Int k, const T* alpha,     \
           Address a, Int lda, int64_t strideA, Address b, Int ldb, int64_t strideB, const T* beta,    \
           Address c, Int ldc, int64_t strideC, Int batches) {                                         \
    return multiply(__func__, handle, operationA, operationB, m, n, k, alpha, a, lda, strideA, b, ldb, \
                    strideB, beta, c, ldc, strideC, batches);                                          \
  }

KILN_STANDIN_DEFINE_GEMM(cublasSgemmStridedBatched, float, int)
KILN_STANDIN_DEFINE_GEMM(cublasDgemmStridedBatched, double, int)
KILN_STANDIN_DEFINE_GEMM(cublasSgemmStridedBatched_64, float, int64_t)
KILN_STANDIN_DEFINE_GEMM(cublasDgemmStridedBatched_64, double, int64_t)

#define KILN_STANDIN_DEFINE_TRSM(name, T)                                                                \
  int name(BlasHandle handle, int side, int triangle, int operation, int diagonal, int64_t m, int64_t n, \
           const T* alpha, Address a, int64_t lda, Address b, int64_t ldb) {                             \
    return solve(__func__, handle, side, triangle, operation, diagonal, m, n, alpha, a, lda, b, ldb);    \
  }

KILN_STANDIN_DEFINE_TRSM(cublasStrsm_v2_64, float)
KILN_STANDIN_DEFINE_TRSM(cublasDtrsm_v2_64, double)

}  // namespace kiln::standin
