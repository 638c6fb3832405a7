#include "codegen_templates/cpu/routines/sort.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "codegen_templates/cpu/routines/sort_network.h"
#include "tests/templates/support.h"

namespace kn::test {
namespace {

constexpr int kWorkers = 3;

template <class T>
std::vector<i64> orderOf(const T* x, i64 n, Ranking ranking) {
  std::vector<i64> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](i64 a, i64 b) {
    if (std::isnan(x[a]) != std::isnan(x[b])) return std::isnan(x[b]) == ranking.isNanLast;
    if (x[a] < x[b] || x[b] < x[a]) return (x[a] < x[b]) == ranking.ascends;
    return ranking.reversesTies ? b < a : a < b;
  });
  return order;
}

/// Ways to draw the element at a place.
template <class T>
std::vector<std::function<T(i64)>> patterns(Random& random) {
  using Limits = std::numeric_limits<T>;
  const auto anyBits = [&](i64) {
    const u64 bits = random.bits();
    T x;
    std::memcpy(&x, &bits, sizeof x);
    return x;
  };
  const auto edge = [&](i64) {
    const T edges[] = {kNan<T>,  T(-kNan<T>), kInf<T>,       T(-kInf<T>),     0,
                       T(-T(0)), 1,           Limits::max(), Limits::lowest()};
    return edges[random.between(0, std::size(edges) - 1)];
  };
  // Beside a few distant ones, these differ only in the bits that an item has no room for.
  const auto close = [=, &random](i64 i) {
    if (random.between(0, 20) == 0) return edge(i);
    return T(T(1) + T(random.between(0, 40)) * (Limits::is_integer ? T(1) : Limits::epsilon()));
  };
  // Nearly all are equal, so every split is uneven.
  const auto sparse = [=, &random](i64 i) { return random.between(0, 50) == 0 ? anyBits(i) : T(3); };
  return {anyBits,
          edge,
          close,
          sparse,
          [](i64 i) { return T(i - i % 2); },
          [](i64 i) { return T(-i); },
          [](i64) { return T(7); }};
}

template <class T>
bool sorts(Team team, i64 rows, i64 n, const Fenced<T>& x) {
  const Fenced<i64> order(x.size());
  const Fenced<T> sorted(x.size()), expected(x.size());
  argsort(team, rows, n, x.data(), order.data(),
          Fenced<u8>(argsortScratchBytes<i64>(rows, n, kWorkers)).data());
  sort(team, rows, n, x.data(), sorted.data(),
       Fenced<u8>(sortScratchBytes<i64>(rows, n, kWorkers, sizeof(T))).data());
  for (i64 first = 0; first < x.size(); first += n) {
    const std::vector<i64> places = orderOf(&x[first], n, sortedOrder());
    if (!std::equal(places.begin(), places.end(), &order[first])) return false;
    for (i64 i = 0; i < n; ++i) expected[first + i] = x[first + places[i]];
  }
  return identical(sorted, expected);
}

template <class T>
bool selects(Team team, i64 rows, i64 n, i64 k, Ranking ranking, const Fenced<T>& x) {
  const Fenced<i64> places(rows * k);
  const Fenced<u8> scratch(argTopKScratchBytes<i64>(rows, n, k, kWorkers));
  argTopK(team, rows, n, k, ranking, x.data(), places.data(), scratch.data());
  for (i64 row = 0; row < rows; ++row) {
    const std::vector<i64> order = orderOf(&x[row * n], n, ranking);
    if (!std::equal(order.begin(), order.begin() + k, &places[row * k])) return false;
  }
  return true;
}

/// Holds `isRight(x)` for each dtype and pattern.
template <class IsRight>
void checkAll(i64 rows, i64 n, const IsRight& isRight) {
  Random random;
  const auto check = [&]<class T>(T) {
    int pattern = 0;
    for (const auto& draw : patterns<T>(random)) {
      const Fenced<T> x(rows * n);
      for (i64 i = 0; i < x.size(); ++i) x[i] = draw(i);
      EXPECT_TRUE(isRight(x)) << rows << " rows of " << n << ", of " << sizeof(T) << " bytes, pattern "
                              << pattern++;
    }
  };
  check(f32{}), check(f64{}), check(i64{}), check(u8{});
}

void checkSorts(Team team, i64 rows, i64 n) {
  checkAll(rows, n, [&](const auto& x) { return sorts(team, rows, n, x); });
}

TEMPLATE_TEST(Sort, IsStableWithNanLast) {
  Workers workers;
  for (const i64 n : around({1, 4, 8, 16, 32, kThresholds.maxBlockedRow, sorting::kNetworkKeys<i64>,
                             sorting::kNetworkKeys<i32>, 1000})) {
    for (const i64 rows : {0, 1, 7}) checkSorts(workers.team(kWorkers), rows, n);
  }
}

TEMPLATE_TEST(Sort, TakesShortRowsInBlocks) {
  Workers workers;
  for (const i64 n : {1, 5, 16}) checkSorts(workers.team(kWorkers), 1100, n);
}

TEMPLATE_TEST(Sort, SharesLongRows) {
  Workers workers;
  for (const i64 n : around({kThresholds.maxUnsharedSort})) checkSorts(workers.team(kWorkers), 2, n);
  checkSorts(workers.team(kWorkers), 1, 40000);
}

TEMPLATE_TEST(ArgTopK, FollowsEachRanking) {
  Workers workers;
  u32 turn = 0;
  const auto check = [&](i64 rows, i64 n, i64 k) {
    SCOPED_TRACE(k);
    checkAll(rows, n, [&](const auto& x) {
      const u64 bits = hash(2, turn++);
      return selects(workers.team(kWorkers), rows, n, k,
                     {(bits & 1U) != 0, (bits & 2U) != 0, (bits & 4U) != 0}, x);
    });
  };
  for (const i64 k : {0, 1, 5, 40}) {
    const i64 enough = topKCandidates<i64>(1 << 20, k);
    for (const i64 n : around({k + 1, kThresholds.maxBlockedRow, enough, enough + kTopKBlock, 2000}))
      check(3, n, k);
  }
  check(700, 6, 2);
  for (const i64 k : {3000, 15000, 30000}) check(1, 30000, k);
}

TEMPLATE_TEST(Sort, StopsWhenInterrupted) {
  constexpr i64 kLength = 100000;
  Random random;
  const Fenced<f64> x(kLength);
  fillInexactly(x, random);
  const Fenced<i64> order(kLength);
  const Fenced<u8> scratch(argTopKScratchBytes<i64>(1, kLength, kLength / 5, kWorkers));
  for (const int count : {1, kWorkers}) {
    Workers workers;
    const Team team = workers.team(count);
    beginCall(*team.pool, [](void*) { return true; }, nullptr);
    argTopK(team, 1, kLength, kLength / 5, {}, x.data(), order.data(), scratch.data());
    EXPECT_TRUE(team.pool->isInterrupted);
  }
}

}  // namespace
}  // namespace kn::test
