#include <algorithm>
#include <vector>

#include "codegen_templates/cpu/routines/matmul_bytes_impl.h"
#include "tests/templates/matmul_operands.h"

namespace kn::test {
namespace {

testing::Message describe(const Case& c) {
  return testing::Message() << c.m << " x " << c.k << " x " << c.n << ", layouts " << int(c.a) << " and "
                            << int(c.b);
}

template <class T>
void fillBetween(const Fenced<T>& tensor, f64 low, f64 high, bool isWhole, Random& random) {
  for (T& x : tensor)
    x = cast<T>(f32(isWhole ? f64(random.between(i64(low), i64(high))) : random.uniform(low, high)));
}

template <class A, class B>
void checkWidening(const Case& c, Workers& workers) {
  SCOPED_TRACE(describe(c) << ", of " << sizeof(A) << " and " << sizeof(B) << " bytes");
  Random random;
  const Operand<A> a(c.m, c.k, c.a, random);
  const Operand<B> b(c.k, c.n, c.b, random);
  const Fenced<f32> alone(c.m * c.n), shared(c.m * c.n);
  const auto run = [&](Team team, const Fenced<f32>& result) {
    const Fenced<u8> scratch(matmulScratchBytes<i64>(c.m, c.n, c.k, team.workers, sizeof(f32)));
    matmulWidening(team, c.m, c.n, c.k, a.matrix, b.matrix, {result.data(), c.n, 1}, {}, scratch.data());
  };
  fillBetween(a.memory, -9, 9, true, random);
  fillBetween(b.memory, -9, 9, true, random);
  run(workers.team(2), shared);
  for (i64 place = 0; place < c.m * c.n; ++place) {
    f32 sum = 0;
    for (i64 k = 0; k < c.k; ++k)
      sum += cast<f32>(a.matrix(place / c.n, k)) * cast<f32>(b.matrix(k, place % c.n));
    ASSERT_EQ(shared[place], sum) << place;
  }

  fillBetween(a.memory, -9, 9, false, random);
  fillBetween(b.memory, -9, 9, false, random);
  run(Team{}, alone);
  run(workers.team(random.between(2, 6)), shared);
  ASSERT_TRUE(identical(alone, shared));
}

Case randomCase(Random& random) {
  const auto size = [&] { return random.between(0, 1 << random.between(1, 7)); };
  const auto layout = [&] { return Layout(random.between(0, random.between(1, 4))); };
  return {size(), size(), size(), layout(), layout()};
}

std::vector<Case> withTransposes(std::initializer_list<Case> sizes) {
  std::vector<Case> cases;
  for (const Case& c : sizes) {
    for (const Layout a : {Layout::Rows, Layout::Columns})
      for (const Layout b : {Layout::Rows, Layout::Columns}) cases.push_back({c.m, c.n, c.k, a, b});
  }
  return cases;
}

TEMPLATE_TEST(WideningMatmul, SmallSizesInEveryLayout) {
  Workers workers;
  Random random;
  for (int i = 0; i < 200 && !HasFailure(); ++i) {
    checkWidening<f32, f16>(randomCase(random), workers);
    checkWidening<f32, i8>(randomCase(random), workers);
    checkWidening<f16, f32>(randomCase(random), workers);
    checkWidening<i8, f32>(randomCase(random), workers);
  }
}

TEMPLATE_TEST(WideningMatmul, BothSidesOfEachThreshold) {
  constexpr Thresholds kAt = kThresholds;
  constexpr i64 kDepth = kAt.maxDepth + 1, kFar = kAt.farElements / kDepth + 1;
  Workers workers;
  for (const Case& c : withTransposes({{1, kFar - 1, kDepth},
                                       {1, 5 * kFar, kDepth},
                                       {3, kAt.streamedSumBytes / 4 + 1, 50},
                                       {2, 21, kAt.dotBytes + 1},
                                       {kAt.maxStreamedRows, kFar, kDepth},
                                       {kAt.maxStreamedRows + 1, kFar - 1, kDepth},
                                       {kAt.maxStreamedRows + 1, kFar, kDepth}})) {
    checkWidening<f32, f16>(c, workers);
    checkWidening<i8, f32>({c.n, c.m, c.k, c.a, c.b}, workers);
  }
}

TEMPLATE_TEST(WideningMatmul, GuardsEachOfABatch) {
  const f32 a[] = {0, 1, 2, 0};
  const f16 b[] = {cast<f16>(kInf<f32>), cast<f16>(3.F), cast<f16>(5.F), cast<f16>(kNan<f32>)};
  const Fenced<f32> c(2);
  const Fenced<u8> scratch(matmulBatchScratchBytes<i64>(2, 1, 1, 2, 1, sizeof(f32)));
  matmulWideningBatch<f32, f16>(Team{}, 2, 1, 1, 2, {{a, 2, 1}, 2}, {{b, 1, 1}, 2}, {{c.data(), 1, 1}, 1},
                                {true, false}, scratch.data());
  EXPECT_EQ(std::vector(c.begin(), c.end()), (std::vector<f32>{3, 10}));
}

/// With the processor's best format, and with the one that every processor has.
template <class A, class B>
void checkBytes(const Case& c, Workers& workers, bool isExtreme = false) {
  SCOPED_TRACE(describe(c) << ", signs " << kIsSigned<A> << " and " << kIsSigned<B>);
  Random random;
  const Operand<A> a(c.m, c.k, c.a, random);
  const Operand<B> b(c.k, c.n, c.b, random);
  for (A& x : a.memory) x = A(isExtreme ? 255 - 127 * kIsSigned<A> : random.bits());
  for (B& x : b.memory) x = B(isExtreme ? 255 - 127 * kIsSigned<B> : random.bits());
  const i64 size = c.m * c.n;
  const Fenced<i32> best(2 * size), paired(size);
  const Fenced<u8> space(matmulBatchScratchBytes<i64>(2, c.m, c.n, c.k, 3, sizeof(i32)));
  matmulBytes<A, B>(workers.team(3), 2, c.m, c.n, c.k, {a.matrix, 0}, {b.matrix, 0},
                    {{best.data(), c.n, 1}, size}, space.data());
  const Product<i32, A, B> p = {c.m, c.n, c.k, a.matrix, b.matrix, {paired.data(), c.n, 1}, Write::Set};
  const Fenced<u8> packing(scratch::packingBytes(c.m, c.n, c.k, sizeof(i32)));
  if (!product::finishedEmpty(p))
    product::multiplyByWords<product::Pairs>(Team{}, p, packing.data(), packing.size());
  for (i64 place = 0; place < size; ++place) {
    i32 sum = 0;
    for (i64 k = 0; k < c.k; ++k) sum += a.matrix(place / c.n, k) * b.matrix(k, place % c.n);
    ASSERT_TRUE(best[place] == sum && best[size + place] == sum && paired[place] == sum) << place;
  }
}

void checkAllSigns(const Case& c, Workers& workers, bool isExtreme = false) {
  checkBytes<u8, u8>(c, workers, isExtreme);
  checkBytes<u8, i8>(c, workers, isExtreme);
  checkBytes<i8, u8>(c, workers, isExtreme);
  checkBytes<i8, i8>(c, workers, isExtreme);
}

TEMPLATE_TEST(ByteMatmul, SmallSizesInEveryLayout) {
  Workers workers;
  Random random;
  for (int i = 0; i < 150 && !HasFailure(); ++i) checkAllSigns(randomCase(random), workers);
}

TEMPLATE_TEST(ByteMatmul, SizesOfSeveralBlocks) {
  Workers workers;
  for (const i64 k : around({2 * product::kBlockWords, 4 * product::kBlockWords})) {
    for (const Case& c : withTransposes({{13, 257, k}})) checkAllSigns(c, workers);
  }
  for (const i64 m : around({kThresholds.maxStreamedRows / 2})) {
    for (const Case& c : withTransposes({{m, 300, 1100}})) checkBytes<u8, i8>(c, workers);
  }
  checkAllSigns({kThresholds.maxLowRows + 1, 130, 400}, workers);
}

TEMPLATE_TEST(ByteMatmul, NeverSaturatesAndWrapsRound) {
  Workers workers;
  for (const i64 m : {1, 5}) checkAllSigns({m, 3, 140'000}, workers, true);
}

}  // namespace
}  // namespace kn::test
