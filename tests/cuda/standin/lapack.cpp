#include "tests/cuda/standin/lapack.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace kiln::standin {

Dense Dense::transposed() const {
  Dense result(columns, rows);
  for (int64_t j = 0; j < columns; ++j)
    for (int64_t i = 0; i < rows; ++i) result(j, i) = (*this)(i, j);
  return result;
}

namespace lapack {
namespace {

constexpr int kMostSweeps = 60;

Dense identity(int64_t rows, int64_t columns) {
  Dense result(rows, columns);
  for (int64_t j = 0; j < columns; ++j) result(j, j) = 1;
  return result;
}

double dot(const Dense& a, int64_t p, int64_t q) {
  return std::inner_product(&a.elements[p * a.rows], &a.elements[p * a.rows] + a.rows,
                            &a.elements[q * a.rows], 0.0);
}

/// Applies the reflection that is kept in column k of `v` to the columns of `x` from `first` on.
void reflect(const Dense& v, int64_t k, double tau, Dense& x, int64_t first) {
  for (int64_t j = first; j < x.columns; ++j) {
    double sum = x(k, j);
    for (int64_t i = k + 1; i < x.rows; ++i) sum += v(i, k) * x(i, j);
    x(k, j) -= tau * sum;
    for (int64_t i = k + 1; i < x.rows; ++i) x(i, j) -= tau * sum * v(i, k);
  }
}

/// The rotation that makes a symmetric 2 x 2 matrix diagonal.
struct Rotation {
  Rotation(double first, double across, double second) {
    const double angle = std::atan(2 * across / (first - second)) / 2;
    cosine = std::cos(angle);
    sine = std::sin(angle);
  }

  void apply(double& x, double& y) const {
    std::tie(x, y) = std::pair(cosine * x + sine * y, cosine * y - sine * x);
  }
  void turnColumns(Dense& a, int64_t p, int64_t q) const {
    for (int64_t i = 0; i < a.rows; ++i) apply(a(i, p), a(i, q));
  }

  double cosine;
  double sine;
};

/// Goes over all pairs until `turn` changes none.
template <class Turn>
void sweep(int64_t n, const Turn& turn) {
  bool hasChanged = true;
  for (int count = 0; count < kMostSweeps && hasChanged; ++count) {
    hasChanged = false;
    for (int64_t p = 0; p < n; ++p)
      for (int64_t q = p + 1; q < n; ++q) hasChanged |= turn(p, q);
  }
}

/// By rising key. No sign is promised, so every other one is changed.
Dense sortedColumns(const Dense& a, const std::vector<double>& keys) {
  std::vector<int64_t> order(a.columns);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t j) { return std::pair(keys[j], j); });
  Dense result(a.rows, a.columns);
  for (int64_t j = 0; j < a.columns; ++j)
    for (int64_t i = 0; i < a.rows; ++i) result(i, j) = j % 2 == 0 ? -a(i, order[j]) : a(i, order[j]);
  return result;
}

}  // namespace

void trsm(const Dense& a, bool isLower, Dense& b) {
  const int64_t n = a.rows;
  for (int64_t j = 0; j < b.columns; ++j) {
    for (int64_t step = 0; step < n; ++step) {
      const int64_t k = isLower ? step : n - 1 - step;
      b(k, j) /= a(k, k);
      for (int64_t i = isLower ? k + 1 : 0; i < (isLower ? n : k); ++i) b(i, j) -= a(i, k) * b(k, j);
    }
  }
}

/// Like cuSOLVER, and unlike LAPACK, it goes on past a pivot that is NaN.
int potrf(Dense& a) {
  for (int64_t k = 0; k < a.rows; ++k) {
    if (a(k, k) <= 0) return static_cast<int>(k + 1);
    a(k, k) = std::sqrt(a(k, k));
    for (int64_t i = k + 1; i < a.rows; ++i) a(i, k) /= a(k, k);
    for (int64_t j = k + 1; j < a.rows; ++j)
      for (int64_t i = j; i < a.rows; ++i) a(i, j) -= a(i, k) * a(j, k);
  }
  return 0;
}

