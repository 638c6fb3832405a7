#include "codegen_templates/cpu/routines/matmul.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "codegen_templates/cpu/vector.h"
#include "tests/templates/matmul_operands.h"

namespace kn::test {
namespace {

template <class T>
void multiplyBothWays(Team team, const Case& c, Matrix<const T> a, Matrix<const T> b, T* plain,
                      T* fromPacked) {
  const Fenced<u8> scratch(matmulScratchBytes<i64>(c.m, c.n, c.k, team.workers, sizeof(T)));
  matmul<T>(team, c.m, c.n, c.k, a, b, {plain, c.n + 1, 1}, scratch.data());
  const Fenced<T> packed(packedRightBytes(c.k, c.n, sizeof(T)) / sizeof(T));
  packRight(c.k, c.n, b, packed.data());
  matmulPacked<T>(team, c.m, c.n, c.k, a, packed.data(), {fromPacked, c.n + 1, 1});
}

template <class T>
void check(const Case& c, Workers& workers) {
  SCOPED_TRACE(testing::Message() << sizeof(T) << "-byte " << c.m << " x " << c.k << " x " << c.n
                                  << ", layouts " << int(c.a) << " and " << int(c.b));
  Random random;
  const Operand<T> a(c.m, c.k, c.a, random);
  const Operand<T> b(c.k, c.n, c.b, random);
  const i64 size = maximum(c.m * (c.n + 1) - 1, 0);
  // Only the gaps between the rows of a result start as numbers, which must stay as they are.
  const Fenced<T> expected(size);
  for (i64 gap = c.n; gap < size; gap += c.n + 1) expected[gap] = T(random.between(-4, 4));
  const Fenced<T> found[] = {Fenced<T>(size), Fenced<T>(size), Fenced<T>(size), Fenced<T>(size)};
  for (const Fenced<T>& result : found) std::copy(expected.begin(), expected.end(), result.begin());
  for (i64 i = 0; i < c.m; ++i) {
    for (i64 j = 0; j < c.n; ++j) {
      T sum = 0;
      for (i64 k = 0; k < c.k; ++k) sum += a.matrix(i, k) * b.matrix(k, j);
      expected[i * (c.n + 1) + j] = sum;
    }
  }
  multiplyBothWays(Team{}, c, a.matrix, b.matrix, found[0].data(), found[1].data());
  multiplyBothWays(workers.team(2), c, a.matrix, b.matrix, found[2].data(), found[3].data());
  for (const Fenced<T>& result : found)
    ASSERT_TRUE(std::equal(result.begin(), result.end(), expected.begin()));

  fillInexactly(a.memory, random);
  fillInexactly(b.memory, random);
  multiplyBothWays(Team{}, c, a.matrix, b.matrix, found[0].data(), found[1].data());
  multiplyBothWays(workers.team(random.between(2, 6)), c, a.matrix, b.matrix, found[2].data(),
                   found[3].data());
  ASSERT_TRUE(identical(found[0], found[2]) && identical(found[1], found[3]));
}

/// Checks both dtypes, with each operand laid out by rows and by columns.
void checkWithTransposes(const Case& sizes, Workers& workers) {
  for (const Layout a : {Layout::Rows, Layout::Columns}) {
    for (const Layout b : {Layout::Rows, Layout::Columns}) {
      check<f32>({sizes.m, sizes.n, sizes.k, a, b}, workers);
      check<f64>({sizes.m, sizes.n, sizes.k, a, b}, workers);
    }
  }
}

TEMPLATE_TEST(Matmul, SmallSizesInEveryLayout) {
  Workers workers;
  Random random;
  const auto size = [&] { return random.between(0, 1 << random.between(1, 7)); };
  const auto layout = [&] { return Layout(random.between(0, random.between(1, 4))); };
  for (int i = 0; i < 400 && !HasFailure(); ++i) {
    const Case c = {size(), size(), size(), layout(), layout()};
    check<f32>(c, workers);
    check<f64>(c, workers);
  }
}

TEMPLATE_TEST(Matmul, SizesOfSeveralBlocks) {
  Workers workers;
  constexpr Case kCases[] = {{70, 300, 530}, {1100, 40, 70}, {1, 1030, 700}, {1500, 1, 1100}, {3, 600, 1100},
                             {900, 2, 300},  {5, 7, 20000},  {1, 1, 9000},   {30, 128, 600}};
  for (const Case& c : kCases) checkWithTransposes(c, workers);
}

TEMPLATE_TEST(Matmul, BothSidesOfEachThreshold) {
  constexpr Thresholds kAt = kThresholds;
  Workers workers;
  for (const i64 k : around({kAt.maxUnpackedStrip, kAt.maxDepth, 2 * kAt.maxDepth}))
    checkWithTransposes({19, 67, k}, workers);
  for (const i64 k : around({kAt.dotBytes / 8, kAt.dotBytes / 4})) {
    for (const i64 n : {1, 2, 4, 5}) checkWithTransposes({5, n, k}, workers);
  }
  // Rows of 144 or 72 elements are an odd number of cache lines apart.
  for (const i64 m : around({kAt.maxUnpackedRows, kAt.maxWellSpreadRows})) {
    for (const i64 n : {72, 128, 144}) checkWithTransposes({m, n, 70}, workers);
  }
  for (const i64 k : around({kAt.compactBytes / (64 * 8), kAt.compactBytes / (64 * 4)}))
    checkWithTransposes({20, 64, k}, workers);
  for (const i64 n : around(
           {kAt.minPackingBytes / (64 * 8), kAt.maxPackingBytes / (64 * 8), kAt.maxPackingBytes / (64 * 4)}))
    checkWithTransposes({18, n, 64}, workers);
  for (const i64 m : around({kAt.multiplicationsPerWorker / (64 * 64), 2 * kAt.rowsPerWorker}))
    checkWithTransposes({m, 64, 64}, workers);
}

TEMPLATE_TEST(Matmul, LargeMatricesAgainstFewRows) {
  constexpr Thresholds kAt = kThresholds;
  constexpr i64 kDepth = 2 * kAt.lowDepth + 1, kColumns = kAt.farElements / kDepth;
  Workers workers;
  for (const i64 m : {i64{1}, kAt.maxStreamedRows / 2, kAt.maxStreamedRows / 2 + 1, kAt.maxStreamedRows,
                      kAt.maxStreamedRows + 1}) {
    for (const i64 n : {kColumns, kColumns + 1}) checkWithTransposes({m, n, kDepth}, workers);
  }
  for (const i64 m : around({kAt.maxUnpackedRows})) check<f32>({m, 8 * (kColumns + 1), kDepth}, workers);
  for (const i64 m : {kAt.maxLowRows, kAt.maxLowRows + 1}) check<f32>({m, kColumns + 1, kDepth}, workers);
  for (const i64 n : around({kAt.streamedSumBytes / 4, 2 * kAt.streamedSumBytes / 4}))
    check<f32>({1, n, 19}, workers);
  for (const i64 k : around({kAt.dotBytes})) check<f32>({2, 21, k, Layout::Rows, Layout::Columns}, workers);
  checkWithTransposes({2, 70, 5 * kAt.farElements / 70}, workers);
}

// A vector spans several of these rows, so even the block before the last ends too near the operand's end.
TEMPLATE_TEST(Matmul, ALastBlockOfOneShortRow) {
  Workers workers;
  constexpr i64 kColumns = kLanes<f32> / 4 + 1;
  constexpr i64 kRows = kThresholds.maxPartialProductBytes / (kColumns * sizeof(f32)) + 1;
  check<f32>({kRows, kColumns, kThresholds.maxDepth * (kThresholds.maxDepth - 1) + 1}, workers);
}

template <class T>
void checkGuards(const Case& c, Guards guards, Workers& workers) {
  Random random;
  const Operand<T> a(c.m, c.k, c.a, random);
  const Operand<T> b(c.k, c.n, c.b, random);
  if (guards.left) b.memory[b.memory.size() - 1] = kNan<T>;
  if (guards.right) a.memory[a.memory.size() - 1] = kInf<T>;
  const Fenced<T> plain(c.m * (c.n + 1)), fromPacked(plain.size());
  const Team team = workers.team(2);
  multiplyBothWays(team, c, a.matrix, b.matrix, plain.data(), fromPacked.data());
  guardProduct<T>(team, c.m, c.n, c.k, a.matrix, b.matrix, {plain.data(), c.n + 1, 1}, guards);
  const Fenced<T> packed(packedRightBytes(c.k, c.n, sizeof(T)) / sizeof(T));
  packRight(c.k, c.n, b.matrix, packed.data());
  guardPackedProduct<T>(team, c.m, c.n, c.k, a.matrix, packed.data(), {fromPacked.data(), c.n + 1, 1},
                        guards);
  for (i64 i = 0; i < c.m; ++i) {
    for (i64 j = 0; j < c.n; ++j) {
      T sum = 0;
      for (i64 k = 0; k < c.k; ++k) {
        const T left = a.matrix(i, k), right = b.matrix(k, j);
        if ((left != 0 || !guards.left) && (right != 0 || !guards.right)) sum += left * right;
      }
      const i64 place = i * (c.n + 1) + j;
      ASSERT_TRUE(same(plain[place] + 0, sum) && same(fromPacked[place] + 0, sum)) << i << ", " << j;
    }
  }
}

TEMPLATE_TEST(Matmul, GuardingZerosSilenceInfinitiesAndNans) {
  Workers workers;
  for (const Guards guards : {Guards{true, false}, Guards{false, true}, Guards{true, true}}) {
    for (const Case& c : {Case{40, 3, 2}, Case{70, 131, 300, Layout::Columns}}) {
      checkGuards<f32>(c, guards, workers);
      checkGuards<f64>(c, guards, workers);
    }
  }
}

/// The matrices of an operand follow each other `gap` elements apart; with no gap, there is only one.
template <class T>
struct BatchOperand {
  BatchOperand(i64 batch, i64 rows, i64 columns, Layout layout, std::optional<i64> gap, Random& random)
      : one(rows, columns, layout, random),
        stride(gap ? one.memory.size() + *gap : 0),
        memory(maximum(batch - 1, 0) * stride + one.memory.size(), random),
        matrices{{memory.data() + (one.matrix.data - one.memory.data()), one.matrix.rowStride,
                  one.matrix.columnStride},
                 stride} {}

