#pragma once

#include "codegen_templates/common/factorization_scratch.h"
#include "codegen_templates/common/jacobi.h"
#include "codegen_templates/cuda/device/crews.h"

// The routines of the CPU's orthogonal.h. A matrix with at most `threadOrder` rows and columns gets a thread,
// and a larger one a block. The scratch has `jacobiElements` for each matrix.

namespace kn {

template <class T>
static void qr(Team team, i64 batch, i64 m, i64 n, const T* a, T* q, T* r, i64 threadOrder) {
  const i64 k = minimum(m, n);
  forEachMatrix(team, batch, maximum(m, n) <= threadOrder, [&](auto crew, i64 i) {
    householder::qr(crew, m, n, a + i * m * n, q + i * m * k, r + i * k * n);
  });
}

template <class T>
static void eigh(Team team, i64 batch, i64 n, const T* a, T* w, T* v, i64 threadOrder, void* scratch) {
  forEachMatrix(team, batch, n <= threadOrder, [&](auto crew, i64 i) {
    jacobi::eigh(crew, n, a + i * n * n, w + i * n, v + i * n * n,
                 static_cast<T*>(scratch) + i * jacobiElements(n));
  });
}

template <class T>
static void svd(Team team, i64 batch, i64 m, i64 n, const T* a, T* u, T* s, T* vt, i64 threadOrder,
                void* scratch) {
  const i64 k = minimum(m, n);
  forEachMatrix(team, batch, maximum(m, n) <= threadOrder, [&](auto crew, i64 i) {
    jacobi::svd(crew, m, n, a + i * m * n, u + i * m * k, s + i * k, vt + i * k * n,
                static_cast<T*>(scratch) + i * jacobiElements(k));
  });
}

}  // namespace kn