/// Nothing is documented of a column of NaNs, whose pivot is left out of range.
int getrf(Dense& a, Dense& pivots) {
  int info = 0;
  for (int64_t k = 0; k < pivots.rows; ++k) {
    int64_t pivot = -1;
    for (int64_t i = k; i < a.rows; ++i) {
      if (std::abs(a(i, k)) > (pivot < 0 ? -1 : std::abs(a(pivot, k)))) pivot = i;
    }
    pivots(k, 0) = static_cast<double>(pivot + 1);
    for (int64_t j = 0; j < a.columns && pivot >= 0; ++j) std::swap(a(k, j), a(pivot, j));
    if (a(k, k) == 0 && info == 0) info = static_cast<int>(k + 1);
    for (int64_t i = k + 1; i < a.rows && a(k, k) != 0; ++i) a(i, k) /= a(k, k);
    for (int64_t j = k + 1; j < a.columns; ++j)
      for (int64_t i = k + 1; i < a.rows; ++i) a(i, j) -= a(i, k) * a(k, j);
  }
  return info;
}

void geqrf(Dense& a, Dense& tau) {
  for (int64_t k = 0; k < tau.rows; ++k) {
    double below = 0;
    for (int64_t i = k + 1; i < a.rows; ++i) below = std::hypot(below, a(i, k));
    tau(k, 0) = 0;
    if (below == 0) continue;
    const double top = a(k, k);
    a(k, k) = -std::copysign(std::hypot(top, below), top);
    tau(k, 0) = (a(k, k) - top) / a(k, k);
    for (int64_t i = k + 1; i < a.rows; ++i) a(i, k) /= top - a(k, k);
    reflect(a, k, tau(k, 0), a, k + 1);
  }
}

void orgqr(Dense& a, const Dense& tau) {
  Dense q = identity(a.rows, a.columns);
  for (int64_t k = tau.rows - 1; k >= 0; --k) reflect(a, k, tau(k, 0), q, k);
  a = q;
}

void syevd(Dense& a, Dense& w) {
  const int64_t n = a.rows;
  for (int64_t j = 0; j < n; ++j)
    for (int64_t i = 0; i < j; ++i) a(i, j) = a(j, i);
  const double negligible =
      1e-18 * std::abs(std::ranges::max(a.elements, {}, [](double x) { return std::abs(x); }));
  Dense vectors = identity(n, n);
  sweep(n, [&](int64_t p, int64_t q) {
    if (std::abs(a(p, q)) <= negligible) return false;
    const Rotation rotation(a(p, p), a(p, q), a(q, q));
    rotation.turnColumns(a, p, q);
    for (int64_t j = 0; j < n; ++j) rotation.apply(a(p, j), a(q, j));
    a(p, q) = a(q, p) = 0;
    rotation.turnColumns(vectors, p, q);
    return true;
  });
  for (int64_t j = 0; j < n; ++j) w(j, 0) = a(j, j);
  a = sortedColumns(vectors, w.elements);
  std::ranges::sort(w.elements);
}

/// Rotations make the columns orthogonal, and a QR factorization then makes them orthonormal at any rank.
void gesvd(Dense& a, Dense& s, Dense& vt) {
  const int64_t n = a.columns;
  Dense v = identity(n, n);
  sweep(n, [&](int64_t p, int64_t q) {
    const double first = dot(a, p, p), across = dot(a, p, q), second = dot(a, q, q);
    if (std::abs(across) <= 1e-15 * std::sqrt(first) * std::sqrt(second)) return false;
    const Rotation rotation(first, across, second);
    rotation.turnColumns(a, p, q);
    rotation.turnColumns(v, p, q);
    return true;
  });
  std::vector<double> keys(n);
  for (int64_t j = 0; j < n; ++j) keys[j] = -dot(a, j, j);
  a = sortedColumns(a, keys);
  vt = sortedColumns(v, keys).transposed();
  std::ranges::sort(keys);
  Dense tau(n, 1);
  geqrf(a, tau);
  for (int64_t i = 0; i < n; ++i) {
    s(i, 0) = std::sqrt(-keys[i]);
    for (int64_t j = 0; j < n && a(i, i) < 0; ++j) vt(i, j) = -vt(i, j);
  }
  orgqr(a, tau);
}

}  // namespace lapack
}  // namespace kiln::standin
