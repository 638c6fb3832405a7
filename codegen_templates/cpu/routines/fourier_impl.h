#pragma once

#include "codegen_templates/cpu/routines/fourier.h"
#include "codegen_templates/cpu/routines/fourier_layouts.h"

#define KN_INSTANTIATE_FOURIER(T) \
  KN_INSTANTIATE(twiddles, T);    \
  KN_INSTANTIATE(fft, T);         \
  KN_INSTANTIATE(rfft, T);        \
  KN_INSTANTIATE(rfftAdjoint, T)

// Any length and real signals, on top of either layout's transform of a smooth length.

namespace kn::fourier {
namespace {

constexpr i64 kPointsPerPoll = 1 << 14;

/// Of one part of a layout's signal.
template <class Layout, class T>
KN_INLINE void clear(const Layout& layout, T* part, i64 begin, i64 end) {
  KN_ROLLED
  for (i64 k = begin; k < end; k += Layout::kPointsPerVector)
    store(part + k * layout.signal.pitch, Vector<T>{});
}

template <class Layout>
[[gnu::noinline]] static void multiply(const Layout& layout, bool inverse, Section section, i64 points) {
  const auto signal = layout.signal.swappedIf(inverse);
  KN_ROLLED
  for (i64 k = 0; k < points; k += Layout::kPointsPerVector)
    signal.set(k, signal[k] * layout.factor(section, k));
}

/// Since 2 j k = j^2 + k^2 - (k - j)^2, a transform of any length is a convolution between two chirps.
template <class Layout>
[[gnu::noinline]] static void transformAnyLength(Layout& layout, bool inverse) {
  const Plan<i64>& plan = layout.tables.plan;
  if (plan.chirp == 0) return layout.transform(inverse);
  multiply(layout, inverse, kChirp, plan.length);
  clear(layout, layout.signal.re, plan.length, plan.smooth);
  clear(layout, layout.signal.im, plan.length, plan.smooth);
  layout.transform(inverse);
  multiply(layout, inverse, kFilter, plan.smooth);
  layout.transform(!inverse);
  multiply(layout, inverse, kChirp, plan.length);
}

/// Turns the spectrum of a real signal's pairs into that of the signal, or back. It reads and writes one
/// point more than there are pairs.
template <class T, template <class> class Layout>
KN_INLINE void untangle(Layout<T>& layout, bool inverse) {
  const i64 pairs = layout.tables.plan.length;
  const Signal<T> from = layout.signal, to = layout.spare;
  const Vector<T> sign(T(inverse ? 1 : -1));
  KN_ROLLED
  for (i64 k = 0; k <= pairs; k += Layout<T>::kPointsPerVector) {
    const Point<T> z = from[k], mirrored = conjugate(layout.backwardsFrom(pairs - k));
    const Point<T> root = layout.factor(kUntangling, k);
    to.set(k, scaled(z + mirrored + (z - mirrored) * Point<T>{root.im, sign * root.re}, Vector<T>(T(0.5))));
  }
  exchange(layout.signal, layout.spare);
}

/// Changes one point in each line, and not its neighbours.
template <class T, template <class> class Layout, class F>
KN_INLINE void changePoint(const Layout<T>& layout, i64 k, const F& change) {
  const Signal<T> point = layout.signal.from(k);
  for (int line = 0; line < kLanes<T> / Layout<T>::kPointsPerVector; ++line)
    change(point.re[line], point.im[line]);
}

/// A signal's parts in tensors. A real one has no `im`.
template <class T>
struct Parts {
  Lines<T> re;
  Lines<T> im;
};

template <class T, template <class> class Layout>
KN_INLINE void fromComplex(Layout<T>& layout, const Parts<T>& from, const Parts<T>& to, i64 n) {
  if (layout.tables.plan.chirp == 0 && n > 1 && layout.reaches(from.re))
    return layout.transform({from.re.data, from.im.data, from.re.step}, {to.re.data, to.im.data, to.re.step});
  layout.read(from.re, n, layout.signal.re);
  layout.read(from.im, n, layout.signal.im);
  transformAnyLength(layout, false);
  layout.write(to.re, n, layout.signal.re);
  layout.write(to.im, n, layout.signal.im);
}

template <class T, template <class> class Layout>
KN_INLINE void fromReal(Layout<T>& layout, const Parts<T>& from, const Parts<T>& to, i64 n) {
  const auto makeReal = [](T& /*re*/, T& im) { im = 0; };
  if (n % 2 == 0) {
    layout.readPairs(from.re, n / 2);
    transformAnyLength(layout, false);
    layout.signal.set(n / 2, layout.signal[0]);
    untangle(layout, false);
    changePoint(layout, n / 2, makeReal);
  } else {
    layout.read(from.re, n, layout.signal.re);
    clear(layout, layout.signal.im, 0, n);
    transformAnyLength(layout, false);
  }
  changePoint(layout, 0, makeReal);
  layout.write(to.re, n / 2 + 1, layout.signal.re);
  layout.write(to.im, n / 2 + 1, layout.signal.im);
}

template <class T, template <class> class Layout>
KN_INLINE void toReal(Layout<T>& layout, const Parts<T>& from, const Parts<T>& to, i64 n) {
  layout.read(from.re, n / 2 + 1, layout.signal.re);
  layout.read(from.im, n / 2 + 1, layout.signal.im);
  if (n % 2 == 0) {
    // Untangling counts the other bins once more, as their mirror images.
    const auto countTwice = [](T& re, T& im) { re *= 2, im = 0; };
    changePoint(layout, 0, countTwice);
    changePoint(layout, n / 2, countTwice);
    untangle(layout, true);
    transformAnyLength(layout, true);
    return layout.writePairs(to.re, n / 2);
  }
  changePoint(layout, 0, [](T& /*re*/, T& im) { im = 0; });
  clear(layout, layout.signal.re, n / 2 + 1, n);
  clear(layout, layout.signal.im, n / 2 + 1, n);
  transformAnyLength(layout, true);
  layout.write(to.re, n, layout.signal.re);
}

template <class T, template <class> class Layout>
KN_INLINE void transformLines(Layout<T> layout, const Parts<T>& from, const Parts<T>& to, i64 n) {
  if (!from.im.data) return fromReal(layout, from, to, n);
  to.im.data ? fromComplex(layout, from, to, n) : toReal(layout, from, to, n);
}

/// The scratch, as `workspaceFor` divides it.
template <class T>
struct Workbench {
  const Tables<T>& tables;
  Workspace<i64> sizes;
  T* memory;

