// Which rows of a table are data, and which are titles, headers and units.

#include "tests/runtime/file_fixture.h"

namespace kiln::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using CsvLayout = FileFixture;

TEST_F(CsvLayout, LeadingMissingValuesAreKept) {
  for (const char* contents : {
           "a,b\n,\n,\n1,2\n",
           "a,b\nNA,\n,\n1,2\n",
           "a\tb\n\t\n\t\n1\t2\n",
           "Trial,\n,\na,b\n,\n,\n1,2\n",
           ",\n,\n1,2\n",
           ",a,b\n2031-05-01,,\n2031-05-02,,\n2031-05-03,1,2\n",
           "\"a\" \"b\"\n\"x\" NA NA\n\"y\" NA NA\n\"z\" 1 2\n",
       }) {
    EXPECT_EQ(read("x.csv", contents), "f32[3, 2] nan nan nan nan 1 2") << contents;
    if (contents[0] == ',' && contents[1] == '\n') continue;  // It has no names.
    EXPECT_EQ(read("x.csv:b", contents), "f32[3, 1] nan nan 2") << contents;
  }
  EXPECT_EQ(read("x.csv:mass", "name,sex,mass\nAl,m,\n#ff0000,m,\nCy,f,2\n"), "f32[3, 1] nan nan 2");
  EXPECT_EQ(read("x.csv", "a\n\"\"\n1\n\"\"\n"), "f32[3, 1] nan 1 nan");
  EXPECT_EQ(read("x.csv", "1\t2\n\t\n3\t4\n"), "f32[3, 2] 1 2 nan nan 3 4");
}

TEST_F(CsvLayout, MissingValuesMayOutlastTheSample) {
  std::string named = "day;mean\n";
  std::string indexed = ",mean\n";
  for (int day = 0; day < 500; ++day) {
    named += fmt::format("day {};\n", day);
    indexed += fmt::format("day {},\n", day);
  }
  for (const std::string& outcome :
       {read("x.csv:mean", named + "end;7\n"), read("x.csv", indexed + "end,7\n")})
    EXPECT_THAT(outcome, testing::AllOf(StartsWith("f32[501, 1] nan"), testing::EndsWith("nan 7")));
}

TEST_F(CsvLayout, ALeadingOddCellIsRefusedAsALaterOneIs) {
  for (const std::string cell :
       {"\"1,204.50\"", "−0.5", "$5", "€5", "12%", "<0.1", "<LOD", "(3)", "2.5kg", "1.2.3", "2031-05-01",
        "null", "None", "n.d.", "#DIV/0!", "#NAME?", "-", "?", "—"}) {
    for (const auto& [location, contents, line] :
         std::initializer_list<std::tuple<const char*, std::string, int>>{
             {"x.csv", cell + "\n1.5\n2\n", 1},
             {"x.csv", fmt::format("{0},{0}\n1.5,2\n3,4\n", cell), 1},
             {"x.csv", cell + ",2\n1.5,2\n3,4\n", 1},
             {"x.csv", "price\n" + cell + "\n1.5\n2\n", 2},
             {"x.csv", fmt::format("a,b\n{0},{0}\n1.5,2\n3,4\n", cell), 2},
             {"x.csv", "a,b\n" + cell + ",\n1.5,2\n3,4\n", 2},
             {"x.csv", ",a\nfirst," + cell + "\nsecond,2\n", 2},
             {"x.csv:b", "a,b\nfirst," + cell + "\nsecond,2\n", 2},
         }) {
      EXPECT_THAT(read(location, contents), StartsWith(fmt::format("x.csv:{}: `", line))) << contents;
    }
  }
}

TEST_F(CsvLayout, WordsInPlaceOfNumbersAreRefused) {
  EXPECT_THAT(read("x.csv", "price\nsold\n1\n2\n"), StartsWith("x.csv:2: `sold` in column 1"));
  EXPECT_THAT(read("x.csv", "price\r\r\nsold\r\r\n1\r\r\n"), StartsWith("x.csv:3: `sold` in column 1"));
  EXPECT_THAT(read("x.csv", "a,b\nsold,sold\n1,2\n"), StartsWith("x.csv:2: `sold` in column 1"));
  EXPECT_THAT(read("x.csv:b", "a,b\nhat,sold\ncap,2\n"), StartsWith("x.csv:2: `sold` in column 2"));
  EXPECT_THAT(read("x.csv", "a,b\nnull\n1,2\n"), StartsWith("x.csv:2: this row has 1 cells"));
  EXPECT_THAT(read("x.csv", "sold,2,3\n4,5,6\n"), HasSubstr("if the row is not data, start it with `# `"));
}

