// Large factorizations and transforms go to NVIDIA's libraries, and mean what they do on a CPU.

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <span>

#include "tests/cuda/like_cpu.h"

namespace kiln {
namespace {

using testing::Contains;
using testing::Each;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsNan;
using testing::Not;

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

/// The argument `a[B, M, N]` of a model under test.
struct Stack {
  /// Random, with a heavy diagonal if that is asked for.
  Stack(int64_t batch, int64_t m, int64_t n, double diagonal = 0)
      : batch(batch), m(m), n(n), elements(batch * m * n) {
    std::mt19937 random(batch + m + n);
    for (double& element : elements) element = std::uniform_real_distribution(-1.0, 1.0)(random);
    for (int64_t b = 0; b < batch; ++b)
      for (int64_t i = 0; i < std::min(m, n); ++i) at(b, i, i) += diagonal;
  }

  double& at(int64_t b, int64_t i, int64_t j) { return elements[(b * m + i) * n + j]; }

  Stack withNanAboveDiagonal() const {
    Stack result = *this;
    for (int64_t row = 0; row < batch * m; ++row)
      for (int64_t j = row % m + 1; j < n; ++j) result.at(0, row, j) = kNotANumber;
    return result;
  }

  int64_t batch, m, n;
  std::vector<double> elements;
};

/// One function of a `Stack`, built for the stand-in and for the CPU, whose routines share no code with the
/// stand-ins for NVIDIA's.
template <class T = double>
class Twins {
 public:
  using Results = std::array<std::vector<T>, 4>;

  explicit Twins(const std::string& results, const std::string& body, const CompileOptions& options = {})
      : text_(fmt::format("dim B, M, N\nexport fn f(a: {}[B, M, N]) -> ({}) {{\n{}\n}}",
                          sizeof(T) == 4 ? "f32" : "f64", results, body)),
        library_(buildAndLoad(text_, forStandIn(options))) {}

  GpuLog log(int64_t batch, int64_t m, int64_t n) const {
    return dryRun(library_, {{"B", batch}, {"M", m}, {"N", n}});
  }

  Results onGpu(const Stack& a) const { return run(gpu_, a); }

  /// The tolerance is relative to the largest element of each result.
  void expectSame(const Stack& a, double tolerance = sizeof(T) == 4 ? 2e-3 : 1e-9) const {
    SCOPED_TRACE(fmt::format("[{}, {}, {}]", a.batch, a.m, a.n));
    const Results expected = run(cpu_, a), found = onGpu(a);
    for (size_t result = 0; result < expected.size(); ++result) {
      double largest = 0;
      for (const T element : expected[result])
        largest = std::isfinite(element) ? std::max<double>(largest, std::abs(element)) : largest;
      for (size_t i = 0; i < expected[result].size(); ++i) {
        const T wanted = expected[result][i];
        ASSERT_THAT(double{found[result][i]},
                    testing::NanSensitiveDoubleNear(wanted, wanted == 0 ? 0 : tolerance * largest))
            << "result " << result << ", element " << i;
      }
    }
  }

 private:
  /// Each result gets room for the largest that any could be.
  static Results run(const Model& model, const Stack& a) {
    const std::vector<T> argument(a.elements.begin(), a.elements.end());
    Results results;
    results.fill(std::vector<T>(2 * argument.size() + a.batch));
    EXPECT_EQ(model.call({a.batch, a.m, a.n}, {argument.data()},
                         {results[0].data(), results[1].data(), results[2].data(), results[3].data()}),
              KILN_OK)
        << model.error();
    return results;
  }

