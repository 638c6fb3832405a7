#pragma once

#include "codegen_templates/cpu/routines/matmul.h"
#include "codegen_templates/cpu/routines/transposition.h"

// Products of which one triangle is enough.

namespace kn::product {

/// Calls `f(begin, end, worker, team)` for bands of columns that cover a triangle of order n. A task takes a
/// tall band and a short one, so that all tasks are alike. If they are too few, each band has the whole team.
template <class F>
KN_INLINE void forEachBand(Team team, i64 n, F f) {
  i64 width = kThresholds.minBandColumns;
  while (width < kThresholds.maxBandColumns && 16 * width <= n) width *= 2;
  const i64 bands = ceilDiv(n, width);
  const i64 tasks = ceilDiv(bands, 2);
  const bool sharesEach = tasks < team.workers;
  parallelFor(sharesEach ? Team{} : team, tasks, [&](i64 task, int worker) {
    KN_ROLLED
    for (i64 band = task;; band = bands - 1 - task) {
      f(band * width, minimum((band + 1) * width, n), worker, sharesEach ? team : alone(team));
      if (band == bands - 1 - task) break;
    }
  });
}

/// Whether `b` is the transpose of `a`, and their product has enough terms to repay mirroring half of it.
template <class T>
KN_INLINE bool isGram(const Product<T>& p) {
  return p.a.data == p.b.data && p.m == p.n && p.a.rowStride == p.b.columnStride &&
         p.a.columnStride == p.b.rowStride && minimum(p.n / 2, p.k) >= kThresholds.minBandColumns;
}

template <class T>
[[gnu::noinline]] static void multiplyGram(Team team, const Product<T>& p, void* scratch, i64 packingBytes) {
  multiplyLower(team, p, scratch, packingBytes);
  forEachBand(teamOf(team, p), p.n,
              [&](i64 begin, i64 end, int, Team) { mirrorColumns(p.n, p.c, begin, end); });
}

}  // namespace kn::product

namespace kn {
inline namespace KN_TARGET {

template <class T>
[[gnu::noinline]] void multiplyLower(Team team, const Product<T>& p, void* scratch, i64 packingBytes) {
  product::forEachBand(teamOf(team, p), p.n, [&](i64 begin, i64 end, int worker, Team own) {
    const Product<T> band = {
        p.m - begin, end - begin, p.k, p.a.from(begin, 0), p.b.from(0, begin), p.c.from(begin, begin),
        p.write};
    multiply(own, band, static_cast<u8*>(scratch) + worker * packingBytes, packingBytes);
  });
}

}  // namespace KN_TARGET
}  // namespace kn
