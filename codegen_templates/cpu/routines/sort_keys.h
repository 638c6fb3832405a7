#pragma once

#include "codegen_templates/cpu/routines/sort_partition.h"
#include "codegen_templates/cpu/thread_pool.h"

// A quicksort of integer keys. Each split moves a piece between two arrays, and a network sorts the small
// ones.

namespace kn::sorting {
namespace {

/// A longer piece polls for an interruption.
constexpr i64 kPolledKeys = 1 << 14;

template <class K>
class Quicksort {
 public:
  /// Sorts each row of `length` keys from `from` into `to`, and spoils `from`. Only the first `wanted` of all
  /// the keys need be in order. Returns false if it was interrupted.
  KN_INLINE bool run(Team team, K* from, K* to, i64 count, i64 length, i64 wanted) {
    const Quicksort sorter(team, from, to, wanted);
    KN_ROLLED
    for (i64 begin = 0; begin < count; begin += length) {
      const Piece row = {begin, begin + length, kFirstKey<K>, kLastKey<K>, 0, false};
      if (length <= kNetworkKeys<K>) {
        sortFew(from + begin, to + begin, length);
      } else if (team.workers > 1 && length > kThresholds.maxUnsharedSort) {
        sorter.share(row);
      } else {
        sorter.finish(row);
      }
    }
    return !isInterrupted(team, 0, kPolledKeys);
  }

 private:
  struct Piece {
    i64 begin;
    i64 end;
    K least;  // No key lies outside these two.
    K most;
    int unevenSplits;
    bool isMoved;  // It is in the second array.
  };

  Quicksort(Team team, K* from, K* to, i64 wanted) : team_(team), arrays_{from, to}, wanted_(wanted) {}

  bool needsSorting(const Piece& piece) const { return piece.begin < wanted_ && piece.least < piece.most; }
  bool needsSplitting(const Piece& piece) const {
    return needsSorting(piece) && piece.end - piece.begin > kNetworkKeys<K>;
  }

  /// Both sides of it have a narrower range than the piece, so a run of equal keys soon has one of its own.
  K pivotOf(const Piece& piece) const {
    if (piece.unevenSplits >= kThresholds.mostUnevenSplits)
      return (piece.least & piece.most) + ((piece.least ^ piece.most) >> 1);
    constexpr int kSamples = 8;
    const i64 stride = (piece.end - piece.begin) / kSamples;
    K samples[kSamples];
    KN_UNROLLED
    for (int i = 0; i < kSamples; ++i)
      samples[i] = arrays_[piece.isMoved][piece.begin + stride / 2 + i * stride];
    sortRuns<kSamples>(samples);
    const K below = samples[kSamples / 2 - 1], above = samples[kSamples / 2];
    return minimum<K>((below & above) + ((below ^ above) >> 1), piece.most - 1);
  }

  /// Leaves the lower side in `piece`, and returns the upper.
  [[gnu::noinline]] Piece split(Piece& piece) const {
    const i64 count = piece.end - piece.begin;
    const K pivot = pivotOf(piece);
    const i64 lows =
        partition(arrays_[piece.isMoved] + piece.begin, arrays_[!piece.isMoved] + piece.begin, count, pivot);
    piece.isMoved = !piece.isMoved;
    piece.unevenSplits += minimum(lows, count - lows) < count / 16;
    Piece upper = piece;
    piece.end = upper.begin = piece.begin + lows;
    piece.most = pivot;
    upper.least = pivot + 1;
    return upper;
  }

  [[gnu::noinline]] void finish(Piece piece) const {
    while (needsSplitting(piece)) {
      if (piece.end - piece.begin > kPolledKeys && isInterrupted(team_)) return;
      const Piece upper = split(piece);
      finish(piece);
      piece = upper;
    }
    K* const to = arrays_[1] + piece.begin;
    const K* const from = arrays_[piece.isMoved] + piece.begin;
    if (needsSorting(piece)) {
      sortFew(from, to, piece.end - piece.begin);
    } else if (!piece.isMoved) {
      __builtin_memcpy(to, from, (piece.end - piece.begin) * sizeof(K));
    }
  }

  /// Splits all the pieces at once until there are several for each worker, which evens out their shares.
  /// The pieces stay in order, so a worker finds its keys in its cache.
  [[gnu::noinline]] void share(const Piece& whole) const {
    constexpr int kMostPieces = 256, kPiecesPerWorker = 16;
    Piece pieces[kMostPieces];
    pieces[0] = whole;
    i64 stride = kMostPieces;
    for (; stride > 1 && kMostPieces < stride * kPiecesPerWorker * team_.workers; stride /= 2) {
      if (isInterrupted(team_)) return;
      parallelFor(team_, kMostPieces / stride, [&](i64 i, int) {
        Piece& piece = pieces[i * stride];
        pieces[i * stride + stride / 2] = needsSplitting(piece) ? split(piece) : Piece{};
      });
    }
    parallelFor(team_, kMostPieces / stride, [&](i64 i, int) { finish(pieces[i * stride]); });
  }

  Team team_;
  K* arrays_[2];
  i64 wanted_;
};

}  // namespace
}  // namespace kn::sorting
