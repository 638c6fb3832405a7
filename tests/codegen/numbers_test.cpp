#include "compiler/codegen/numbers.h"

#include <gmock/gmock.h>

#include "compiler/codegen/table_pool.h"

namespace kiln::codegen {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

constexpr int kFewestVariants = 4;
constexpr int kMostConstants = 6;

Number half(int times) { return Number::constant(ir::Literal::ofFloat(ir::DType::F32, 0.5 * times)); }

TEST(Families, OrdinalsThatChangeAlikeShareAParameter) {
  const auto ordinals = [](int timer, int buffer) {
    return Numbers{Number::ordinal(timer), Number::ordinal(7), Number::ordinal(buffer),
                   Number::ordinal(timer + 2)};
  };
  const std::vector<Family> families =
      familiesOf({ordinals(4, 10), ordinals(9, 32)}, kFewestVariants, kMostConstants);
  ASSERT_THAT(families, SizeIs(1));
  const Variation& variation = families[0].variation;
  EXPECT_THAT(variation.parameters, ElementsAre(0, 2));
  EXPECT_FALSE(variation.uses[1]);
  EXPECT_EQ(variation.uses[3].value().parameter, 0);
  EXPECT_EQ(variation.uses[3].value().difference, 2);
}

TEST(Families, ConstantsBecomeParametersOnlyToSaveSeveralFunctions) {
  std::vector<Numbers> kernels = {{half(1)}};
  for (int i = 1; i < kFewestVariants; ++i) kernels.push_back({half(i)});
  EXPECT_THAT(familiesOf(kernels, kFewestVariants, kMostConstants), SizeIs(kFewestVariants - 1));
  kernels.push_back({half(100)});
  EXPECT_THAT(familiesOf(kernels, kFewestVariants, kMostConstants), SizeIs(1));
}

TEST(Families, OnlyAFewConstantsBecomeParameters) {
  const auto familiesWith = [&](int64_t constants) {
    std::vector<Numbers> kernels(10);
    for (int kernel = 0; kernel < 10; ++kernel) {
      for (int i = 0; i < constants; ++i) kernels[kernel].push_back(half(100 * kernel + i));
    }
    return familiesOf(kernels, kFewestVariants, kMostConstants).size();
  };
  EXPECT_EQ(familiesWith(kMostConstants), 1);
  EXPECT_EQ(familiesWith(kMostConstants + 1), 10);
}

TEST(TablePool, AlignsTablesAndHoldsEqualOnesOnce) {
  const ir::Literal first(ir::DType::U8, {65});
  const ir::Literal equal(ir::DType::U8, {65});
  const ir::Literal other(ir::DType::F32, {3});
  TablePool pool;
  EXPECT_EQ(pool.offsetOf(first.bytes()), 0);
  EXPECT_EQ(pool.offsetOf(other.bytes()), 128);
  EXPECT_EQ(pool.offsetOf(equal.bytes()), 0);
  EXPECT_EQ(pool.bytes(), 192);
}

}  // namespace
}  // namespace kiln::codegen
