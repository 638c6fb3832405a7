#include <cmath>
#include <utility>

#include "compiler/interpreter/operations.h"

namespace kiln::interpreter {
namespace {

using ir::Literal;
using ir::Op;

/// One matrix of a batch.
class Matrix {
 public:
  Matrix(const Literal& batch, int64_t number)
      : rows(batch.shape().end()[-2]), columns(batch.shape().back()), elements_(rows * columns) {
    for (int64_t i = 0; i < rows * columns; ++i) elements_[i] = batch.floatAt(number * rows * columns + i);
  }

  void storeIn(Literal& batch, int64_t number) const {
    for (int64_t i = 0; i < rows * columns; ++i) batch.setFloat(number * rows * columns + i, elements_[i]);
  }

  double& operator()(int64_t i, int64_t j) { return elements_[i * columns + j]; }
  double operator()(int64_t i, int64_t j) const { return elements_[i * columns + j]; }

  int64_t rows;
  int64_t columns;

 private:
  std::vector<double> elements_;
};

Matrix cholesky(Matrix a) {
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      WideFloat rest = a(i, j);
      for (int64_t k = 0; k < j; ++k) rest -= a(i, k) * a(j, k);
      if (i == j && rest == 0) rest = NAN;  // The matrix is singular, and no division may follow to show it.
      a(i, j) = i == j ? std::sqrt(rest) : rest / a(j, j);
    }
    for (int64_t j = i + 1; j < a.rows; ++j) a(i, j) = 0;
  }
  return a;
}

Matrix solveTriangular(const Matrix& a, Matrix b, ir::Triangle triangle) {
  const auto row = [&](int64_t step) { return triangle == ir::Triangle::Lower ? step : a.rows - 1 - step; };
  for (int64_t j = 0; j < b.columns; ++j) {
    for (int64_t i = 0; i < a.rows; ++i) {
      WideFloat rest = b(row(i), j);
      for (int64_t k = 0; k < i; ++k) rest -= a(row(i), row(k)) * b(row(k), j);
      b(row(i), j) = rest / a(row(i), row(i));
    }
  }
  return b;
}

struct LuFactors {
  Matrix factors;
  Index rows;
  double sign = 1;
};

LuFactors factorize(Matrix a) {
  Index rows(a.rows);
  std::iota(rows.begin(), rows.end(), 0);
  double sign = 1;
  for (int64_t k = 0; k < a.rows; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < a.rows; ++i)
      if (std::abs(a(i, k)) > std::abs(a(pivot, k))) pivot = i;
    if (pivot != k) sign = -sign;
    std::swap(rows[k], rows[pivot]);
    for (int64_t j = 0; j < a.rows; ++j) std::swap(a(k, j), a(pivot, j));
    for (int64_t i = k + 1; i < a.rows; ++i) {
      if (a(k, k) != 0) a(i, k) /= a(k, k);
      for (int64_t j = k + 1; j < a.rows; ++j) a(i, j) -= a(i, k) * a(k, j);
    }
  }
  return {std::move(a), std::move(rows), sign};
}

Matrix solve(const LuFactors& lu, const Matrix& b) {
  Matrix permuted = b;
  Matrix lower = lu.factors;
  for (int64_t i = 0; i < b.rows; ++i) {
    lower(i, i) = 1;
    for (int64_t j = 0; j < b.columns; ++j) permuted(i, j) = b(lu.rows[i], j);
  }
  return solveTriangular(lu.factors, solveTriangular(lower, permuted, ir::Triangle::Lower),
                         ir::Triangle::Upper);
}

WideFloat determinant(const LuFactors& lu) {
  WideFloat product = lu.sign;
  for (int64_t i = 0; i < lu.factors.rows; ++i) product *= lu.factors(i, i);
  return product;
}

WideFloat logDeterminant(const LuFactors& lu) {
  WideFloat sum = 0;
  for (int64_t i = 0; i < lu.factors.rows; ++i) sum += std::log(std::abs(lu.factors(i, i)));
  return sum;
}

/// A determinant is linear in each row, so each direction takes the place of one row that is still `free`.
WideFloat mixedDeterminant(const Matrix& a, std::span<const Matrix> directions, std::vector<bool> free) {
  if (directions.empty()) return determinant(factorize(a));
  WideFloat total = 0;
  for (int64_t i = 0; i < a.rows; ++i) {
    if (!free[i]) continue;
    Matrix mixed = a;
    for (int64_t j = 0; j < a.rows; ++j) mixed(i, j) = directions.front()(i, j);
    free[i] = false;
    total += mixedDeterminant(mixed, directions.subspan(1), free);
    free[i] = true;
  }
  return total;
}

Matrix cofactors(const Literals& operands, int64_t number) {
  const Matrix a(operands.front(), number);
  std::vector<Matrix> directions;
  for (size_t i = 1; i < operands.size(); ++i) directions.emplace_back(operands[i], number);
  Matrix result = a;
  for (int64_t i = 0; i < a.rows; ++i) {
    std::vector<bool> free(a.rows, true);
    free[i] = false;
    Matrix minor = a;
    for (int64_t j = 0; j < a.rows; ++j) {
      for (int64_t k = 0; k < a.rows; ++k) minor(i, k) = k == j;
      result(i, j) = mixedDeterminant(minor, directions, free);
    }
  }
  return result;
}

void storeFactors(Literals& results, const LuFactors& lu, int64_t number) {
  lu.factors.storeIn(results[0], number);
  for (size_t i = 0; i < lu.rows.size(); ++i) results[1].setInteger(number * lu.rows.size() + i, lu.rows[i]);
  results[2].setFloat(number, lu.sign);
}

int64_t batchSize(const Literal& x) { return countOf(std::span(x.shape()).first(x.shape().size() - 2)); }

}  // namespace

void matmul(Literal& result, const Literal& a, const Literal& b, ir::Guards guards) {
  const int64_t m = a.shape().end()[-2];
  const int64_t k = a.shape().back();
  const int64_t n = b.shape().back();
  withWideType(a.dtype(), [&]<class Wide>(Wide) {
    forEachIndex({batchSize(a), m, n}, [&](const Index& at, int64_t place) {
      Wide sum = 0;
      for (int64_t p = 0; p < k; ++p) {
        const Wide left = wideAt<Wide>(a, (at[0] * m + at[1]) * k + p);
        const Wide right = wideAt<Wide>(b, (at[0] * k + p) * n + at[2]);
        if (!(guards.left && left == 0) && !(guards.right && right == 0)) sum += left * right;
      }
      setWide(result, place, sum);
    });
  });
}

void applyToMatrices(Literals& results, const ir::Node& node, const Literals& operands) {
  Literal& result = results.front();
  for (int64_t i = 0; i < batchSize(operands.front()); ++i) {
    const Matrix a(operands.front(), i);
    const Matrix b(operands.back(), i);
    switch (node.op) {
      case Op::Cholesky: cholesky(a).storeIn(result, i); break;
      case Op::SolveTriangular: solveTriangular(a, b, node.get<ir::Triangle>()).storeIn(result, i); break;
      case Op::Solve: solve(factorize(a), b).storeIn(result, i); break;
      case Op::Det: setWide(result, i, determinant(factorize(a))); break;
      case Op::LogDet: setWide(result, i, logDeterminant(factorize(a))); break;
      case Op::Cofactors: cofactors(operands, i).storeIn(result, i); break;
      default: storeFactors(results, factorize(a), i);
    }
  }
}

}  // namespace kiln::interpreter