  std::string text_;
  runtime::Library library_;
  Model gpu_{library_};
  Model cpu_{buildAndLoad(text_)};
};

auto calls(const std::string& function) {
  return testing::Property(&GpuLog::calls, Contains(Field(&GpuRequest::name, HasSubstr(function))));
}

/// An order of 128 is the last that a block takes, and the library costs no wait.
template <class T>
void expectLibraryFrom129(const Twins<T>& twins, const std::string& function) {
  const GpuLog small = twins.log(1, 128, 128);
  EXPECT_THAT(small, Not(calls(function)));
  EXPECT_THAT(twins.log(1, 129, 129), calls(function));
  const GpuLog large = twins.log(1, 2048, 2048);
  EXPECT_THAT(large, calls(function));
  EXPECT_EQ(large.waits(), small.waits()) << large;
}

using VendorRoutines = GpuFixture;

TEST_F(VendorRoutines, CholeskyReadsOneTriangleAndClearsTheOther) {
  const Twins twins("L", "return cholesky(a[:, :, :M])");
  expectLibraryFrom129(twins, "Dpotrf");
  for (const int64_t n : {9, 129}) twins.expectSame(Stack(2, n, n, n).withNanAboveDiagonal());
  twins.expectSame(Stack(0, 129, 129));

  // A batch is left to blocks once they would be done before the calls.
  EXPECT_EQ(twins.log(32, 256, 256).calls().size(), 32);
  EXPECT_THAT(twins.log(33, 256, 256).calls(), IsEmpty());
  EXPECT_GE(twins.log(132, 256, 256).mostBlocks(), 132);
  EXPECT_EQ(twins.log(133, 520, 520).calls().size(), 133);

  for (const double pivot : {-1.0, kNotANumber}) {
    Stack a(2, 129, 129, 129);
    a.at(0, 100, 100) = pivot;
    const std::vector<double> factors = twins.onGpu(a)[0];
    EXPECT_THAT(factors[129 * 129 - 1], IsNan());
    EXPECT_EQ(factors[1], 0);
    EXPECT_THAT(std::span(factors).subspan(size_t{129} * 129), Each(Not(IsNan())));
  }
}

TEST_F(VendorRoutines, TriangularSolvesTakeEitherTriangleAsItLies) {
  const Twins twins("x, y, z, v", R"(
    l, b = a[:, :, :M], a[:, :, M:]
    u = transpose(l, [0, 2, 1])
    dense = where(u == u, u, 9)
    return solve_triangular(l, b), solve_triangular(u, b, lower=false), solve_triangular(dense, b, lower=false), solve_triangular(l[0], b[1]))");
  EXPECT_THAT(twins.log(2, 128, 130).calls(), IsEmpty());
  EXPECT_EQ(twins.log(2, 129, 130).calls().size(), 7);
  for (const auto [n, k] : {std::pair(9, 3), {129, 1}, {129, 5}, {129, 0}}) {
    Stack a(2, n, n + k, n);
    for (int64_t row = 0; row < 2 * n; ++row)
      for (int64_t j = row % n + 1; j < n; ++j) a.at(0, row, j) = kNotANumber;
    twins.expectSame(a);
  }
}

TEST_F(VendorRoutines, Tf32IsNotForSolves) {
  const Twins<float> twins("x, y", "return a[0].T @ a[0], solve_triangular(a[0, :, :M], a[0])",
                           {.allowTf32 = true});
  const Stack a(1, 129, 129, 129);
  twins.onGpu(a);  // So that the product has had its mode.
  Stack lower = a;
  for (int64_t i = 0; i < 129; ++i)
    for (int64_t j = i + 1; j < 129; ++j) lower.at(0, i, j) = 0;
  const std::vector<float> identity = twins.onGpu(lower)[1];
  for (int64_t i = 0; i < 129; ++i) ASSERT_NEAR(identity[i * 130], 1, 1e-6);
}

TEST_F(VendorRoutines, LuPivotsAndFindsASingularMatrix) {
  const Twins twins("x, sign, size", R"(
    sign, size = slogdet(a[:, :, :M])
    return solve(a[:, :, :M], a[:, :, :2] + 1), sign, size)");
  expectLibraryFrom129(twins, "Dgetrf");
  for (const int64_t n : {9, 129, 130}) twins.expectSame(Stack(3, n, n));

  Stack a(2, 129, 129);
  for (int64_t i = 0; i < 129; ++i) a.at(0, i, 40) = 0;
  a.at(1, 3, 5) = kNotANumber;
  const auto [x, sign, size, unused] = twins.onGpu(a);
  EXPECT_FALSE(std::isfinite(x[0]));
  EXPECT_EQ(sign[0], 0);
  EXPECT_EQ(size[0], -std::numeric_limits<double>::infinity());
  EXPECT_THAT(size[1], IsNan());
}

/// Tall, wide and square, on both sides of the threshold; far from 1; and not finite.
template <class T>
void expectOrthogonalFactors(const Twins<T>& twins) {
  for (const auto [m, n] : {std::pair(9, 5), {4097, 4}, {3, 5500}, {300, 60}, {60, 300}})
    twins.expectSame(Stack(2, m, n));
  using Limits = std::numeric_limits<T>;
  for (const double factor : {Limits::max() / 1e3, Limits::min() * 1e9}) {
    Stack a(1, 2000, 9);
    for (double& element : a.elements) element *= factor;
    twins.expectSame(a);
  }
  Stack a(3, 2000, 9);
  a.at(0, 1999, 8) = kNotANumber;
  a.at(1, 0, 0) = Limits::infinity();
  twins.expectSame(a);
}

TEST_F(VendorRoutines, QrHasNoNegativeDiagonal) {
  const Twins<float> twins("Q, R", "Q, R = qr(a)\nreturn Q, R");
  expectLibraryFrom129(twins, "Sgeqrf");
  expectOrthogonalFactors(twins);
}

TEST_F(VendorRoutines, SvdOrientsItsVectors) {
  const Twins twins("U, s, Vt", "U, s, Vt = svd(a)\nreturn U, s, Vt");
  expectLibraryFrom129(twins, "Dgesvd");
  expectOrthogonalFactors(twins);
  configure([](kiln_standin_config& config) { config.unconverged = 1; });
  for (const int result : {0, 1, 2}) EXPECT_THAT(twins.onGpu(Stack(1, 6000, 3))[result][2], IsNan());
}

TEST_F(VendorRoutines, EighReadsOneTriangleAndOrientsItsVectors) {
  const Twins twins("w, V", "w, V = eigh(a[:, :, :M])\nreturn w, V");
  expectLibraryFrom129(twins, "Dsyevd");
  twins.expectSame(Stack(2, 9, 9).withNanAboveDiagonal());
  Stack a = Stack(2, 129, 129).withNanAboveDiagonal();
  a.at(1, 128, 0) = std::numeric_limits<double>::infinity();
  twins.expectSame(a);
}

TEST_F(VendorRoutines, TransformsTakeAnyAxisAndLength) {
  const Twins twins("re, im, bins, x", R"(
    re, im = fft(a, a * a, axis=1)
    c, s = rfft(a, axis=1)
    return re, im, c + 2 * s, irfft(a, a + 1, M, axis=1))");
  EXPECT_THAT(twins.log(1, 2048, 32).calls(), IsEmpty());
  EXPECT_THAT(twins.log(1, 1, 1 << 20).calls(), IsEmpty());
  EXPECT_EQ(twins.log(1, 2048, 33).calls().size(), 3);
  EXPECT_EQ(twins.log(1, 2049, 1).calls().size(), 3);
  EXPECT_THAT(twins.log(1, 2048, 33).launches(), Each(Field(&GpuRequest::name, Not(HasSubstr("twiddles")))));
  const GpuLog large = twins.log(1, 1'000'003, 1);
  EXPECT_EQ(large.waits(), twins.log(1, 8, 1).waits());
  EXPECT_THAT(large.launches(), Each(Field(&GpuRequest::blocks, testing::Ge(132)))) << large;
  for (const Stack& a : {Stack(2, 12, 3), Stack(2, 2049, 1), Stack(1, 2050, 17), Stack(0, 4096, 1)})
    twins.expectSame(a);
}

TEST_F(VendorRoutines, PlansAreKeptAndTheOldestGivesWay) {
  const Twins<float> twins("re, im", "re, im = rfft(a)\nreturn re, im");
  twins.expectSame(Stack(1, 1, 2560));
  twins.expectSame(Stack(1, 1, 2560));
  EXPECT_EQ(counters().fft_plans, 1);
  for (int64_t i = 1; i < 40; ++i) twins.onGpu(Stack(1, 1, 2048 + 64 * i));
  EXPECT_EQ(counters().fft_plans, 32);
  twins.expectSame(Stack(1, 1, 2560));
}

TEST_F(VendorRoutines, TransformsFitTheBudgetSomeLinesAtATime) {
  const TwinModels models(R"(dim B
    export fn f(x: f32[B, 2100, 3]) -> (re, im) {
      re, im = rfft(x, axis=1)
      return re / 100, im / 100
    })");
  EXPECT_EQ(dryRun(models.forGpus(), {{"B", 7}}).calls().size(), 1);
  EXPECT_GT(dryRun(models.forGpus(), {{"B", 7}}, {.memory_budget = 600'000}).calls().size(), 2);
  models.expectAlike({{"B", 7}}, 600'000);
}

TEST_F(VendorRoutines, ALoopKeepsItsTwiddles) {
  const Twins twins("x", R"(
    x = a[0, 0]
    for step in range(M) {
      re, im = rfft(x)
      x = irfft(re * 0.5, im, N)
    }
    return x)");
  for (const int64_t n : {6, 300, 2560}) twins.expectSame(Stack(1, 2, n));
  EXPECT_EQ(twins.log(1, 3, 1 << 20).calls().size(), 6);
}

TEST_F(VendorRoutines, AGaussianProcessHasItsGradient) {
  const Twins twins("cost, slope", R"(
    x = a[0]
    L = cholesky(x @ x.T + eye(M, f64))
    cost = sum(log(diagonal(L))) + sum(x[:, 0] * cho_solve(L, x[:, 1]))
    return cost, grad(cost, x))");
  twins.expectSame(Stack(1, 130, 3));
  EXPECT_THAT(twins.log(1, 1024, 3), testing::AllOf(calls("potrf"), calls("trsm")));
}

TEST_F(VendorRoutines, FixedSizesGetNoKernelThatTheyWouldNotUse) {
  const runtime::Library library =
      buildForGpus(R"(export fn f(a: f32[2048, 2048], x: f32[1048576]) -> (y, re, im) {
      re, im = rfft(x)
      return cholesky(a), re, im
    })");
  const GpuLog log = dryRun(library);
  EXPECT_THAT(log, testing::AllOf(calls("Spotrf"), calls("cufftExecC2C")));
  EXPECT_THAT(log.launches(), Each(Field(&GpuRequest::blocks, testing::Ge(132)))) << log;
  EXPECT_EQ(log.waits(), 1);
}

}  // namespace
}  // namespace kiln
