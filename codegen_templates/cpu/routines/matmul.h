#pragma once

#include "codegen_templates/common/matrix.h"
#include "codegen_templates/common/scratch_sizes.h"
#include "codegen_templates/cpu/thread_pool.h"

// Matrix products. For floats, one translation unit includes matmul_impl.h and says
// `KN_INSTANTIATE_MATMUL(T);`. In a product of f32, one operand may have narrow elements W, which are widened
// as they are read. That takes matmul_widening_impl.h and `KN_INSTANTIATE_MATMUL_WIDENING(W);` too. Products
// of bytes take only matmul_bytes_impl.h and `KN_INSTANTIATE_MATMUL_BYTES(A);`, for the elements A of their
// left operand.

namespace kn {

/// What a product does to its destination.
enum class Write : u8 { Set, Add, Subtract };

/// a[m, k] b[k, n], written to c[m, n], which has a column stride of 1 and overlaps neither.
template <class T, class A = T, class B = T>
struct Product {
  i64 m;
  i64 n;
  i64 k;
  Matrix<const A> a;
  Matrix<const B> b;
  Matrix<T> c;
  Write write;
};

/// The part of a team that a product is worth.
template <class T, class A, class B>
KN_INLINE Team teamOf(Team team, const Product<T, A, B>& p) {
  return {team.pool,
          static_cast<int>(scratch::productWorkers<i64>(scratch::volume(p.m, p.n, p.k), team.workers))};
}

inline namespace KN_TARGET {

/// Takes `matmulScratchBytes` of scratch.
template <class T>
KN_SHARED void matmul(Team team, i64 m, i64 n, i64 k, Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                      void* scratch);

/// The same for each of a batch, with `guards` if there are any. Takes `matmulBatchScratchBytes` of scratch.
template <class T>
KN_SHARED void matmulBatch(Team team, i64 batch, i64 m, i64 n, i64 k, Matrices<const T> a,
                           Matrices<const T> b, Matrices<T> c, Guards guards, void* scratch);

/// `matmul` and `matmulBatch` with one narrow operand.
template <class A, class B>
KN_SHARED void matmulWidening(Team team, i64 m, i64 n, i64 k, Matrix<const A> a, Matrix<const B> b,
                              Matrix<f32> c, Guards guards, void* scratch);
template <class A, class B>
KN_SHARED void matmulWideningBatch(Team team, i64 batch, i64 m, i64 n, i64 k, Matrices<const A> a,
                                   Matrices<const B> b, Matrices<f32> c, Guards guards, void* scratch);

/// Exact products of u8 or i8, but for sums that wrap round. Takes the scratch of a batch of i32.
template <class A, class B>
KN_SHARED void matmulBytes(Team team, i64 batch, i64 m, i64 n, i64 k, Matrices<const A> a,
                           Matrices<const B> b, Matrices<i32> c, void* scratch);

/// For the routines built on products. Each worker has `packingBytes` of scratch: kMaxPanelBytes at least.
template <class T>
KN_SHARED void multiply(Team team, const Product<T>& product, void* scratch, i64 packingBytes);

/// The same for a square result, on and below its diagonal. Some of what is above it is written too.
template <class T>
KN_SHARED void multiplyLower(Team team, const Product<T>& product, void* scratch, i64 packingBytes);

/// Lays out b[k, n] for `matmulPacked`, in `packedRightBytes`.
template <class T>
KN_SHARED void packRight(i64 k, i64 n, Matrix<const T> b, T* packed);

template <class T>
KN_SHARED void matmulPacked(Team team, i64 m, i64 n, i64 k, Matrix<const T> a, const T* packed, Matrix<T> c);

/// These follow `matmul` and `matmulPacked`, and make `c` the guarded product. If the operands are finite,
/// they only read one row or column of it.
template <class T>
KN_SHARED void guardProduct(Team team, i64 m, i64 n, i64 k, Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                            Guards guards);
template <class T>
KN_SHARED void guardPackedProduct(Team team, i64 m, i64 n, i64 k, Matrix<const T> a, const T* packed,
                                  Matrix<T> c, Guards guards);

}  // namespace KN_TARGET
}  // namespace kn
