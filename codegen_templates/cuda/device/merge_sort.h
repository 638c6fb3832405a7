#pragma once

#include "codegen_templates/cuda/device/threads.h"
#include "codegen_templates/cuda/rounds.h"

// A merge sort for a whole grid. One launch sorts tiles in shared memory, and each further one merges pairs
// of runs, with a block for each tile of its output (Green, McColl and Bader's merge path).
//
// It sorts words of 64 bits that are all different. `Keys` says what they stand for:
//   wordAt(row, i)           the word for an element
//   precedes(row, a, b)      their order
//   finish(row, rank, word)  takes a word of the result

namespace kn {

struct SortPlan {
  i64 rows, n;
  i64 kept;  ///< Only so many of a row's first words are wanted, so each run is cut off there.
  i64 tile;
  /// The passes write these in turn, so that the last would write `first`. A row has `pitch` words in each.
  i64* first;
  i64* second;
  i64 pitch;

  i64 passes() const { return roundsToReach(n, tile, 2); }
  i64* after(i64 pass, i64 row) const { return ((passes() - pass) % 2 == 0 ? first : second) + row * pitch; }
};

namespace merging {

template <class Index>
struct Run {
  const i64* words;
  Index count;
};

template <class Precedes>
KN_INLINE void insertionSort(i64* words, int count, Precedes precedes) {
  for (int i = 1; i < count; ++i) {
    const i64 word = words[i];
    int place = i;
    for (; place > 0 && precedes(word, words[place - 1]); --place) words[place] = words[place - 1];
    words[place] = word;
  }
}

/// How many of the first `rank` words of a merge come from `a`.
template <class Precedes>
KN_INLINE int split(Run<int> a, Run<int> b, int rank, Precedes precedes) {
  int low = maximum(rank - b.count, 0);
  for (int high = minimum(rank, a.count); low < high;) {
    const int middle = (low + high) / 2;
    if (precedes(a.words[middle], b.words[rank - 1 - middle])) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// The same for runs in global memory, where each probe is slow. A warp makes 32 at once.
template <class Precedes>
KN_INLINE i64 splitInWarp(Run<i64> a, Run<i64> b, i64 rank, Precedes precedes) {
  i64 low = maximum(rank - b.count, i64{0});
  for (i64 high = minimum(rank, a.count); low < high;) {
    const i64 step = ceilDiv(high - low, kWarpThreads), probe = low + laneIndex() * step;
    const bool isBefore = probe < high && precedes(a.words[probe], b.words[rank - 1 - probe]);
    const int before = reduceSum<kWarpThreads>(int{isBefore});
    high = minimum(high, low + before * step);
    if (before > 0) low += (before - 1) * step + 1;
  }
  return low;
}

/// Merges `words[0, middle)` with `words[middle, count)` in shared memory. This thread makes the words from
/// `rank` on. Every thread of the block must reach it.
template <class Precedes>
KN_INLINE void mergeInPlace(i64* words, int middle, int count, int rank, Precedes precedes) {
  i64 own[kWordsPerThread] = {};
  if (rank < count) {
    int left = split({words, middle}, {words + middle, count - middle}, rank, precedes);
    int right = middle + rank - left;
    KN_UNROLLED
    for (int i = 0; i < kWordsPerThread; ++i) {
      if (rank + i >= count) continue;
      const bool takesLeft = right == count || (left < middle && precedes(words[left], words[right]));
      own[i] = words[takesLeft ? left++ : right++];
    }
  }
  barrier();
  KN_UNROLLED
  for (int i = 0; i < kWordsPerThread; ++i) {
    if (rank + i < count) words[rank + i] = own[i];
  }
  barrier();
}

KN_INLINE int clamped(i64 count, i64 most) { return static_cast<int>(maximum(minimum(count, most), i64{0})); }

/// Writes some of what a pass has made, from the rank `first` of a row on.
template <class Keys>
KN_INLINE void put(const SortPlan& plan, const Keys& keys, i64 pass, i64 row, i64 first, Run<int> made,
                   int lane, int width) {
  const bool isLast = pass == plan.passes();
  i64* const to = plan.after(pass, row);
  for (int i = lane; i < made.count; i += width) {
    if (isLast) {
      keys.finish(row, first + i, made.words[i]);
    } else {
      to[first + i] = made.words[i];
    }
  }
}

}  // namespace merging

/// Pass 0. A block takes several tiles at once if the rows are short.
template <class Keys>
KN_INLINE void sortTiles(Team team, SortPlan plan, Keys keys) {
  using namespace merging;
  __shared__ i64 shared[kSortTile];
  const int width = 1 << roundsToReach(minimum(plan.n, plan.tile), kWordsPerThread, 2);
  const int lane = static_cast<int>(threadIndex()) % width, group = static_cast<int>(threadIndex()) / width;
  i64* const words = shared + group * width * kWordsPerThread;
  const int own = lane * kWordsPerThread, groups = kBlockThreads / width;
  const i64 tiles = ceilDiv(plan.n, plan.tile);
  for (i64 first = team.block * groups; first < plan.rows * tiles; first += team.blocks * groups) {
    const i64 row = (first + group) / tiles, tile = (first + group) % tiles;
    const int count = row < plan.rows ? clamped(plan.n - tile * plan.tile, plan.tile) : 0;
    const auto precedes = [&](i64 a, i64 b) { return keys.precedes(row, a, b); };
    for (int i = lane; i < count; i += width) words[i] = keys.wordAt(row, tile * plan.tile + i);
    barrier();
    insertionSort(words + own, clamped(count - own, kWordsPerThread), precedes);
    barrier();
    for (int threads = 2; threads <= width; threads *= 2) {
      const int start = (lane & -threads) * kWordsPerThread, length = threads * kWordsPerThread;
      mergeInPlace(words + start, clamped(count - start, length / 2), clamped(count - start, length),
                   own - start, precedes);
    }
    put(plan, keys, 0, row, tile * minimum(plan.tile, plan.kept), {words, clamped(count, plan.kept)}, lane,
        width);
    barrier();
  }
}

/// The passes from 1 on.
template <class Keys>
KN_INLINE void mergeRuns(Team team, SortPlan plan, Keys keys, i64 pass) {
  using namespace merging;
  __shared__ i64 words[kSortTile];
  __shared__ i64 splits[2];
  const int thread = static_cast<int>(threadIndex());
  const i64 length = plan.tile << (pass - 1);
  const i64 read = minimum(length, plan.kept), written = minimum(2 * length, plan.kept);
  const i64 pairs = ceilDiv(plan.n, 2 * length), tiles = ceilDiv(written, plan.tile);
  for (i64 item = team.block; item < plan.rows * pairs * tiles; item += team.blocks) {
    const i64 row = item / tiles / pairs, pair = item / tiles % pairs, rank = item % tiles * plan.tile;
    const i64 rest = plan.n - 2 * length * pair;
    const Run<i64> a = {plan.after(pass - 1, row) + 2 * read * pair, minimum(rest, read)};
    const Run<i64> b = {a.words + a.count, maximum(minimum(rest - length, read), i64{0})};
    const int count = clamped(minimum(a.count + b.count, written) - rank, plan.tile);
    if (count == 0) continue;

    const auto precedes = [&](i64 x, i64 y) { return keys.precedes(row, x, y); };
    if (const int end = thread / kWarpThreads; end < 2) {
      const i64 found = splitInWarp(a, b, rank + end * count, precedes);
      if (laneIndex() == 0) splits[end] = found;
    }
    barrier();
    const i64 fromA = splits[0];
    const int middle = static_cast<int>(splits[1] - fromA);
    for (int i = thread; i < count; i += kBlockThreads)
      words[i] = *(i < middle ? a.words + fromA + i : b.words + (rank - fromA) + (i - middle));
    barrier();
    mergeInPlace(words, middle, count, thread * kWordsPerThread, precedes);
    put(plan, keys, pass, row, pair * written + rank, {words, count}, thread, kBlockThreads);
  }
}

/// Keys that are one row of words, sorted where they lie. That must be the plan's `first`.
struct PlainWords {
  i64* words;

  i64 wordAt(i64 /*row*/, i64 i) const { return words[i]; }
  static bool precedes(i64 /*row*/, i64 a, i64 b) { return a < b; }
  void finish(i64 /*row*/, i64 rank, i64 word) const { words[rank] = word; }
};

}  // namespace kn
