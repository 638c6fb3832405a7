#include <cmath>
#include <utility>

#include "compiler/interpreter/matrices.h"

namespace kiln::interpreter {
namespace {

using ir::Literal;
using ir::Op;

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

}  // namespace

void meaningOfMatmul(const Problem& p) {
  const Literal &a = p.operands[0], &b = p.operands[1];
  const ir::Guards guards = ir::guardsIn(p.node.attribute);
  const int64_t m = a.shape().end()[-2], k = a.shape().back(), n = b.shape().back();
  withWideType(p.node.result()->dtype(), [&]<class Wide>(Wide) {
    forEachIndex({m, n}, [&](const Index& at, int64_t place) {
      Wide sum = 0;
      for (int64_t i = 0; i < k; ++i) {
        const Wide left = wideAt<Wide>(a, (p.number * m + at[0]) * k + i);
        const Wide right = wideAt<Wide>(b, (p.number * k + i) * n + at[1]);
        if (!(guards.left && left == 0) && !(guards.right && right == 0)) sum += left * right;
      }
      setWide(p.results[0], p.number * m * n + place, sum);
    });
  });
}

void meaningOfSolveTriangular(const Problem& p) {
  p.give(solveTriangular(p.operand(0), p.operand(1), p.node.get<ir::Triangle>()));
}

void meaningOfLu(const Problem& p) {
  const LuFactors lu = factorize(p.operand(0));
  p.give(lu.factors);
  for (size_t i = 0; i < lu.rows.size(); ++i)
    p.results[1].setInteger(p.number * lu.rows.size() + i, lu.rows[i]);
  p.give(lu.sign, 2);
}

void meaningOfSolve(const Problem& p) { p.give(solve(factorize(p.operand(0)), p.operand(1))); }
void meaningOfDet(const Problem& p) { p.give(determinant(factorize(p.operand(0)))); }
void meaningOfLogDet(const Problem& p) { p.give(logDeterminant(factorize(p.operand(0)))); }

void meaningOfDetSign(const Problem& p) {
  const LuFactors lu = factorize(p.operand(0));
  WideFloat sign = lu.sign;
  for (int64_t i = 0; i < lu.factors.rows; ++i) {
    const WideFloat pivot = lu.factors(i, i);
    sign *= pivot > 0 ? 1 : pivot < 0 ? -1 : pivot;
  }
  p.give(sign + 0);
}

void meaningOfCofactors(const Problem& p) { p.give(cofactors(p.operands, p.number)); }
void meaningOfCholesky(const Problem& p) { p.give(cholesky(p.operand(0))); }

/// Z is L⁻ᵀ S L⁻¹, for the symmetric S that has the lower triangle of Lᵀ C.
void meaningOfCholeskyAdjoint(const Problem& p) {
  const Matrix l = p.operand(0), c = p.operand(1);
  Matrix s(l.rows, l.rows);
  for (int64_t i = 0; i < l.rows; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      for (int64_t k = i; k < l.rows; ++k) s(i, j) += l(k, i) * c(k, j);
      s(j, i) = s(i, j);
    }
  }
  const auto solved = [&](const Matrix& b) {
    return solveTriangular(l.transposed(), b, ir::Triangle::Upper);
  };
  p.give(solved(solved(s).transposed()));
}

/// By Givens rotations, so that it has nothing in common with the routines.
void meaningOfQr(const Problem& p) {
  Matrix a = p.operand(0);
  if (!a.isFinite()) return p.giveNans();
  const int64_t k = std::min(a.rows, a.columns);
  struct Rotation {
    int64_t upper, lower;
    WideFloat cosine, sine;

    void apply(Matrix& x, double direction) const {
      for (int64_t j = 0; j < x.columns; ++j) {
        const WideFloat first = x(upper, j), second = x(lower, j);
        x(upper, j) = cosine * first + direction * sine * second;
        x(lower, j) = cosine * second - direction * sine * first;
      }
    }
  };
  std::vector<Rotation> rotations;
  for (int64_t j = 0; j < k; ++j) {
    for (int64_t i = j + 1; i < a.rows; ++i) {
      const WideFloat length = std::hypot(a(j, j), a(i, j));
      if (length != 0) rotations.emplace_back(Rotation{j, i, a(j, j) / length, a(i, j) / length}).apply(a, 1);
    }
  }
  Matrix q(a.rows, k), r(k, a.columns);
  for (int64_t i = 0; i < k; ++i) {
    q(i, i) = a(i, i) < 0 ? -1 : 1;
    for (int64_t j = i; j < a.columns; ++j) r(i, j) = q(i, i) * a(i, j);
  }
  for (auto rotation = rotations.rbegin(); rotation != rotations.rend(); ++rotation) rotation->apply(q, -1);
  p.give(q);
  p.give(r, 1);
}

void applyToMatrices(Literals& results, const ir::Node& node, const Literals& operands) {
  static const std::map<Op, void (*)(const Problem&)> kMeanings = {
#define KN_OP(...)
#define KN_MATRIX(op, ...) {Op::op, meaningOf##op},
#include "compiler/ir/ops.def"
  };
  const Index& shape = operands.front().shape();
  const int64_t batch = countOf(std::span(shape).first(shape.size() - 2));
  for (int64_t i = 0; i < batch; ++i) kMeanings.at(node.op)({node, operands, results, i, batch});
}

}  // namespace kiln::interpreter