  Operand<T> one;
  i64 stride;
  Fenced<T> memory;
  Matrices<const T> matrices;
};

template <class T>
void checkBatch(i64 batch, const Case& c, std::optional<i64> gap, Guards guards, Workers& workers) {
  SCOPED_TRACE(testing::Message() << batch << " of " << sizeof(T) << "-byte " << c.m << " x " << c.k << " x "
                                  << c.n << ", layouts " << int(c.a) << " and " << int(c.b));
  Random random;
  const BatchOperand<T> a(batch, c.m, c.k, c.a, 1, random), b(batch, c.k, c.n, c.b, gap, random);
  const i64 size = c.m * c.n;
  const Fenced<T> together(batch * size), apart(batch * size);
  const auto run = [&](Team team, i64 first, i64 count, const Fenced<T>& result) {
    const Fenced<u8> scratch(matmulBatchScratchBytes<i64>(count, c.m, c.n, c.k, team.workers, sizeof(T)));
    matmulBatch<T>(team, count, c.m, c.n, c.k, {a.matrices[first], a.stride}, {b.matrices[first], b.stride},
                   {{result.data() + first * size, c.n, 1}, size}, guards, scratch.data());
  };
  if (guards.left && b.memory.size() > 0) b.memory[b.memory.size() - 1] = kNan<T>;
  run(workers.team(3), 0, batch, together);
  for (i64 place = 0; place < batch * size; ++place) {
    T sum = 0;
    for (i64 k = 0; k < c.k; ++k) {
      const T left = a.matrices[place / size](place % size / c.n, k);
      if (left != 0) sum += left * b.matrices[place / size](k, place % c.n);
    }
    ASSERT_TRUE(same(together[place] + 0, sum)) << place;
  }

  fillInexactly(a.memory, random);
  fillInexactly(b.memory, random);
  run(workers.team(2), 0, batch, together);
  for (i64 i = 0; i < batch; ++i) run(Team{}, i, 1, apart);
  ASSERT_TRUE(identical(together, apart));
}

TEMPLATE_TEST(Matmul, BatchesInEveryLayout) {
  Workers workers;
  Random random;
  const auto size = [&] { return random.between(0, 1 << random.between(1, 6)); };
  const auto layout = [&] { return Layout(random.between(0, random.between(1, 4))); };
  for (int i = 0; i < 300 && !HasFailure(); ++i) {
    const Case c = {size(), size(), size(), layout(), layout()};
    const std::optional<i64> gap = i % 4 == 0 ? std::nullopt : std::optional<i64>(i % 4 / 3);
    checkBatch<f32>(size(), c, gap, {i % 3 == 0, false}, workers);
    checkBatch<f64>(size(), c, gap, {i % 3 == 1, false}, workers);
  }
}

TEMPLATE_TEST(Matmul, BatchesOnBothSidesOfEachThreshold) {
  Workers workers;
  std::vector<Case> cases = {{2, 70, 3}, {100, 90, 80}, {3, 2, 9000}};
  for (const i64 m : around({(kThresholds.productGroupBytes / 8 - 32 * 32) / 64}))
    cases.push_back({m, 32, 32});
  for (const i64 k : around({kThresholds.maxDepth})) cases.push_back({2, 5, k});
  for (const i64 k : {7, 8, 15, 16, 31, 32, 63, 64}) cases.push_back({5, 1, k});
  for (Case c : cases) {
    for (const i64 batch : {1, 2, 13}) {
      checkBatch<f64>(batch, c, 0, {}, workers);
      c.b = c.b == Layout::Rows ? Layout::Columns : Layout::Rows;
      checkBatch<f32>(batch, c, 0, {}, workers);
    }
  }
  checkBatch<f32>(5000, {3, 3, 3, Layout::Rows, Layout::Columns}, 0, {}, workers);
}

template <class T>
void checkGram(i64 n, i64 k, Layout layout, Workers& workers) {
  Random random;
  const Operand<T> x(n, k, layout, random);
  const Fenced<T> shared(n * n), alone(n * n);
  const Fenced<u8> scratch(matmulScratchBytes<i64>(n, n, k, 3, sizeof(T)));
  const auto run = [&](Team team, const Fenced<T>& result) {
    matmul<T>(team, n, n, k, x.matrix, x.matrix.transposed(), {result.data(), n, 1}, scratch.data());
  };
  run(workers.team(3), shared);
  for (i64 place = 0; place < n * n; ++place) {
    T sum = 0;
    for (i64 i = 0; i < k; ++i) sum += x.matrix(place / n, i) * x.matrix(place % n, i);
    ASSERT_EQ(shared[place], sum) << n << " x " << k << " at " << place;
  }
  fillInexactly(x.memory, random);
  run(workers.team(3), shared);
  run(Team{}, alone);
  ASSERT_TRUE(identical(shared, alone)) << n << " x " << k;
}

TEMPLATE_TEST(Matmul, AMatrixTimesItsTranspose) {
  constexpr i64 kLeast = kThresholds.minBandColumns;
  Workers workers;
  for (const i64 n : around({2 * kLeast, 16 * kLeast, 8 * kThresholds.maxBandColumns})) {
    for (const i64 k : {kLeast - 1, kLeast}) {
      checkGram<f32>(n, k, Layout::Rows, workers);
      checkGram<f64>(n, k, Layout::Columns, workers);
    }
  }
  checkGram<f32>(97, 700, Layout::Columns, workers);
}

TEMPLATE_TEST(Matmul, SumsThatAreCutIntoRuns) {
  Workers workers;
  constexpr i64 kTwoRuns = 2 * kThresholds.minPartialProductDepth;
  constexpr i64 kMostRuns = kThresholds.maxPartialProducts * kThresholds.minPartialProductDepth;
  // The rows of the largest results that are summed in runs, given 16 columns.
  constexpr i64 kF32Rows = kThresholds.maxPartialProductBytes / (16 * sizeof(f32));
  constexpr i64 kF64Rows = kThresholds.maxPartialProductBytes / (16 * sizeof(f64));
  constexpr Case kCases[] = {
      {8, 8, kTwoRuns - 1},     {8, 8, kTwoRuns},
      {8, 1, kTwoRuns + 1},     {1, 9, kTwoRuns + 1},
      {0, 8, kTwoRuns},         {8, 0, kTwoRuns},
      {kF32Rows, 16, kTwoRuns}, {kF32Rows + 1, 16, kTwoRuns},
      {kF64Rows, 16, kTwoRuns}, {kF64Rows + 1, 16, kTwoRuns},
      {2, 3, kMostRuns - 1},    {2, 3, kMostRuns + kThresholds.minPartialProductDepth + 1}};
  for (const Case& c : kCases) checkWithTransposes(c, workers);
}

TEMPLATE_TEST(Matmul, LongSumsStayAccurate) {
  constexpr i64 kTerms = 4'000'000;
  const std::vector<f32> terms(kTerms, 0.1F);
  const Fenced<u8> scratch(matmulScratchBytes<i64>(1, 1, kTerms, 1, sizeof(f32)));
  f32 sum = 0;
  matmul<f32>(Team{}, 1, 1, kTerms, {terms.data(), kTerms, 1}, {terms.data(), 1, 1}, {&sum, 1, 1},
              scratch.data());
  EXPECT_NEAR(sum / (kTerms * 0.01), 1, 5e-6);
}

TEMPLATE_TEST(Matmul, ScratchIsSmallForSmallProductsAndBounded) {
  EXPECT_LE(matmulScratchBytes<i64>(16, 128, 128, 2, 4), 32 << 10);
  EXPECT_LE(matmulScratchBytes<i64>(8, 8, 8, 64, 8), 2 << 10);
  EXPECT_LE(matmulScratchBytes<i64>(1L << 40, 1L << 40, 1L << 40, 2, 8), 1 << 20);
}

}  // namespace
}  // namespace kn::test