  bool isShared() const { return tables.plan.smooth > kThresholds.maxUnsharedLength; }
  i64 stripElements() const { return sizes.stripBytes / i64{sizeof(T)}; }
  i64 workerElements() const { return sizes.workerBytes / i64{sizeof(T)}; }

  Strips<T> strips(int worker, i64 lines) const {
    T* const own = memory + worker * workerElements();
    return {tables, lines, stripAt(own), stripAt(own + stripElements())};
  }

  /// A shared line is worker 0's, and has the whole team.
  Line<T> line(Team team, int worker) const {
    T* const own = memory + worker * workerElements();
    T* const first =
        (isShared() ? memory + sizes.workers * workerElements() : own + 2 * stripElements()) + kWidestVector;
    const i64 plane = linePlane(tables.plan.smooth, tables.plan.columns);
    return {tables,
            isShared() ? team : Team{},
            own,
            stripElements(),
            workerElements(),
            {first, first + plane},
            {first + 2 * plane, first + 3 * plane}};
  }
};

/// The parts of a tensor [outer, points, inner].
template <class T>
struct Tensor {
  const T* re;
  const T* im;
  i64 points;

  Parts<T> linesFrom(i64 before, i64 after, i64 inner, bool alongInner) const {
    const auto lines = [&](const T* part) {
      return Lines<T>{part ? const_cast<T*>(part) + before * points * inner + after : nullptr, inner,
                      alongInner ? 1 : points * inner};
    };
    return {lines(re), lines(im)};
  }
};

/// Which layout a line gets depends on the sizes alone, so the number of workers changes no bit.
template <class T>
[[gnu::noinline]] static void transformAll(Team team, i64 outer, i64 n, i64 inner, Tensor<T> from,
                                           Tensor<T> to, const T* table, void* scratch) {
  if (outer == 0 || inner == 0) return;
  const Tables<T> tables = tablesIn(table);
  const i64 smooth = tables.plan.smooth;
  const Workbench<T> bench{tables, workspaceFor<i64>(tables.plan, outer * inner, team.workers, sizeof(T)),
                           static_cast<T*>(scratch)};
  const bool alongInner = inner >= minimum(outer, kLanes<T>) && inner > 1;
  const i64 abreast = alongInner ? inner : outer;
  const bool hasStrips = abreast >= kThresholds.minStripLines &&
                         smooth <= (inner > 1 ? kThresholds.maxStripLength : kThresholds.maxTransposedLength);
  const i64 width = hasStrips ? kLanes<T> : 1, groups = ceilDiv(abreast, width);
  const i64 tasks = groups * (alongInner ? outer : inner), period = 1 + kPointsPerPoll / (smooth * width);
  const Team sharing = bench.isShared() ? alone(team) : teamFor(team, outer * inner, 4 * smooth);
  parallelFor(sharing, tasks, [&](i64 task, int worker) {
    if (isInterrupted(sharing, task, period)) return;
    const i64 first = task % groups * width, other = task / groups;
    const i64 before = alongInner ? other : first, after = alongInner ? first : other;
    const Parts<T> input = from.linesFrom(before, after, inner, alongInner);
    const Parts<T> output = to.linesFrom(before, after, inner, alongInner);
    if (hasStrips)
      return transformLines(bench.strips(worker, minimum(width, abreast - first)), input, output, n);
    transformLines(bench.line(team, worker), input, output, n);
  });
}

template <class T>
KN_INLINE void fillFilter(const Line<T>& line) {
  const auto& [plan, sections] = line.tables;
  const Signal<T> chirp = sections[kChirp], filter = line.signal;
  clear(line, filter.re, 0, plan.smooth);
  clear(line, filter.im, 0, plan.smooth);
  const f64 scale = 1 / static_cast<f64>(plan.smooth);
  KN_ROLLED
  for (i64 k = 0; k < plan.length; ++k) {
    filter.re[k] = filter.re[plan.smooth - k] = static_cast<T>(chirp.re[k] * scale);
    filter.im[k] = filter.im[plan.smooth - k] = static_cast<T>(chirp.im[k] * -scale);
  }
  line.transform(filter, sections[kFilter]);
}

}  // namespace
}  // namespace kn::fourier

