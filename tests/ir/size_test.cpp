#include "compiler/ir/size.h"

#include <gtest/gtest.h>

#include <random>

namespace kiln::ir {
namespace {

const Size kN = Size::symbol("N");
const Size kM = Size::symbol("M");

TEST(Size, EqualExpressionsHaveOneForm) {
  EXPECT_EQ((kN + 1) * (kN - 1), kN * kN - 1);
  EXPECT_EQ(floorDiv(2 * kN + 3, 2), kN + 1);
  EXPECT_EQ(floorDiv(floorDiv(kN, 2), 3), floorDiv(kN, 6));
  EXPECT_EQ(floorDiv(kN - 2, 2) + 1, floorDiv(kN, 2));
  EXPECT_EQ(minimum(kN + 1, kM + 1), minimum(kM, kN) + 1);
  EXPECT_EQ(maximum(kN, 0), kN);
  EXPECT_EQ(exactQuotient((kN - 1) * (kM + 2) * 3, kN - 1), 3 * kM + 6);
  EXPECT_EQ(exactQuotient(kN * kM + 1, kN), std::nullopt);
  EXPECT_EQ((2 * kN + floorDiv(kM, 2) - 1).str(), "2 * N + M // 2 - 1");
}

TEST(Size, ProvesCommonBounds) {
  EXPECT_TRUE(provablyAtMost(minimum(kN, kM), kN));
  EXPECT_TRUE(provablyAtMost(2 * floorDiv(kN, 2), kN));
  EXPECT_TRUE(provablyAtMost(2 * (ceilDiv(kN, 2) - 1), kN - 1));
  EXPECT_TRUE(provablyAtMost(1, maximum(floorDiv(kN, kM), 1)));
  EXPECT_FALSE(provablyAtMost(1, kN));
}

TEST(Size, ReportsOverflow) { EXPECT_THROW(Size(int64_t{1} << 32) * (int64_t{1} << 32), SizeOverflow); }

TEST(Size, BoundsATileByItsLimit) {
  const auto limit = [](const std::string& name) {
    return name == "M" ? std::optional<Size>(8) : std::nullopt;
  };
  EXPECT_EQ(upperBound(ceilDiv(kM, 3) * kN + minimum(kM, kN), limit), 3 * kN + minimum(8, kN));
}

/// A random expression, with its values found by plain arithmetic at N = 0…5 and M = 0…5.
struct Sample {
  Size size;
  std::vector<int64_t> values;
};

Sample randomSample(std::mt19937& random, int depth) {
  Sample sample;
  if (depth == 0) {
    const int pick = random() % 9;
    sample.size = pick < 2 ? kN : pick < 4 ? kM : Size(pick - 5);
    for (int at = 0; at < 36; ++at) sample.values.push_back(pick < 2 ? at / 6 : pick < 4 ? at % 6 : pick - 5);
    return sample;
  }
  const Sample a = randomSample(random, depth - 1);
  const Sample b = randomSample(random, random() % depth);
  const int pick = random() % 6;
  sample.size = std::vector{a.size + b.size,          a.size - b.size,         a.size * b.size,
                            floorDiv(a.size, b.size), minimum(a.size, b.size), maximum(a.size, b.size)}[pick];
  for (int at = 0; at < 36; ++at) {
    const int64_t x = a.values[at];
    const int64_t y = b.values[at];
    const int64_t quotient = y == 0 ? 0 : x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
    sample.values.push_back(std::vector{x + y, x - y, x * y, quotient, std::min(x, y), std::max(x, y)}[pick]);
  }
  return sample;
}

TEST(Size, NormalFormsAndProofsAgreeWithArithmetic) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 1500; ++trial) {
    const Sample sample = randomSample(random, 4);
    const bool proved = provablyAtMost(0, sample.size);
    for (int at = 0; at < 36; ++at) {
      ASSERT_EQ(substitute(substitute(sample.size, "N", at / 6), "M", at % 6).asConstant(), sample.values[at])
          << sample.size.str();
      ASSERT_TRUE(!proved || sample.values[at] >= 0) << sample.size.str();
    }
  }
}

TEST(Size, RememberedProofsAreTheSame) {
  const auto proofs = [] {
    std::mt19937 random(2);
    std::vector<bool> proved(500);
    for (auto&& isProved : proved) isProved = provablyAtMost(0, randomSample(random, 4).size);
    return proved;
  };
  const std::vector<bool> plain = proofs();
  ProofMemory memory;
  EXPECT_EQ(proofs(), plain);
  EXPECT_EQ(proofs(), plain);
}

}  // namespace
}  // namespace kiln::ir
