#pragma once

#include "codegen_templates/cpu/routines/matmul_packing.h"

// A guarded product differs from the plain one only where that is NaN, so those elements are summed again.

namespace kn::product {

/// An infinity or a NaN in `b` spoils a whole column of `c`, and one in `a` a whole row.
template <class T>
KN_INLINE bool mayNeedGuards(i64 m, i64 n, Matrix<T> c, Guards guards) {
  if (m == 0 || n == 0) return false;
  const auto isFinite = [](T x) { return abs(x) < static_cast<T>(__builtin_inf()); };
  bool finite = true;
  KN_ROLLED
  for (i64 column = 0; guards.left && column < n; ++column) finite &= isFinite(c(0, column));
  KN_ROLLED
  for (i64 row = 0; guards.right && row < m; ++row) finite &= isFinite(c(row, 0));
  return !finite;
}

/// Sums the NaNs of `c` again. `panelAt(column)` gives the columns of `b` from a multiple of the panel width.
template <class T, class A, class PanelAt>
[[gnu::noinline]] static void sumGuarded(Team team, i64 m, i64 n, i64 k, Matrix<const A> a, PanelAt panelAt,
                                         Matrix<T> c, Guards guards) {
  constexpr i64 kWidth = kPanelWidth<T>;
  const i64 panels = ceilDiv(n, kWidth);
  parallelRange(team, m * panels, 1, k * kWidth, [&](i64 begin, i64 end) {
    KN_ROLLED
    for (i64 task = begin; task < end; ++task) {
      const i64 row = task / panels;
      const i64 first = task % panels * kWidth;
      const auto b = panelAt(first);
      int spoiled[kWidth];
      int count = 0;
      KN_ROLLED
      for (int column = 0; column < minimum(kWidth, n - first); ++column) {
        if (isNan(c(row, first + column))) spoiled[count++] = column;
      }
      f64 sums[kWidth] = {};
      KN_ROLLED
      for (i64 term = 0; count > 0 && term < k; ++term) {
        KN_ROLLED
        for (int i = 0; i < count; ++i)
          sums[i] += guards.term(cast<T>(a(row, term)), cast<T>(b(term, spoiled[i])));
      }
      KN_ROLLED
      for (int i = 0; i < count; ++i) c(row, first + spoiled[i]) = static_cast<T>(sums[i]);
    }
  });
}

}  // namespace kn::product

namespace kn {
inline namespace KN_TARGET {

template <class T>
void guardProduct(Team team, i64 m, i64 n, i64 k, Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                  Guards guards) {
  if (!product::mayNeedGuards(m, n, c, guards)) return;
  product::sumGuarded(team, m, n, k, a, [=](i64 column) { return b.from(0, column); }, c, guards);
}

template <class T>
void guardPackedProduct(Team team, i64 m, i64 n, i64 k, Matrix<const T> a, const T* packed, Matrix<T> c,
                        Guards guards) {
  using namespace product;
  if (!mayNeedGuards(m, n, c, guards)) return;
  const Panels<T> b = packedLayout(packed, k, n);
  const auto panelAt = [=](i64 column) {
    return Matrix<const T>{b.data + column / kPanelWidth<T> * b.panelStride, b.rowStride, 1};
  };
  sumGuarded(team, m, n, k, a, panelAt, c, guards);
}

}  // namespace KN_TARGET
}  // namespace kn