namespace kn {
inline namespace KN_TARGET {

template <class T>
void twiddles(Team team, i64 n, bool isReal, T* table, void* scratch) {
  const fourier::Plan<i64> plan = fourier::planFor(n, isReal);
  __builtin_memcpy(table, &plan, sizeof plan);
  const fourier::Tables<T> tables = fourier::tablesIn(table);
  fillRoots(tables);
  if (plan.filter == 0) return;
  const fourier::Workbench<T> bench{tables, fourier::workspaceFor<i64>(plan, 1, team.workers, sizeof(T)),
                                    static_cast<T*>(scratch)};
  fillFilter(bench.line(team, 0));
}

template <class T>
void fft(Team team, i64 outer, i64 n, i64 inner, const T* re, const T* im, const T* table, T* toRe, T* toIm,
         void* scratch) {
  fourier::transformAll<T>(team, outer, n, inner, {re, im, n}, {toRe, toIm, n}, table, scratch);
}

template <class T>
void rfft(Team team, i64 outer, i64 n, i64 inner, const T* x, const T* table, T* re, T* im, void* scratch) {
  fourier::transformAll<T>(team, outer, n, inner, {x, nullptr, n}, {re, im, n / 2 + 1}, table, scratch);
}

template <class T>
void rfftAdjoint(Team team, i64 outer, i64 n, i64 inner, const T* re, const T* im, const T* table, T* x,
                 void* scratch) {
  fourier::transformAll<T>(team, outer, n, inner, {re, im, n / 2 + 1}, {x, nullptr, n}, table, scratch);
}

}  // namespace KN_TARGET
}  // namespace kn
