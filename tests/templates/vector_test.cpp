#include "codegen_templates/cpu/vector.h"

#include <algorithm>

#include "tests/templates/support.h"

namespace kn::test {
namespace {

template <class T, int N>
Vec<T, N> fromOne() {
  return convert<T>(ramp<N>(1, 1));
}

template <class T, int N>
[[gnu::always_inline]] inline bool movesFirst(i64 count) {
  const Fenced<T> memory(std::clamp<i64>(count, 0, N));
  storeFirst(memory.data(), fromOne<T, N>(), count);
  const Vec<T, N> loaded = loadFirst<N>(memory.data(), count);
  const Vec<T, N> kept = keepFirst(fromOne<T, N>(), count, T{0});
  bool right = !any(loaded != kept);
  for (int i = 0; i < N; ++i) right &= i < count ? memory[i] == i + 1 && kept[i] == i + 1 : kept[i] == 0;
  return right;
}

template <class T, int... N>
bool allMoveFirst(i64 count) {
  return (movesFirst<T, N>(count) && ...);
}

TEMPLATE_TEST(Vector, PartialMovesTouchOnlyTheirElements) {
  for (const i64 count : {-3L, 0L, 1L, 2L, 3L, 4L, 7L, 8L, 13L, 16L, 31L, 32L, 63L, 64L, 256L, 1L << 32}) {
    EXPECT_TRUE((allMoveFirst<f32, 1, 2, 4, 8, 16, 32>(count) && allMoveFirst<f64, 2, 4, 8, 16>(count) &&
                 allMoveFirst<i32, 8>(count) && allMoveFirst<i64, 4>(count) &&
                 allMoveFirst<u8, 4, 16, 64>(count) && allMoveFirst<u16, 4, 16, 32>(count)))
        << count;
  }
}

TEMPLATE_TEST(Vector, ConstantCounts) {
  EXPECT_TRUE(
      (movesFirst<f64, 4>(3) && movesFirst<f32, 16>(11) && movesFirst<f32, 8>(8) && movesFirst<u8, 8>(0)));
}

template <i64 kStride>
[[gnu::always_inline]] inline bool movesStrided(i64 count) {
  const i64 used = std::min<i64>(count, 8);
  const Fenced<f32> memory(used == 0 ? 0 : (used - 1) * std::abs(kStride) + 1);
  f32* first = kStride < 0 ? memory.end() - 1 : memory.data();
  storeStrided(first, kStride, fromOne<f32, 8>(), count);
  bool right = !any(loadStrided<8>(first, kStride, count) != keepFirst(fromOne<f32, 8>(), count, 0.0F));
  for (i64 i = 0; i < used; ++i) right &= first[i * kStride] == f32(i + 1);
  const auto isUntouched = [](f32 x) { return same(x, kNan<f32>); };
  return right && std::count_if(memory.begin(), memory.end(), isUntouched) == memory.size() - used;
}

TEMPLATE_TEST(Vector, StridedMoves) {
  EXPECT_TRUE(movesStrided<2>(8) && movesStrided<2>(5) && movesStrided<3>(8) && movesStrided<4>(8) &&
              movesStrided<-1>(8));
  for (i64 count = 0; count < 10; ++count) {
    EXPECT_TRUE(movesStrided<-1>(count) && movesStrided<2>(count) && movesStrided<3>(count) &&
                movesStrided<-2>(count))
        << count;
  }
}

TEMPLATE_TEST(Vector, GatherReadsZeroWhereInvalid) {
  const f64 data[] = {5, 6, 7};
  const Vec<f64, 4> found = gather(data, Vec<i64, 4>{2, 1L << 50, 0, -9}, Vec<u8, 4>{1, 0, 1, 0});
  EXPECT_FALSE(any(found != Vec<f64, 4>{7, 0, 5, 0}));
  EXPECT_EQ(gather(data, 1, 1) + gather(data, 1L << 50, 0), 6);
}

TEMPLATE_TEST(Vector, MaskedLoadsTouchOnlyTheirLanes) {
  const Fenced<f64> memory(3);
  std::ranges::fill(memory, 5);
  const Vec<f64, 8> found = loadWhere(memory.data() - 1, Vec<u8, 8>{0, 1, 0, 1, 0, 0, 0, 0});
  EXPECT_FALSE(any(found != Vec<f64, 8>{0, 5, 0, 5, 0, 0, 0, 0}));
}

TEMPLATE_TEST(Vector, Reductions) {
  EXPECT_EQ(reduceSum(fromOne<f32, 32>()), 528);
  EXPECT_EQ(reduceProduct(fromOne<i64, 8>()), 40320);
  EXPECT_EQ(reduceMax(fromOne<u8, 16>()), 16);
  EXPECT_EQ(reduceMin(fromOne<f64, 2>()), 1);
  for (int lane = 0; lane < 8; ++lane) {
    Vec<f32, 8> v = fromOne<f32, 8>();
    v[lane] = kNan<f32>;
    EXPECT_TRUE(isNan(reduceMax(v)) && isNan(reduceMin(v))) << lane;
  }
}

}  // namespace
}  // namespace kn::test
