#include "tests/onnx/serialized.h"
#include "tests/tools/command_fixture.h"

namespace kiln::onnx {
namespace {

using testing::HasSubstr;

class OnnxCommand : public CommandFixture {
 protected:
  OnnxCommand() {
    write("m.onnx", serialize(17, R"(g (float[N,2] x, float b, float c) => (float y) <float[2] w = {2, 3}> {
      scaled = Mul(x, w)
      y = Sum(scaled, b, c) })",
                              {.renamed = {{"x", "input.1"},
                                           {"b", "dense/b:0"},
                                           {"c", "*/\n=\xFF"},
                                           {"w", "fc \"w\""},
                                           {"y", "onnx::Add_7"}}}));
  }
};

TEST_F(OnnxCommand, NamesStayUsable) {
  EXPECT_THAT(succeed("kiln run m.onnx 'input.1=[[1, 1]]' dense/b:0=10 _/___=100").out,
              testing::AllOf(HasSubstr("onnx::Add_7"), HasSubstr("113")));
}

TEST_F(OnnxCommand, TheHeaderIsValidC) {
  succeed("kiln build m.onnx");
  write("main.c", R"(#include "m.h"
    int main(void) {
      m_model *model;
      float x[] = {1, 1}, y[2];
      int failed = m_kiln_open(0, &model) != KILN_OK || m_forward(model, 1, x, 10, 100, y) != KILN_OK;
      m_kiln_close(model);
      return failed || y[1] != 113;
    })");
  succeed(KILN_C_COMPILER " -std=c99 -Wall -Werror main.c ./libm.so -o main && LD_LIBRARY_PATH=. ./main");
}

TEST_F(OnnxCommand, ReportsSeeItsParamsAndDims) {
  const Outcome summary = succeed("kiln summary m.onnx --json");
  EXPECT_EQ(summary.number("/parameters"), 2);
  EXPECT_THAT(summary.json("/layers/0/kind"), HasSubstr("Mul"));
  EXPECT_EQ(succeed("kiln memory m.onnx --dim N=1000 --json").number("/output_bytes"), 8000);
}

TEST_F(OnnxCommand, AReportMayNeedADimFixed) {
  write("m.onnx", serialize(18, R"(g (float[N] x) => (float y) {
    items = SplitToSequence(x)
    y = ConcatFromSequence<axis = 0>(items) })"));
  expectFailure("kiln memory m.onnx", 1, "`--dim NAME=N` fixes a dim");
  EXPECT_EQ(succeed("kiln memory m.onnx --dim N=10 --json").number("/output_bytes"), 10 * 4);
}

TEST_F(OnnxCommand, ADamagedFileIsTheModelsFault) {
  write("cut.onnx", read("m.onnx").substr(0, 40));
  expectFailure("kiln build cut.onnx", 1, "cut.onnx is not an ONNX model");
  expectFailure("kiln check absent.onnx", 1, "cannot read absent.onnx");
}

}  // namespace
}  // namespace kiln::onnx
