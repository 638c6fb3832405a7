#pragma once

#include <algorithm>
#include <cmath>

#include "compiler/interpreter/operations.h"

/// What the meanings of the matrix operations share.
namespace kiln::interpreter {

/// One matrix of a batch, in the widest precision.
class Matrix {
 public:
  Matrix(int64_t rows, int64_t columns) : rows(rows), columns(columns), elements_(rows * columns) {}

  Matrix(const ir::Literal& batch, int64_t number) : Matrix(batch.shape().end()[-2], batch.shape().back()) {
    for (int64_t i = 0; i < rows * columns; ++i) elements_[i] = batch.floatAt(number * rows * columns + i);
  }

  static Matrix identity(int64_t order) {
    Matrix result(order, order);
    for (int64_t i = 0; i < order; ++i) result(i, i) = 1;
    return result;
  }

  void storeIn(ir::Literal& batch, int64_t number) const {
    for (int64_t i = 0; i < rows * columns; ++i) setWide(batch, number * rows * columns + i, elements_[i]);
  }

  WideFloat& operator()(int64_t i, int64_t j) { return elements_[i * columns + j]; }
  WideFloat operator()(int64_t i, int64_t j) const { return elements_[i * columns + j]; }

  Matrix transposed() const {
    Matrix result(columns, rows);
    for (int64_t i = 0; i < rows * columns; ++i) result(i % columns, i / columns) = elements_[i];
    return result;
  }

  Matrix operator*(const Matrix& other) const {
    Matrix result(rows, other.columns);
    for (int64_t i = 0; i < rows * columns; ++i)
      for (int64_t j = 0; j < other.columns; ++j)
        result(i / columns, j) += elements_[i] * other(i % columns, j);
    return result;
  }

  /// Frobenius's.
  WideFloat norm() const {
    WideFloat squares = 0;
    for (const WideFloat element : elements_) squares += element * element;
    return std::sqrt(squares);
  }

  bool isFinite() const {
    return std::ranges::all_of(elements_, [](WideFloat element) { return std::isfinite(element); });
  }

  int64_t rows;
  int64_t columns;

 private:
  std::vector<WideFloat> elements_;
};

/// One item of a batch.
struct Problem {
  const ir::Node& node;
  const Literals& operands;
  Literals& results;
  int64_t number;
  int64_t batch;

  Matrix operand(int index) const { return {operands[index], number}; }
  /// A vector is given as a matrix of one column.
  void give(const Matrix& matrix, int result = 0) const { matrix.storeIn(results[result], number); }
  void give(WideFloat scalar, int result = 0) const { setWide(results[result], number, scalar); }

  void giveNans() const {
    for (ir::Literal& result : results) {
      const int64_t count = result.size() / batch;
      for (int64_t i = 0; i < count; ++i) result.setFloat(number * count + i, NAN);
    }
  }
};

// The meaning of each row of ops.def that has a signature.
#define KN_OP(...)
#define KN_MATRIX(op, ...) void meaningOf##op(const Problem& p);
#include "compiler/ir/ops.def"

}  // namespace kiln::interpreter