TEST_F(CsvLayout, TitlesCommentsAndOddNamesAreNotData) {
  for (const char* head :
       {"# sold,2\n", "#a,b\n", "#,b\n", "id,5%\n", "error,missing\n", "%,°C\n", "Results\n", "Results,\n,\n",
        "2031-05-01\na,b\n", "Rate,5\na,b\n", "a,b\n# checked\n", "Author,Al\nDate,2031-05-01\n\na,b\n",
        "a,b\n-----,-----\n", "質量,速度\n"}) {
    EXPECT_EQ(read("x.csv", std::string(head) + "1,5\n2,6\n"), "f32[2, 2] 1 5 2 6") << head;
    EXPECT_THAT(warnings_, IsEmpty()) << head;
  }
  EXPECT_EQ(read("x.csv", "Results\n\nmass\n1\n2\n"), "f32[2, 1] 1 2");
  EXPECT_EQ(read("x.csv", "Drop test\n0 1 2\n1 3 4\n"), "f32[2, 3] 0 1 2 1 3 4");
}

TEST_F(CsvLayout, MoreRowsOfHeaderGetAWarning) {
  for (const std::string row : {"m,m", "kg,-", "m/s^2,", "[counts],[counts]", "seconds,volts"}) {
    for (const char* location : {"x.csv", "x.csv:a,b"}) {
      EXPECT_EQ(read(location, "a,b\n" + row + "\n1,2\n"), "f32[1, 2] 1 2") << row;
      EXPECT_THAT(warnings_, ElementsAre(HasSubstr("x.csv:2: this row was skipped")));
    }
  }
  EXPECT_EQ(read("x.csv", "Drop test of 3 May\nmass\nkg\n1\n2\n"), "f32[2, 1] 1 2");
}

TEST_F(CsvLayout, TheRowNamesOfRAreDropped) {
  for (const char* contents : {
           "\"a\" \"b\"\n\"1\" 1.5 2\n\"2\" 2.5 4\n",
           "\"a\",\"b\"\n\"7\",1.5,2\n\"3\",2.5,4\n",
           "\"a\";\"b\"\n\"Mazda RX4\";1,5;2\n\"Fiat 128\";2,5;4\n",
           "a b\n1 1.5 2\n2 2.5 4\n",
           "a\tb\n7\t1.5\t2\n3\t2.5\t4\n",
           "2030\n\"a\" \"b\"\n\"1\" 1.5 2\n\"2\" 2.5 4\n",
           "# From R\na\tb\nBRCA1\t1.5\t2\nTP53\t2.5\t4\n",
       }) {
    EXPECT_EQ(read("x.csv", contents), "f32[2, 2] 1.5 2 2.5 4") << contents;
    EXPECT_THAT(warnings_, ElementsAre(HasSubstr("row index")));
    EXPECT_EQ(read("x.csv:b,a", contents), "f32[2, 2] 2 1.5 4 2.5") << contents;
  }
  EXPECT_EQ(read("x.csv", "\"x\"\n\"1\" 5\n\"2\" 6\n"), "f32[2, 1] 5 6");
  EXPECT_THAT(read("x.csv", "x\nAnn,5\nBob,6\n7\nCy,8\n"), StartsWith("x.csv:4: this row has 1 cells"));
  EXPECT_EQ(read("x.csv", "\"2030\" \"2031\"\n\"1\" 5 6\n"), "f32[1, 2] 5 6");
  EXPECT_EQ(read("x.csv", "\"Results\"\n\"1\",\"5\"\n\"2\",\"6\"\n"), "f32[2, 2] 1 5 2 6");
}

TEST_F(CsvLayout, AWrittenHeaderIsNeitherAFormulaNorData) {
  const double one = 1;
  const Tensor value = Tensor::view(&one, {1});
  for (const auto& [name, cell] : std::initializer_list<std::pair<std::string, std::string>>{
           {"y", "y"},
           {"a,b", "\"a,b\""},
           {"a\tb", "\"a\tb\""},
           {"say \"hi\"", "\"say \"\"hi\"\"\""},
           {"=A1", "'=A1"},
           {"+1", "'+1"},
           {"-x", "'-x"},
           {"@a,b", "\"'@a,b\""},
           {"191", "'191"},
           {"nan", "'nan"},
       }) {
    for (const char* file : {"y.csv", "y.tsv"}) {
      const std::string contents = write(file, {{name, value}});
      EXPECT_EQ(contents, cell + "\n1\n");
      EXPECT_EQ(read(file, contents), "f32[1, 1] 1") << name;
    }
  }
  EXPECT_EQ(read("y.csv:191", write("y.csv", {{"-x", value}, {"191", value}})), "f32[1, 1] 1");
}

}  // namespace
}  // namespace kiln::runtime
