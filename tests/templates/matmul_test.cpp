#include "codegen_templates/cpu/routines/matmul.h"

#include <algorithm>
#include <vector>

#include "tests/templates/support.h"

namespace kn::test {
namespace {

enum class Layout { Rows, Columns, Reversed, Spaced, Repeated };

template <class T>
struct Operand {
  Operand(i64 rows, i64 columns, Layout layout, Random& random)
      : memory(rows * columns * (layout == Layout::Spaced ? 2 : 1), random),
        matrix{memory.data(), columns, 1} {
    if (layout == Layout::Columns) matrix = {memory.data(), 1, rows};
    if (layout == Layout::Reversed) matrix = {memory.end() - 1, -columns, -1};
    if (layout == Layout::Spaced) matrix = {memory.data(), 2 * columns, 2};
    if (layout == Layout::Repeated) matrix = {memory.data(), 0, 1};
  }

  Fenced<T> memory;
  Matrix<const T> matrix;
};

struct Case {
  i64 m, n, k;
  Layout a = Layout::Rows;
  Layout b = Layout::Rows;
};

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
