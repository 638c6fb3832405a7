#pragma once

#include <cstdint>
#include <vector>

// The mathematics of the stand-ins for cuBLAS and cuSOLVER, by plain loops in double precision.

namespace kiln::standin {

/// Stored by columns.
struct Dense {
  Dense(int64_t rows, int64_t columns) : rows(rows), columns(columns), elements(rows * columns) {}

  double& operator()(int64_t i, int64_t j) { return elements[j * rows + i]; }
  double operator()(int64_t i, int64_t j) const { return elements[j * rows + i]; }
  Dense transposed() const;

  int64_t rows;
  int64_t columns;
  std::vector<double> elements;
};

namespace lapack {

/// Replaces `b` by its product with the inverse of one triangle of `a`.
void trsm(const Dense& a, bool isLower, Dense& b);

// These work in place, and give `info` where it can be positive.

/// Of the lower triangle.
int potrf(Dense& a);
int getrf(Dense& a, Dense& pivots);
void geqrf(Dense& a, Dense& tau);
void orgqr(Dense& a, const Dense& tau);
/// Of the lower triangle.
void syevd(Dense& a, Dense& w);
/// Leaves the thin U in `a`.
void gesvd(Dense& a, Dense& s, Dense& vt);

}  // namespace lapack
}  // namespace kiln::standin
