#pragma once

#include "codegen_templates/common/elementwise.h"

// A crew is whoever works on one matrix: a single thread, or a GPU's block. An algorithm that leaves its
// loops to a crew is written once for both. All members run it alike, and each loop ends when all have done
// their share.

namespace kn {
namespace {  // Or the linker could keep one instruction set's copy of a loop for all.

/// One thread. Its values may be vectors, with a matrix in each lane.
struct Solo {
  /// The type in which one member adds up a column. A thread is given only short ones.
  template <class V>
  using Sum = V;

  template <class Visit>
  [[gnu::always_inline]] void each(i64 count, Visit visit) const {
    KN_ROLLED
    for (i64 i = 0; i < count; ++i) visit(i);
  }

  template <class Visit>
  [[gnu::always_inline]] void each(i64 rows, i64 columns, Visit visit) const {
    each(rows, [&](i64 i) { each(columns, [&](i64 j) { visit(i, j); }); });
  }

  template <class Term>
  [[gnu::always_inline]] auto sum(i64 count, Term term) const {
    decltype(term(0)) total = 0;
    each(count, [&](i64 i) { total += term(i); });
    return total;
  }

  /// The largest magnitude, or NaN if there is one.
  template <class Term>
  [[gnu::always_inline]] auto largest(i64 rows, i64 columns, Term term) const {
    decltype(abs(term(0, 0))) most = 0;
    each(rows, columns, [&](i64 i, i64 j) { most = maximum(most, abs(term(i, j))); });
    return most;
  }
};

}  // namespace
}  // namespace kn
