#include "tests/runtime/file_fixture.h"

namespace kiln::runtime {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using Csv = FileFixture;

TEST_F(Csv, EveryOrdinaryFormGivesTheSameTable) {
  for (const std::string_view contents : {
           "1.5,-2\n3,4\n"sv,
           "1.5,-2\r\n3,4"sv,
           "1.5,-2\r3,4\r"sv,
           "\xef\xbb\xbf+1.5E0, -2\n\"3\", 4\n"sv,
           "1.5\t-2\n3\t4\n"sv,
           "1,5\t-2\n3\t4\n"sv,
           "1,5;-2\n3;4\n"sv,
           "1.5;-2\n3;4\n"sv,
           "\"1,5\",-2\n3,4\n"sv,
           "# a b\n  1.5   -2\n  3.0    4\n"sv,
           "a,b,\n1.5,-2,\n3,4,\n"sv,
           "sep=;\na;b\n1,5;-2\n3;4\n"sv,
           "Trial 7 of 12\" pipes\n\na,b\n1.5,-2\n\n  \n3,4\n\n"sv,
           "Trial,\n,\na,b\n1.5,-2\n3,4\n,\n"sv,
           "\"mass,\nkg\",\"\"\"top\"\"; speed\"\n1.5,-2\n3,4\n"sv,
           "\xb0 C,\xb5m\n1.5,-2\n3,4\n"sv,
           "\xff\xfe"
           "1\0.\0"
           "5\0,\0-\0"
           "2\0\n\0"
           "3\0,\0"
           "4\0"sv,
       }) {
    EXPECT_EQ(read("x.csv", contents), "f32[2, 2] 1.5 -2 3 4") << contents;
    EXPECT_THAT(warnings_, IsEmpty()) << contents;
  }
}

TEST_F(Csv, MissingValuesAreNanAndEmptyCellsGetOneWarning) {
  EXPECT_EQ(read("x.csv", "#N/A,NA\nN/A,NaN\n-inf,Inf\n"), "f32[3, 2] nan nan nan nan -inf inf");
  EXPECT_THAT(warnings_, IsEmpty());
  EXPECT_EQ(read("x.csv", "a,b\n,1\n,\n2,\n"), "f32[3, 2] nan 1 nan nan 2 nan");
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("x.csv:2: empty cells were read as NaN (4 in all")));
}

TEST_F(Csv, IntegersAreExact) {
  EXPECT_EQ(read("x.csv", "9007199254740993\n9007199254740993.0\n3e2\nTRUE\n", DType::I64, 1),
            "i64[4] 9007199254740993 9007199254740993 300 1");
  EXPECT_EQ(read("x.csv", "1\n2.5\n", DType::I64),
            "x.csv:2: `2.5` in column 1 cannot be held exactly as i64");
  EXPECT_EQ(read("x.csv", "16777217\n", DType::F32, 0), "f32 16777216");
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("x.csv:1: integers were rounded to f32")));
}

TEST_F(Csv, ARowIndexIsDropped) {
  for (const char* contents :
       {",a,b\n0,5,6\n1,7,8\n", ",0,1\n0,5,6\n1,7,8\n", ",a,b\n2024-05-03,5,6\n2024-05-04,7,8\n"}) {
    EXPECT_EQ(read("x.csv", contents), "f32[2, 2] 5 6 7 8") << contents;
    EXPECT_THAT(warnings_, ElementsAre(HasSubstr("row index")));
  }
}

TEST_F(Csv, ColumnsAreChosenByName) {
  const std::string flowers = "Garden 2\nlength,kind,petal width\ncm,,mm\n5,wild rose,1\n6,tulip,2\n";
  EXPECT_EQ(read("x.csv:petal width,length", flowers), "f32[2, 2] 1 5 2 6");
  EXPECT_EQ(read("x.csv:length", flowers, DType::I32, 1), "i32[2] 5 6");
  EXPECT_EQ(read("x.csv:b", "# a b\n1 2\n3 4\n"), "f32[2, 1] 2 4");
  EXPECT_THAT(read("x.csv:width", flowers), HasSubstr("the columns are `length`, `kind`, `petal width`"));
  EXPECT_THAT(read("x.csv", flowers),
              StartsWith("x.csv:4: `wild rose` in column 2 is not a number; to read only"));
}

TEST_F(Csv, FaultsAreLocated) {
  for (const auto& [contents, message] : std::initializer_list<std::pair<std::string_view, const char*>>{
           {"", "x.csv: the file is empty"},
           {"a,b\n", "x.csv: there are no rows of numbers"},
           {"1,2\n\n3\n", "x.csv:3: this row has 1 cells, but those above it have 2"},
           {"1,2\n3,4kg\n", "x.csv:2: `4kg` in column 2 is not a number"},
           {"1,pending\n3,4\n", "x.csv:1: `pending` in column 2"},
           {"a,b\npending,2\n3,4\n", "x.csv:2: `pending` in column 1"},
           {"1,2\n3,\"4\n5,6\n", "x.csv:2: a quote is never closed"},
           {"1,5;2\n1.234;4\n",
            "x.csv:2: `1.234` in column 1 is not a number; a file must keep to one decimal mark"},
           {"1\t2\n1,234\t4\n", "x.csv:2: `1,234` in column 1 is not a number"},
           {"1,2\n\0"sv, "x.csv: this is not a text file"},
           {"<!DOCTYPE html>\n", "x.csv: this is a web page"},
       }) {
    EXPECT_THAT(read("x.csv", contents), StartsWith(message));
  }
}

}  // namespace
}  // namespace kiln::runtime
