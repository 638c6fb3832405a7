#include "compiler/interpreter/matrices.h"

namespace kiln::interpreter {
namespace {

/// Sums the series of a scaled matrix term by term, and squares the sum.
Matrix exponentialBySeries(Matrix a, int halvings) {
  constexpr int kTerms = 24;
  for (int64_t i = 0; i < a.rows; ++i)
    for (int64_t j = 0; j < a.rows; ++j) a(i, j) = std::ldexp(a(i, j), -halvings);
  Matrix sum = Matrix::identity(a.rows), term = sum;
  for (int degree = 1; degree <= kTerms; ++degree) {
    term = term * a;
    for (int64_t i = 0; i < a.rows; ++i)
      for (int64_t j = 0; j < a.rows; ++j) sum(i, j) += term(i, j) /= degree;
  }
  for (int i = 0; i < halvings; ++i) sum = sum * sum;
  return sum;
}

}  // namespace

/// The derivative along E is the upper right block of the exponential of [[A, E], [0, A]]. Each further
/// direction doubles the blocks again.
void meaningOfExpm(const Problem& p) {
  const Matrix a = p.operand(0);
  if (!a.isFinite()) return p.giveNans();
  const int64_t n = a.rows, blocks = int64_t{1} << (p.operands.size() - 1);
  Matrix whole(blocks * n, blocks * n);
  for (size_t operand = 0; operand < p.operands.size(); ++operand) {
    const Matrix part = p.operand(operand);
    const int64_t bit = (int64_t{1} << operand) / 2;
    for (int64_t block = 0; block < blocks; ++block) {
      if ((block & bit) != 0) continue;
      for (int64_t i = 0; i < n; ++i)
        for (int64_t j = 0; j < n; ++j) whole(block * n + i, (block + bit) * n + j) = part(i, j);
    }
  }
  const Matrix power = exponentialBySeries(whole, a.norm() < 0.5 ? 0 : std::ilogb(a.norm()) + 2);
  Matrix corner(n, n);
  for (int64_t i = 0; i < n; ++i)
    for (int64_t j = 0; j < n; ++j) corner(i, j) = power(i, (blocks - 1) * n + j);
  p.give(corner);
}

}  // namespace kiln::interpreter
