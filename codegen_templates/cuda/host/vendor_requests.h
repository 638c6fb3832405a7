#pragma once

#include "codegen_templates/common/types.h"
#include "codegen_templates/cuda/vendor_table.h"

// What the host code of an entry asks of NVIDIA's libraries. All pointers are a device's.

namespace kn {

/// Row-major matrices, `batchStride` elements apart.
struct BlasOperand {
  const void* data;
  bool isTransposed;
  i64 rowStride;  ///< As stored.
  i64 batchStride;
};

/// c[batch, m, n] = a[batch, m, k] b[batch, k, n], where k > 0.
struct BlasProduct {
  int elementBytes;
  i64 batch, m, n, k;
  BlasOperand a, b, c;
};

/// Replaces the dense x[batch, n, k] by its product with the inverse of one triangle of a[batch, n, n].
struct BlasSolve {
  int elementBytes;
  i64 batch, n, k;
  BlasOperand a;
  bool isLower;
  void* x;
};

/// The part of the workspace that the plan has set aside for a library's own use.
struct WorkArea {
  u8* start;
  i64 bytes;
};

/// A dense matrix, stored by columns, that a routine of cuSOLVER overwrites. Each of those does what its
/// namesake in LAPACK does, and leaves its verdict on the device, in `info`.
struct SolverMatrix {
  int elementBytes;
  i64 m, n;
  void* a;
  i32* info;
  WorkArea area;
};

/// Of the lower triangle.
struct Potrf {
  SolverMatrix matrix;
};

struct Getrf {
  SolverMatrix matrix;
  i32* pivots;
};

struct Geqrf {
  SolverMatrix matrix;
  void* tau;
};

/// With a reflection in each column.
struct Orgqr {
  SolverMatrix matrix;
  const void* tau;
};

/// Of the lower triangle, with vectors.
struct Syevd {
  SolverMatrix matrix;
  void* w;
};

/// Thin, for m >= n.
struct Gesvd {
  SolverMatrix matrix;
  void *u, *s, *vt;
};

/// Transforms the complex points[lines, n] forward, in place.
struct FftLines {
  int elementBytes;
  i64 lines, n;
  void* points;
  WorkArea area;
};

#define KN_KIND_OF(Request, Library) \
  KN_INLINE VendorRequest kindOf(const Request&) { return VendorRequest::Request; }
KN_VENDOR_REQUESTS(KN_KIND_OF)
#undef KN_KIND_OF

}  // namespace kn
