// The operations on bands. Each finished element is taken out of all the later ones, whereas the routines
// gather for each element what the earlier ones give it.

#include "compiler/interpreter/matrices.h"

namespace kiln::interpreter {
namespace {

/// A lower band, indexed as the matrix that it is part of.
class Band {
 public:
  explicit Band(Matrix stored) : stored_(std::move(stored)) {
    for (int64_t d = 0; d < stored_.rows; ++d)
      for (int64_t j = std::max<int64_t>(order() - d, 0); j < order(); ++j) stored_(d, j) = 0;
  }

  const Matrix& stored() const { return stored_; }
  int64_t order() const { return stored_.columns; }
  /// The columns that have any element.
  int64_t columns() const { return stored_.rows == 0 ? 0 : order(); }
  /// The row after the last one of a column.
  int64_t end(int64_t column) const { return std::min(column + stored_.rows, order()); }

  WideFloat& operator()(int64_t i, int64_t j) { return stored_(i - j, j); }
  WideFloat operator()(int64_t i, int64_t j) const { return stored_(i - j, j); }

 private:
  Matrix stored_;
};

}  // namespace

void meaningOfCholeskyBanded(const Problem& p) {
  Band l(p.operand(0));
  for (int64_t j = 0; j < l.columns(); ++j) {
    l(j, j) = l(j, j) == 0 ? NAN : std::sqrt(l(j, j));
    for (int64_t i = j + 1; i < l.end(j); ++i) {
      l(i, j) /= l(j, j);
      for (int64_t k = j + 1; k <= i; ++k) l(i, k) -= l(i, j) * l(k, j);
    }
  }
  p.give(l.stored());
}

void meaningOfBandedTangent(const Problem& p) {
  const Band l(p.operand(0));
  Band x(p.operand(1));
  for (int64_t j = 0; j < l.columns(); ++j) {
    x(j, j) /= 2 * l(j, j);
    for (int64_t i = j + 1; i < l.end(j); ++i) {
      x(i, j) = (x(i, j) - l(i, j) * x(j, j)) / l(j, j);
      for (int64_t k = j + 1; k <= i; ++k) x(i, k) -= x(i, j) * l(k, j) + l(i, j) * x(k, j);
    }
  }
  p.give(x.stored());
}

/// The steps of the tangent, each transposed, from the last to the first.
void meaningOfBandedAdjoint(const Problem& p) {
  const Band l(p.operand(0));
  Band z(p.operand(1));
  for (int64_t j = l.columns() - 1; j >= 0; --j) {
    for (int64_t i = l.end(j) - 1; i > j; --i) {
      for (int64_t k = j + 1; k <= i; ++k) {
        z(i, j) -= z(i, k) * l(k, j);
        z(k, j) -= z(i, k) * l(i, j);
      }
      z(i, j) /= l(j, j);
      z(j, j) -= l(i, j) * z(i, j);
    }
    z(j, j) /= 2 * l(j, j);
  }
  p.give(z.stored());
}

void meaningOfSolveBanded(const Problem& p) {
  const Band l(p.operand(0));
  const bool isLower = p.node.get<ir::Triangle>() == ir::Triangle::Lower;
  Matrix x = p.operand(1);
  for (int64_t column = 0; column < x.columns; ++column) {
    for (int64_t step = 0; step < x.rows; ++step) {
      const int64_t j = isLower ? step : x.rows - 1 - step;
      const WideFloat solved = x(j, column) /= l.columns() == 0 ? 0 : l(j, j);
      for (int64_t i = j + 1; isLower && i < l.end(j); ++i) x(i, column) -= l(i, j) * solved;
      for (int64_t i = j - 1; !isLower && i >= 0 && j < l.end(i); --i) x(i, column) -= l(j, i) * solved;
    }
  }
  p.give(x);
}

}  // namespace kiln::interpreter
