#pragma once

#include "codegen_templates/cpu/routines/matmul_batches.h"
#include "codegen_templates/cpu/routines/matmul_blocks.h"
#include "codegen_templates/cpu/routines/matmul_thin.h"

// Products of f32 with one narrow operand. A thin product widens it in registers, and any other a block at a
// time, for the tiles of matmul_impl.h.

#define KN_INSTANTIATE_MATMUL_WIDENING(W)                                                     \
  template decltype(kn::matmulWidening<kn::f32, W>) kn::matmulWidening<kn::f32, W>;           \
  template decltype(kn::matmulWidening<W, kn::f32>) kn::matmulWidening<W, kn::f32>;           \
  template decltype(kn::matmulWideningBatch<kn::f32, W>) kn::matmulWideningBatch<kn::f32, W>; \
  template decltype(kn::matmulWideningBatch<W, kn::f32>) kn::matmulWideningBatch<W, kn::f32>

namespace kn {
inline namespace KN_TARGET {

template <class A, class B>
[[gnu::noinline]] void matmulWidening(Team team, i64 m, i64 n, i64 k, Matrix<const A> a, Matrix<const B> b,
                                      Matrix<f32> c, Guards guards, void* scratch) {
  using namespace product;
  const Product<f32, A, B> p = {m, n, k, a, b, c, Write::Set};
  if (finishedEmpty(p)) return;
  const i64 packingBytes = scratch::packingBytes(m, n, k, sizeof(f32));
  if (!finishedThin(team, p, scratch, packingBytes))
    multiplyTiled(teamOf(team, p), p, sourceOf(p), scratch, packingBytes);
  if (mayNeedGuards(m, n, c, guards))
    sumGuarded(team, m, n, k, a, [=](i64 column) { return b.from(0, column); }, c, guards);
}

template <class A, class B>
void matmulWideningBatch(Team team, i64 batch, i64 m, i64 n, i64 k, Matrices<const A> a, Matrices<const B> b,
                         Matrices<f32> c, Guards guards, void* scratch) {
  product::shareBatch<f32>(team, batch, m, n, k, batch, scratch, [&](Team each, i64 i, void* own) {
    matmulWidening(each, m, n, k, a[i], b[i], c[i], guards, own);
  });
}

}  // namespace KN_TARGET
}  // namespace kn
