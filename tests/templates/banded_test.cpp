#include "codegen_templates/cpu/routines/banded.h"

#include <algorithm>
#include <cmath>

#include "codegen_templates/common/factorization_scratch.h"
#include "tests/templates/support.h"

namespace kn::test {
namespace {

constexpr i64 kBands = 3;

/// Checks each routine on the last band of a batch, by multiplying its result back.
template <class T>
class BandCheck {
 public:
  BandCheck(i64 width, i64 n)
      : width_(width),
        n_(n),
        a_(kBands * width * n),
        l_(a_.size()),
        scratch_(bandedScratchBytes<i64>(kBands, width, n, 2, sizeof(T))) {
    for (i64 i = 0; i < a_.size(); ++i) {
      const i64 d = i / n % width;
      a_[i] = d + i % n >= n ? kNan<T> : T((d == 0 ? 2 : 0) + random_.uniform(-0.5, 0.5) / f64(width));
    }
    choleskyBanded(workers_.team(2), kBands, width, n, a_.data(), l_.data(), scratch_.data());
    expectBand(l_, [&](i64 i, i64 j, i64 k) { return at(l_, i, k) * at(l_, j, k); });
    for (i64 i = 0; i < a_.size(); ++i)
      if (std::isnan(a_[i])) l_[i] = kNan<T>;
  }

  void checkSlopes() {
    const Fenced<T> x(a_.size()), z(a_.size());
    bandedTangent(workers_.team(2), kBands, width_, n_, l_.data(), a_.data(), x.data(), scratch_.data());
    expectBand(x,
               [&](i64 i, i64 j, i64 k) { return at(l_, i, k) * at(x, j, k) + at(x, i, k) * at(l_, j, k); });
    bandedAdjoint(workers_.team(2), kBands, width_, n_, l_.data(), a_.data(), z.data(), scratch_.data());
    expectBand(z, [&](i64 i, i64 j, i64 k) { return (at(z, i, k) + at(z, k, i)) * at(l_, k, j); });
  }

  void checkSolve(i64 columns, bool lower) {
    const Fenced<T> b(kBands * n_ * columns, random_), x(b.size());
    solveBanded(workers_.team(2), kBands, width_, n_, columns, lower, l_.data(), b.data(), x.data());
    const i64 first = (kBands - 1) * n_ * columns;
    for (i64 i = 0; i < n_ * columns; ++i) {
      f64 sum = 0;
      for (i64 k = 0; k < n_; ++k)
        sum +=
            (lower ? at(l_, i / columns, k) : at(l_, k, i / columns)) * x[first + k * columns + i % columns];
      ASSERT_NEAR(sum, b[first + i], 4 * kTolerance);
    }
  }

 private:
  static constexpr f64 kTolerance = 32 * std::numeric_limits<T>::epsilon();

  /// An element of the lower triangular matrix.
  f64 at(const Fenced<T>& band, i64 i, i64 j) const {
    return i < j || i - j >= width_ ? 0 : band[((kBands - 1) * width_ + i - j) * n_ + j];
  }

  /// The sums of `term(i, j, k)` over k must be the band of `a`, and the result's corner must be zero.
  template <class Term>
  void expectBand(const Fenced<T>& result, Term term) const {
    for (i64 j = 0; j < n_; ++j) {
      for (i64 i = j; i < j + width_; ++i) {
        f64 sum = 0;
        for (i64 k = 0; k < n_ && i < n_; ++k) sum += term(i, j, k);
        ASSERT_TRUE(i < n_ ? std::abs(sum - at(a_, i, j)) <= kTolerance : at(result, i, j) == 0)
            << i << ", " << j;
      }
    }
  }

  i64 width_;
  i64 n_;
  Random random_;
  Workers workers_;
  Fenced<T> a_;
  Fenced<T> l_;
  Fenced<u8> scratch_;
};

template <class T>
void checkBands(i64 width, i64 n) {
  SCOPED_TRACE(testing::Message() << width << " x " << n << " in " << sizeof(T) << " bytes");
  BandCheck<T> check(width, n);
  check.checkSlopes();
  for (const i64 columns : {0, 1, 2, 17})
    for (const bool lower : {false, true}) check.checkSolve(columns, lower);
}

TEMPLATE_TEST(Banded, ResultsMultiplyBack) {
  for (const i64 width : around({2, kThresholds.minCopiedBand, 32})) {
    for (const i64 n : {0, 1, 5, 30, 140}) {
      checkBands<f32>(width, n);
      checkBands<f64>(width, n);
    }
  }
}

}  // namespace
}  // namespace kn::test
