#pragma once

#include "codegen_templates/common/crew.h"
#include "codegen_templates/common/matrix.h"

// The recurrences over a lower band, whose element (d, j) is (j + d, j) of its matrix. Each step takes one
// column, which holds its operand at first and its result afterwards. A step sees bands through a type that
// says how many elements of a column are handled at once.

namespace kn::band {

/// A band as a tensor has it.
template <class T>
struct Stored {
  using Run = decltype(+T{});
  static constexpr int kRun = 1;
  Matrix<T> at;

  [[gnu::always_inline]] T& operator()(i64 d, i64 j) const { return at(d, j); }
  [[gnu::always_inline]] Run load(i64 d, i64 j) const { return at(d, j); }
  /// The elements from `d` on, of which only `count` belong to the matrix.
  [[gnu::always_inline]] void store(i64 d, i64 j, Run run, i64 /*count*/) const { at(d, j) = run; }
  /// Of a symmetric matrix, in which `d` may be negative. Finished columns have been given to `mirror`.
  [[gnu::always_inline]] Run loadSymmetric(i64 d, i64 j) const { return d < 0 ? at(-d, j + d) : at(d, j); }
  [[gnu::always_inline]] void mirror(i64 /*j*/, i64 /*rows*/) const {}
};

/// Where a step is.
struct Column {
  i64 j;
  i64 width;
  i64 rows;  ///< Less than the width in the corner.
};

/// Replaces each run of a column from `first` on by what `next(d, run)` makes of it.
template <class Crew, class Band, class Next>
KN_INLINE void replaceRuns(Crew crew, Band x, Column column, i64 first, Next next) {
  crew.each(ceilDiv(column.rows - first, Band::kRun), [&](i64 number) {
    const i64 d = first + number * Band::kRun;
    x.store(d, column.j, next(d, x.load(d, column.j)), column.rows - d);
  });
}

/// Cholesky's factor. It has no other operand.
struct Factor {
  static constexpr bool kReadsFactor = false;
  static constexpr bool kRunsBackwards = false;
  static constexpr f32 kDiagonalWeight = 1;

  template <class Crew, class Unused, class Band>
  KN_INLINE void step(Crew crew, Unused /*factor*/, Band l, Column column) {
    using Run = typename Band::Run;
    const i64 j = column.j;
    replaceRuns(crew, l, column, 0, [&](i64 d, Run rest) {
      KN_ROLLED
      for (i64 e = minimum(column.width - 1 - d, j); e > 0; --e)
        rest = fma(Run(-l(e, j - e)), l.load(d + e, j - e), rest);
      return rest;
    });
    const auto root = sqrt(radicandOf(l(0, j)));
    replaceRuns(crew, l, column, 1, [&](i64, Run rest) { return rest / root; });
    crew.each(1, [&](i64) { l(0, j) = root; });
  }
};

/// The X for which L X^T + X L^T is the operand, within the band.
struct Tangent {
  static constexpr bool kReadsFactor = true;
  static constexpr bool kRunsBackwards = false;
  static constexpr f32 kDiagonalWeight = 1;

  template <class Crew, class Known, class Band>
  KN_INLINE void step(Crew crew, Known l, Band x, Column column) {
    using Run = typename Band::Run;
    const i64 j = column.j;
    replaceRuns(crew, x, column, 0, [&](i64 d, Run rest) {
      KN_ROLLED
      for (i64 e = minimum(column.width - 1 - d, j); e > 0; --e)
        rest -= fma(Run(x(e, j - e)), l.load(d + e, j - e), l(e, j - e) * x.load(d + e, j - e));
      return rest;
    });
    const auto pivot = l(0, j), top = x(0, j) / (2 * pivot);
    replaceRuns(crew, x, column, 1,
                [&](i64 d, Run rest) { return fma(Run(-top), l.load(d, j), rest) / pivot; });
    crew.each(1, [&](i64) { x(0, j) = top; });
  }
};

/// The transpose of `Tangent`: the Z for which (Z + Z^T) L is the operand, within the band. The steps give
/// Z + Z^T, so the diagonal is weighted afterwards.
struct Adjoint {
  static constexpr bool kReadsFactor = true;
  static constexpr bool kRunsBackwards = true;
  static constexpr f32 kDiagonalWeight = 0.5;

  template <class Crew, class Known, class Band>
  KN_INLINE void step(Crew crew, Known l, Band z, Column column) {
    using Run = typename Band::Run;
    const i64 j = column.j;
    replaceRuns(crew, z, column, 1, [&](i64 d, Run rest) {
      KN_ROLLED
      for (i64 e = column.rows - 1; e > 0; --e)
        rest = fma(Run(-l(e, j)), z.loadSymmetric(d - e, j + e), rest);
      return rest / l(0, j);
    });
    const auto below = crew.sum(column.rows - 1, [&](i64 e) { return z(e + 1, j) * l(e + 1, j); });
    crew.each(1, [&](i64) { z(0, j) = (z(0, j) - below) / l(0, j); });
    z.mirror(j, column.rows);
  }
};

/// Takes steps on the columns of bands [width, n] where they lie, until `stops(step)`.
template <class Recurrence, class Crew, class T, class Stops>
KN_INLINE void runInPlace(Crew crew, i64 width, i64 n, const T* factor, const T* operand, T* result,
                          Stops stops) {
  crew.each(width, n, [&](i64 d, i64 j) { result[d * n + j] = j + d < n ? operand[d * n + j] : T{0}; });
  if (width == 0) return;
  KN_ROLLED
  for (i64 step = 0; step < n && !stops(step); ++step) {
    const i64 j = Recurrence::kRunsBackwards ? n - 1 - step : step;
    Recurrence::step(crew, Stored<const T>{{factor, n, 1}}, Stored<T>{{result, n, 1}},
                     {j, width, minimum(width, n - j)});
  }
  if constexpr (Recurrence::kDiagonalWeight != 1)
    crew.each(n, [&](i64 j) { result[j] *= Recurrence::kDiagonalWeight; });
}

/// One row of L x = b, or of L^T x = b, from `rest`, which is b's. `solved(i)` reads an earlier row of x.
template <class T, class V, class Solved>
KN_INLINE V solveRow(i64 width, i64 n, const T* factor, bool lower, i64 row, V rest, Solved solved) {
  KN_ROLLED
  for (i64 d = minimum(width - 1, lower ? row : n - 1 - row); d > 0; --d)
    rest = fma(V(-factor[d * n + (lower ? row - d : row)]), solved(lower ? row - d : row + d), rest);
  return rest / (width > 0 ? factor[row] : T{0});
}

}  // namespace kn::band
