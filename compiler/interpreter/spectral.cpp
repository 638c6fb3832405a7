// `Eigh` and `Svd`, both by Hestenes's one-sided rotations, which no routine uses.

#include <limits>
#include <numeric>

#include "compiler/interpreter/matrices.h"

namespace kiln::interpreter {
namespace {

constexpr WideFloat kWideRounding = std::numeric_limits<WideFloat>::epsilon();

WideFloat dotOfRows(const Matrix& x, int64_t first, int64_t second) {
  WideFloat sum = 0;
  for (int64_t j = 0; j < x.columns; ++j) sum += x(first, j) * x(second, j);
  return sum;
}

/// Rotates pairs of rows until all are orthogonal, and gives the product of the rotations. A row that has
/// shrunk to `noise` takes no more part.
Matrix orthogonalizeRows(Matrix& x, WideFloat noise) {
  constexpr int kMostSweeps = 100;
  Matrix rotations = Matrix::identity(x.rows);
  bool isDone = false;
  for (int sweep = 0; sweep < kMostSweeps && !isDone; ++sweep) {
    isDone = true;
    for (int64_t p = 0; p < x.rows; ++p) {
      for (int64_t q = p + 1; q < x.rows; ++q) {
        const WideFloat first = dotOfRows(x, p, p), second = dotOfRows(x, q, q), both = dotOfRows(x, p, q);
        if (std::sqrt(std::min(first, second)) <= noise ||
            std::abs(both) <= 4 * kWideRounding * std::sqrt(first * second))
          continue;
        isDone = false;
        const WideFloat angle = std::atan(2 * both / (first - second)) / 2;
        const WideFloat cosine = std::cos(angle), sine = std::sin(angle);
        for (Matrix* rows : {&x, &rotations}) {
          for (int64_t j = 0; j < rows->columns; ++j) {
            const WideFloat upper = (*rows)(p, j), lower = (*rows)(q, j);
            (*rows)(p, j) = cosine * upper + sine * lower;
            (*rows)(q, j) = cosine * lower - sine * upper;
          }
        }
      }
    }
  }
  return rotations;
}

/// Makes a row a unit vector that is orthogonal to the orthonormal rows above it.
void completeBasis(Matrix& x, int64_t row) {
  // Some axis has at least the average length outside their span.
  for (int64_t axis = 0; axis < x.columns; ++axis) {
    for (int64_t j = 0; j < x.columns; ++j) x(row, j) = j == axis;
    for (int64_t above = 0; above < row; ++above)
      for (int64_t j = 0; j < x.columns; ++j) x(row, j) -= x(above, axis) * x(above, j);
    if (dotOfRows(x, row, row) * x.columns > 0.5) break;
  }
  const WideFloat length = std::sqrt(dotOfRows(x, row, row));
  for (int64_t j = 0; j < x.columns; ++j) x(row, j) /= length;
}

/// Sorts a column of values, stably, and the rows of some matrices with them.
template <class Compare>
void sortRowsBy(Matrix& values, std::initializer_list<Matrix*> others, Compare comesFirst) {
  Index order(values.rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t i, int64_t j) {
    return values(i, 0) == values(j, 0) ? i < j : comesFirst(values(i, 0), values(j, 0));
  });
  const auto permute = [&](Matrix& x) {
    const Matrix old = x;
    for (int64_t i = 0; i < x.rows; ++i)
      for (int64_t j = 0; j < x.columns; ++j) x(i, j) = old(order[i], j);
  };
  permute(values);
  for (Matrix* x : others) permute(*x);
}

/// Makes the largest element of each row positive, and changes the signs of `partner`'s rows alike. Of
/// elements that are equal but for rounding, the first counts.
void orientRows(Matrix& x, Matrix* partner, ir::DType dtype) {
  const WideFloat nearly = 1 - std::ldexp(64.0L, -infoOf(dtype).digits);
  for (int64_t i = 0; i < x.rows; ++i) {
    WideFloat largest = 0;
    for (int64_t j = 0; j < x.columns; ++j) largest = std::max(largest, std::abs(x(i, j)));
    int64_t first = 0;
    while (std::abs(x(i, first)) < nearly * largest) ++first;
    const WideFloat sign = x(i, first) < 0 ? -1 : 1;
    for (int64_t j = 0; j < x.columns; ++j) x(i, j) = j == first ? largest : sign * x(i, j) + 0;
    for (int64_t j = 0; partner && j < partner->columns; ++j) (*partner)(i, j) = sign * (*partner)(i, j) + 0;
  }
}

}  // namespace

/// Once a matrix has been shifted to be positive definite, its singular vectors are its eigenvectors.
void meaningOfEigh(const Problem& p) {
  Matrix a = p.operand(0);
  for (int64_t i = 0; i < a.rows; ++i)
    for (int64_t j = 0; j < i; ++j) a(j, i) = a(i, j);
  if (!a.isFinite()) return p.giveNans();
  Matrix shifted = a;
  const WideFloat shift = 2 * a.norm();
  for (int64_t i = 0; i < a.rows; ++i) shifted(i, i) += shift;
  Matrix vectors = orthogonalizeRows(shifted, 0);

  const Matrix diagonal = vectors * a * vectors.transposed();
  Matrix values(a.rows, 1);
  for (int64_t i = 0; i < a.rows; ++i) values(i, 0) = diagonal(i, i);
  sortRowsBy(values, {&vectors}, std::less());
  orientRows(vectors, nullptr, p.operands[0].dtype());
  p.give(values);
  p.give(vectors.transposed(), 1);
}

void meaningOfSvd(const Problem& p) {
  const Matrix a = p.operand(0);
  if (!a.isFinite()) return p.giveNans();
  const bool isTall = a.rows > a.columns;
  const WideFloat noise = kWideRounding * a.norm();
  Matrix longer = isTall ? a.transposed() : a;
  Matrix shorter = orthogonalizeRows(longer, noise);

  Matrix values(longer.rows, 1);
  for (int64_t i = 0; i < values.rows; ++i) values(i, 0) = std::sqrt(dotOfRows(longer, i, i));
  sortRowsBy(values, {&longer, &shorter}, std::greater());
  for (int64_t i = 0; i < values.rows; ++i) {
    if (values(i, 0) <= noise) {
      completeBasis(longer, i);
    } else {
      for (int64_t j = 0; j < longer.columns; ++j) longer(i, j) /= values(i, 0);
    }
  }
  Matrix &ut = isTall ? longer : shorter, &vt = isTall ? shorter : longer;
  orientRows(vt, &ut, p.operands[0].dtype());
  p.give(ut.transposed());
  p.give(values, 1);
  p.give(vt, 2);
}

}  // namespace kiln::interpreter
