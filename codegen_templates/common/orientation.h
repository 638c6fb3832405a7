#pragma once

#include "codegen_templates/common/matrix.h"
#include "codegen_templates/common/scaling.h"

namespace kn {

/// Eigenvectors or singular vectors, as the columns of a matrix.
template <class V>
struct Columns {
  Matrix<V> at;
  i64 length;
};

/// The least magnitude that counts as equal to a column's largest.
template <class V>
KN_INLINE V leastLeading(V largest) {
  return largest * V(1 - 32 * kEpsilon<ElementOf<V>>);
}

/// Makes the largest element of each column positive, changes the signs of the columns of `partner` alike,
/// and adds `poison` to both. Elements of a symmetric problem are often equal but for rounding, which differs
/// between targets. So the first of those counts, and is raised to the largest.
template <class Crew, class V>
KN_INLINE void orient(Crew crew, i64 count, Columns<V> x, Columns<V> partner, V poison) {
  crew.each(count, [&](i64 j) {
    V largest = 0;
    KN_ROLLED
    for (i64 i = 0; i < x.length; ++i) largest = largest < abs(x.at(i, j)) ? abs(x.at(i, j)) : largest;
    const V nearly = leastLeading(largest);
    V sign = 0;
    KN_ROLLED
    for (i64 i = 0; i < x.length && any(sign == V(0)); ++i) {
      const V element = x.at(i, j);
      const auto leads = sign == V(0) && abs(element) >= nearly;
      sign = leads ? (element < V(0) ? V(-1) : V(1)) : sign;
      x.at(i, j) = leads ? sign * largest : element;
    }
    KN_ROLLED
    for (i64 i = 0; i < x.length; ++i) x.at(i, j) = fma(x.at(i, j), sign, poison);
    KN_ROLLED
    for (i64 i = 0; i < partner.length; ++i) partner.at(i, j) = fma(partner.at(i, j), sign, poison);
  });
}

}  // namespace kn
