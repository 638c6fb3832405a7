#pragma once

#include "codegen_templates/cpu/routines/fourier_passes.h"

// The roots of unity that transforms of one length need. With w the first root of the smooth length:
//
//   kRowRoots, kColumnRoots   all the roots of those two lengths
//   kLaneRoots                w^(row * lane), at [row, lane]
//   kGroupRoots               w^(row * column) for each kWidestVector-th column, at [group, row]
//   kStripRoots               all the powers of w
//   kUntangling               the first half of the roots of a real signal's length
//   kChirp, kFilter           exp(-pi i k^2 / length), and the scaled spectrum of its conjugate

namespace kn::fourier {
namespace {

template <class T>
struct Tables {
  Plan<i64> plan;
  Signal<T> sections[kSections];
};

template <class T>
KN_INLINE Tables<T> tablesIn(const T* table) {
  static_assert(sizeof(Plan<i64>) <= kPlanElements * sizeof(T));
  Tables<T> tables;
  __builtin_memcpy(&tables.plan, table, sizeof tables.plan);
  T* next = const_cast<T*>(table) + kPlanElements;
  KN_UNROLLED
  for (int section = 0; section < kSections; ++section) {
    const i64 plane = planeOf(tables.plan, section);
    tables.sections[section] = {next, next + plane};
    next += 2 * plane;
  }
  return tables;
}

using Exponents = Vector<f64>;

[[gnu::noinline]] static Point<f64> rootsAt(Exponents exponents, i64 n) {
  return rootOfUnity(exponents, static_cast<f64>(n), []<class V>(V x) { return Complex<V>{cos(x), sin(x)}; });
}

template <class T>
KN_INLINE void setRounded(Signal<T> table, i64 k, Point<f64> z) {
  store(table.re + k, convert<T>(z.re));
  store(table.im + k, convert<T>(z.im));
}

/// exp(-2 pi i step k / n), for k below `count` rounded up to whole vectors. Each is the product of one from
/// a short run and one from a coarse grid, so that few sines are taken.
template <class T>
[[gnu::noinline]] static void fillPowers(Signal<T> table, i64 count, i64 step, i64 n) {
  constexpr int kCount = kLanes<f64>;
  constexpr int kRun = 32;
  const Exponents lanes = Lanes<kCount>::template kValues<f64>;
  Point<f64> run[kRun / kCount];
  for (int k = 0; k < minimum(kRun, count); k += kCount) {
    run[k / kCount] = rootsAt((lanes + f64(k)) * f64(step), n);
    setRounded(table, k, run[k / kCount]);
  }
  Point<f64> grid = {};
  KN_ROLLED
  for (i64 start = kRun, lane = 0; start < count; start += kRun, lane = (lane + 1) % kCount) {
    if (lane == 0) grid = rootsAt((lanes * f64(kRun) + f64(start)) * f64(step), n);
    const Point<f64> base = {Exponents(grid.re[lane]), Exponents(grid.im[lane])};
    for (int k = 0; k < kRun && start + k < count; k += kCount)
      setRounded(table, start + k, base * run[k / kCount]);
  }
}

/// These too are products, of a short run of rows and a grid.
template <class T>
KN_INLINE void fillLaneRoots(Signal<T> table, const Plan<i64>& plan) {
  constexpr int kRun = 8;
  KN_ROLLED
  for (i64 lane = 0; lane < minimum(plan.columns, kWidestVector); lane += kLanes<f64>) {
    const Exponents lanes = Lanes<kLanes<f64>>::template kValues<f64> + f64(lane);
    Point<f64> run[kRun], base = {Exponents(1), Exponents(0)};
    KN_ROLLED
    for (i64 row = 0; row < plan.rows; ++row) {
      if (row < kRun) run[row] = rootsAt(lanes * f64(row), plan.smooth);
      if (row >= kRun && row % kRun == 0) base = rootsAt(lanes * f64(row), plan.smooth);
      setRounded(table, row * kWidestVector + lane, base * run[row % kRun]);
    }
  }
}

/// The squares are reduced as integers, since they outgrow an f64.
template <class T>
KN_INLINE void fillChirp(Signal<T> chirp, i64 n) {
  KN_ROLLED
  for (i64 k = 0, square = 0; k < n; k += kLanes<f64>) {
    Exponents squares = {};
    for (int lane = 0; lane < kLanes<f64> && k + lane < n; ++lane) {
      squares[lane] = static_cast<f64>(square);
      square += 2 * (k + lane) + 1;
      if (square >= 2 * n) square -= 2 * n;
    }
    setRounded(chirp, k, rootsAt(squares, 2 * n));
  }
}

/// Fills all but the filter, which takes a transform.
template <class T>
KN_INLINE void fillRoots(const Tables<T>& tables) {
  const auto& [plan, sections] = tables;
  fillPowers(sections[kRowRoots], plan.rows, 1, plan.rows);
  fillPowers(sections[kColumnRoots], plan.columns, 1, plan.columns);
  fillLaneRoots(sections[kLaneRoots], plan);
  for (i64 group = 0; group * kWidestVector < plan.columns; ++group)
    fillPowers(sections[kGroupRoots].from(group * plan.rows), plan.rows, group * kWidestVector, plan.smooth);
  fillPowers(sections[kStripRoots], plan.stripRoots, 1, plan.smooth);
  fillPowers(sections[kUntangling], plan.untangling, 1, 2 * plan.length);
  fillChirp(sections[kChirp], plan.chirp);
}

}  // namespace
}  // namespace kn::fourier
