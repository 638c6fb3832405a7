#pragma once

#include "codegen_templates/common/scratch_sizes.h"

// How much memory `qr`, `eigh`, `svd` and the routines for bands need, on the terms of scratch_sizes.h.

namespace kn {

enum class Factorization : u8 { Qr, Eigh, Svd };

namespace scratch {

/// What one matrix needs beside the packing of its products. `k` is its smaller size, and `length` its
/// larger.
template <class Int>
KN_INLINE Int orthogonalMatrixBytes(Factorization kind, const Int& length, const Int& k, i64 elementBytes,
                                    const Thresholds& thresholds = kThresholds) {
  const Int longRow = rowBytes(length, elementBytes);
  const Int row = rowBytes(k, elementBytes);
  const Int reflections = k * longRow + atMost(k, thresholds.reflectionsPerBlock) * (longRow + row * Int(2));
  if (kind == Factorization::Qr) return reflections;
  const Int vectors = row * Int(2) + rowBytes(k, sizeof(f64)) * Int(3);
  const Int basis =
      k * padded(k * Int(elementBytes), kMaxPanelBytes) + row * Int(2 * thresholds.sweepsPerPass);
  return reflections + vectors + (kind == Factorization::Eigh ? basis : (basis + k * row) * Int(2));
}

/// One worker's copy of the columns of two bands that a step reads.
template <class Int>
KN_INLINE Int bandWindowBytes(const Int& width, i64 elementBytes) {
  return width * (rowBytes(width, elementBytes) + Int(kCacheLine)) * Int(6);
}

}  // namespace scratch

/// For a batch of matrices a[m, n].
template <class Int>
KN_INLINE Int orthogonalScratchBytes(Factorization kind, const Int& batch, const Int& m, const Int& n,
                                     const Int& workers, i64 elementBytes,
                                     const Thresholds& thresholds = kThresholds) {
  const Int length = maximum(m, n);
  const Int k = minimum(m, n);
  return scratch::reaches(length, thresholds.maxLaneOrder + 1) *
         (workers * scratch::packingBytes(k, length, length, elementBytes, thresholds) +
          minimum(batch, workers) *
              scratch::orthogonalMatrixBytes(kind, length, k, elementBytes, thresholds));
}

template <class Int>
KN_INLINE Int bandedScratchBytes(const Int& batch, const Int& width, const Int& n, const Int& workers,
                                 i64 elementBytes, const Thresholds& thresholds = kThresholds) {
  const Int used = minimum(width, n);
  return scratch::reaches(used, thresholds.minCopiedBand) * minimum(batch, workers) *
         scratch::bandWindowBytes(used, elementBytes);
}

/// The elements that Jacobi's method needs for one matrix whose smaller size is `k`: a square, and one
/// round's rotations.
template <class Int>
KN_INLINE constexpr Int jacobiElements(const Int& k) {
  return k * k + (k + Int(1)) * Int(2);
}

}  // namespace kn
