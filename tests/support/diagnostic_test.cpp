#include "compiler/support/diagnostic.h"

#include <gtest/gtest.h>

namespace kiln {
namespace {

TEST(Diagnostic, PointsAtCharactersNotBytes) {
  const SourceFile file("m.kiln", "dim N\r\nσ = hiden\r\n");
  const Diagnostic error = Diagnostic(Span{&file, 12, 17}, "`{}` is unknown", "hiden").note({}, "try again");
  EXPECT_STREQ(error.what(),
               "m.kiln:2:5: error: `hiden` is unknown\n"
               "    2 | σ = hiden\n"
               "      |     ^~~~~\n"
               "note: try again");
}

TEST(Diagnostic, ShowsOnlyPartOfAVeryLongLine) {
  const SourceFile file("m.kiln", std::string(100'000, 'x'));
  EXPECT_LT(std::string(Diagnostic(Span{&file, 50'000, 100'000}, "too long").what()).size(), 600);
}

TEST(Diagnostic, PointsAtTheEndOfAFile) {
  const SourceFile file("m.kiln", "fn f() {\n");
  EXPECT_TRUE(std::string(Diagnostic(Span{&file, 9, 9}, "unclosed").what()).starts_with("m.kiln:2:1: error"));
}

}  // namespace
}  // namespace kiln
