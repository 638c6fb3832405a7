// What a test program cannot show: files, options, limits, and what the module records.
#include "compiler/frontend/frontend.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "compiler/driver/pipeline.h"
#include "compiler/frontend/evaluator/builtin.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/verifier.h"
#include "compiler/ir/walk.h"
#include "tests/support/file_contents.h"
#include "tests/support/scratch_folder.h"

namespace kiln::frontend {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

std::string entryWith(const std::string& body) { return "export fn f(x: f64) -> (y) {\n" + body + "\n}\n"; }

/// The pattern once for each number below `count`, which is its `{0}`; `{1}` is the next.
std::string repeated(const std::string& pattern, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, i + 1);
  return text;
}

double resultOf(ir::Module module, double x) {
  driver::runPipeline(module, {.optimize = false});
  return interpreter::run(module.functions.back(), {ir::Literal::ofFloat(ir::DType::F64, x)})
      .results.at(0)
      .floatAt(0);
}

double resultOf(const std::string& text, double x, const Options& options = {}) {
  return resultOf(loadText("m.kiln", text, options), x);
}

template <class Error = Diagnostic>
std::string errorOf(const std::string& text, const Options& options = {}) {
  try {
    loadText("m.kiln", text, options);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

int countOf(ir::Op op, const std::string& text) {
  int count = 0;
  forEachNode(*loadText("m.kiln", text).functions.back().body,
              [&](const ir::Node& node) { count += node.op == op; });
  return count;
}

TEST(Source, MayHaveAByteOrderMarkAndAnyLineEnds) {
  EXPECT_EQ(resultOf("\xEF\xBB\xBF" + entryWith("a = x # one\r\n\ta += 1\rreturn a") + "# no line end", 2),
            3);
}

TEST(Source, NamesAreTheSameHoweverTheyAreComposed) {
  EXPECT_EQ(resultOf(entryWith("h\u00f6he = x; return ho\u0308he"), 2), 2);
}

TEST(Source, OtherEncodingsAreRefusedByName) {
  EXPECT_THAT(errorOf("\n# caf\xE9\n"), ContainsRegex("^m.kiln:2:6: error: .*not UTF-8.*0xE9"));
  EXPECT_THAT(errorOf(std::string("\xFF\xFE#\0", 4)), ContainsRegex("m.kiln.*UTF-16"));
  EXPECT_THAT(errorOf(std::string(9, '\0')), ContainsRegex("m.kiln.*0x00"));
}

TEST(Source, EveryTruncationIsAcceptedOrLocated) {
  const std::string text =
      "layer L(n) {\n param w: f32[n] = 1\n fn forward(σ) { for t in σ[::2] { assert t > .5, \"\\x41\" } "
      "}\n}";
  for (size_t length = 0; length < text.size(); ++length)
    EXPECT_THAT(errorOf(text.substr(0, length)), ContainsRegex("m.kiln:[0-9]|^accepted"));
}

TEST(Source, AFloatOutOfRangeIsZeroOrInfiniteHoweverItIsWritten) {
  const std::string zeros(400, '0');
  EXPECT_EQ(resultOf(entryWith("return 0." + zeros + "1"), 0), 0);
  EXPECT_EQ(resultOf(entryWith("return 1" + zeros + "e-1 == inf"), 0), 1);
}

TEST(Source, AFileThatCannotBeReadIsNamed) {
  const ScratchFolder folder;
  for (const std::string& path : {folder / "missing.kiln", folder / "."})
    EXPECT_THAT([&] { loadFile(path); },
                testing::ThrowsMessage<Diagnostic>(HasSubstr("cannot read " + path)));
}

TEST(Imports, AreFoundBesideTheFileBeforeTheIncludeFolders) {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder / "include");
  writeContents(folder / "m.kiln",
                "import \"near.kiln\"; import \"far.kiln\"\n" + entryWith("return near * x + far"));
  writeContents(folder / "near.kiln", "import \"./m.kiln\"; const near = 10");
  writeContents(folder / "include/near.kiln", "const near = 0");
  writeContents(folder / "include/far.kiln", "import \"../near.kiln\"; const far = 3");
  EXPECT_EQ(resultOf(loadFile(folder / "m.kiln", {.includeFolders = {folder / "include"}}), 2), 23);
}

TEST(Options, DefinesReplaceConsts) {
  const std::string text =
      "const n = 1; const twice = 2 * n; const rate = 0.5; const real = f64; const on = false\n" +
      entryWith("assert real == f32 and on and (rate * 1).dtype == f64; return x * twice + rate");
  EXPECT_EQ(resultOf(text, 2, {.defines = {{"n", "-3"}, {"rate", "1"}, {"real", "f32"}, {"on", "true"}}}),
            -11);
  EXPECT_THAT(errorOf<OptionError>(text, {.defines = {{"rat", "1"}}}), HasSubstr("did you mean `rate`"));
  EXPECT_THAT(errorOf<OptionError>(text, {.defines = {{"n", "1x"}}}), HasSubstr("-D n=1x"));
}

TEST(Options, AFixedDimStaysInTheSignature) {
  const std::string text =
      "dim B, N\nexport fn f(a: f32[2 * N], dim T, b: f32[B, N]) -> (y) { return b * ones([B, 1, 1]) }";
  const ir::Module module = loadText("m.kiln", text, {.fixedDims = {{"B", 4}}});
  const ir::Function& function = module.functions.front();
  EXPECT_THAT(function.dims,
              ElementsAre(testing::FieldsAre("N", std::nullopt, -1), testing::FieldsAre("T", std::nullopt, 1),
                          testing::FieldsAre("B", 4, -1)));
  EXPECT_EQ(function.results[0].type.str(), "f32[B, B, N]");
  EXPECT_EQ(function.body->results[0]->type.str(), "f32[4, 4, N]");
  EXPECT_THAT(errorOf<OptionError>(text, {.fixedDims = {{"b", 4}}}), HasSubstr("did you mean `B`"));
  EXPECT_THAT(errorOf<OptionError>(text, {.fixedDims = {{"B", -1}}}), HasSubstr("negative"));
  EXPECT_THAT(errorOf(text, {.fixedDims = {{"B", int64_t{1} << 40}}}), ContainsRegex("m.kiln:2:.*too large"));
}

TEST(Module, TakesNoDimFromAHelperThatADeclarationCalls) {
  const ir::Module module = loadText("m.kiln", R"(
    dim N, M
    fn total(x: f64[N]) { return sum(x) }
    const three = total(ones([3]))
    export fn plain(x: f64) { }
    export fn ordered(a: f32[M], b: f32[N]) { })");
  EXPECT_THAT(module.functions[0].dims, testing::IsEmpty());
  EXPECT_THAT(module.functions[1].dims,
              ElementsAre(testing::Field(&ir::Dim::name, "M"), testing::Field(&ir::Dim::name, "N")));
}

TEST(Module, RecordsLayersTensorsAndDevices) {
  const ir::Module module = loadText("m.kiln", R"(
    device left, right
    layer Net() { blocks = [Dense(2, 3)]; fn forward(x) { return blocks[0](x) } }
    net = Net() on right
    export fn f(x: f32[2]) { minimize sum(tanh(net(sin(x)))) over net.blocks[0].b with momentum() })");
  EXPECT_THAT(module.layers, ElementsAre(testing::FieldsAre("net", "Net", -1, 1),
                                         testing::FieldsAre("net.blocks.0", "Dense", 0, 1)));
  std::vector<std::string> stored;
  stored.reserve(module.stored.size());
  for (const ir::StoredTensor& tensor : module.stored)
    stored.push_back(
        fmt::format("{} {} {} {}", tensor.name, tensor.trainable, tensor.origin.layer, tensor.origin.device));
  EXPECT_THAT(stored, ElementsAre("net.blocks.0.W true 1 1", "net.blocks.0.b true 1 1",
                                  "net.blocks.0.b.momentum.v false 1 1"));

  const ir::Function& function = module.functions.front();
  const ir::Type output{ir::DType::F32, {3}};
  EXPECT_THAT(function.layerOutputs, ElementsAre(std::pair(1, output), std::pair(0, output)));
  std::map<ir::Op, ir::Origin> origins;
  forEachNode(*function.body, [&](const ir::Node& node) { origins[node.op] = node.origin; });
  EXPECT_EQ(origins[ir::Op::Sin].device, 1);
  EXPECT_EQ(origins[ir::Op::Tanh].device, 1);
  EXPECT_EQ(origins[ir::Op::Matmul].layer, 1);
  EXPECT_EQ(origins[ir::Op::Matmul].span.place(), "m.kiln:3");
}

TEST(Module, HasNoCheckOfAnIndexThatIsKnownToFit) {
  const auto checksIn = [](const std::string& body) {
    return countOf(ir::Op::Check, "dim N\nexport fn f(x: f32[N], table: f32[256], u: u8) {" + body + "}");
  };
  EXPECT_EQ(checksIn("for t in range(1, N) { y = x[t] - x[t - 1] + x[N - 1 - t] }"), 0);
  EXPECT_EQ(checksIn("y = x[arange(N)] + x[argmax(x)] + x[argsort(x)] + table[u] + table[N % 256]"), 0);
  EXPECT_EQ(checksIn("for t in range(N) { y = x[t + 1] }"), 1);
}

TEST(Scale, LongProgramsNeedNoDeepRecursion) {
  EXPECT_EQ(countOf(ir::Op::Add, entryWith("return x" + repeated(" + x", 100'000))), 100'000);
  EXPECT_EQ(
      resultOf("const c0 = 0\n" + repeated("const c{1} = c{0} + 1\n", 3000) + entryWith("return x + c3000"),
               1),
      3001);
  EXPECT_EQ(resultOf(entryWith("a = 0.5\n" + repeated("a += 1\n", 5000) + "if a > 0 { y = x }; return y"), 1),
            1);
  EXPECT_EQ(resultOf("const k = 2999\n" +
                         entryWith(repeated("if k == {0} {{ y = {0} }} else ", 3000) + "{}; return y"),
                     0),
            2999);
}

TEST(Scale, AChainOfStatementsIsDifferentiated) {
  const std::string chain = "h = x\n" + repeated("h = h + h * h / 4096\n", 2000);
  EXPECT_NEAR(resultOf(entryWith(chain + "return h"), 1), 1.9535744251961059, 1e-12);
  EXPECT_NEAR(resultOf(entryWith(chain + "return grad(h, x)"), 1), 3.8155652840487176, 1e-12);
}

TEST(Scale, WeakStartsInNestedLoopsDoNotDoubleTheWork) {
  const std::string loops =
      repeated("s{0} = 0; for i in range(1) {{\n", 40) + "s39 += x" + repeated("}}\n", 40);
  EXPECT_EQ(countOf(ir::Op::Loop, entryWith(loops + "return x")), 40);
}

TEST(Scale, SizeFormulasStopGrowing) {
  const std::string text =
      "export fn f(dim N, dim M) -> (y) { n = N\n" + repeated("n = n * n // 3 + n * M\n", 100) + "return n }";
  EXPECT_GT(countOf(ir::Op::FloorDiv, text), 90);
}

TEST(Limits, NestingIsRefusedWithItsPlace) {
  for (const char* level : {"(", "[", "-", "not ", "x ** ", "exp("}) {
    const std::string closer = std::string(level).ends_with('(') ? ")" : std::string(level) == "[" ? "]" : "";
    EXPECT_THAT(errorOf(entryWith("return " + repeated(level, 5000) + "x" + repeated(closer, 5000))),
                ContainsRegex("m.kiln:2:.*nested too deeply"));
  }
  EXPECT_THAT(errorOf(entryWith("return x" + repeated(".T", 5000))), HasSubstr("nested too deeply"));
  EXPECT_THAT(errorOf(entryWith(repeated("if true {{", 5000) + repeated("}}", 5000))),
              HasSubstr("nested too deeply"));
  EXPECT_THAT(errorOf(entryWith(repeated("if x == {0} {{ }} else ", 200) + "{}")), HasSubstr("limit is 128"));
  EXPECT_THAT(errorOf(entryWith("a = x\n" + repeated("a = [a]\n", 300))),
              HasSubstr("lists are nested too deeply"));
  EXPECT_EQ(resultOf(entryWith("return " + repeated("(", 250) + "x" + repeated(")", 250)), 2), 2);
}

TEST(Limits, DeepExpansionIsRefusedWithItsPlace) {
  const auto chain = [](int depth) {
    return "fn g0(x) { return x }\n" + repeated("fn g{1}(x) {{ return g{0}(x) }}\n", depth) +
           entryWith(fmt::format("return g{}(x)", depth));
  };
  EXPECT_EQ(resultOf(chain(400), 2), 2);
  EXPECT_THAT(errorOf(chain(5000)), ContainsRegex("m.kiln:[0-9]+:.*limit is 1024"));
  EXPECT_THAT(errorOf(repeated("const c{0} = c{1}\n", 5000)), HasSubstr("limit is 1024"));
  EXPECT_THAT(errorOf(repeated("layer L{0}() {{ inner = L{1}() }}\n", 5000) + "net = L0()"),
              HasSubstr("limit is 1024"));
}

TEST(Limits, WideExpansionIsRefusedWithItsPlace) {
  const std::string doubling =
      "fn g0(x) { return x }\n" + repeated("fn g{1}(x) {{ return g{0}(g{0}(x)) }}\n", 40);
  EXPECT_THAT(errorOf(doubling + entryWith("return g40(1)")), ContainsRegex("m.kiln:[0-9]+:.*too large"));
  EXPECT_THAT(errorOf(entryWith("a = [i for i in range(10 ** 9)]")), ContainsRegex("m.kiln:2:.*too long"));
  EXPECT_THAT(errorOf(entryWith("a = [x]\n" + repeated("a = [a, a]\n", 40))), HasSubstr("too long"));
}

TEST(Reference, ExamplesCompile) {
  const std::string page = readContents("docs/language.md"), fence = "```kiln\n";
  int examples = 0;
  for (size_t at = page.find(fence); at != std::string::npos; at = page.find(fence, at), ++examples) {
    at += fence.size();
    ir::Module module = loadText("docs/language.md", page.substr(at, page.find("```", at) - at));
    EXPECT_FALSE(module.functions.empty());
    driver::runPipeline(module, {.optimize = false});
  }
  EXPECT_GT(examples, 5);
}

TEST(Reference, NamesEveryBuiltIn) {
  const std::string page = readContents("docs/language.md");
  for (const Builtin& builtin : builtins()) {
    if (builtin.name.starts_with('_')) continue;  // It is for the library alone.
    EXPECT_THAT(page, ContainsRegex(fmt::format("[` ]{}[`( ]", builtin.name))) << builtin.name;
  }
}

}  // namespace
}  // namespace kiln::frontend
