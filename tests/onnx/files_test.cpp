#include <filesystem>

#include "tests/onnx/runner.h"
#include "tests/onnx/serialized.h"
#include "tests/support/file_contents.h"
#include "tests/support/scratch_folder.h"

namespace kiln::onnx {
namespace {

using testing::HasSubstr;

class OnnxFile : public testing::Test {
 protected:
  OnnxFile() {
    std::filesystem::create_directory(folder_ / "model");
    const float elements[] = {9, 2, 3};
    for (const char* name : {"model/w.bin", "outside.bin"})
      writeContents(folder_ / name, {reinterpret_cast<const char*>(elements), sizeof elements});
  }

  /// A model that adds its initializer `w`, of which these are the other fields.
  ModelSource withInitializer(const std::string& fields) {
    writeContents(folder_ / "model/m.onnx",
                  serialize(17, "g (float[N] x) => (float y) { y = Add(x, w) }",
                            {.merged = "graph { initializer { name: 'w' data_type: 1 " + fields + "}}"}));
    return {folder_ / "model/m.onnx"};
  }

  ModelSource withExternal(const std::string& location, const std::string& offset = "4",
                           const std::string& size = "2") {
    return withInitializer(
        fmt::format("dims: {} data_location: EXTERNAL external_data {{ key: 'location' value: '{}' }} "
                    "external_data {{ key: 'offset' value: '{}' }}",
                    size, location, offset));
  }

  ScratchFolder folder_;
};

TEST_F(OnnxFile, ExternalDataIsReadAndIsADependency) {
  const ModelSource model = withExternal("w.bin");
  EXPECT_TRUE(areClose(runCompiled(model, {}, {floats({2}, {10})}), {floats({2}, {12, 13})}));
  EXPECT_THAT(check(model).files, testing::ElementsAre(model.path, folder_ / "model/w.bin"));
}

TEST_F(OnnxFile, ExternalDataCannotLeaveTheFolder) {
  std::filesystem::create_symlink(folder_ / "outside.bin", folder_ / "model/link.bin");
  for (const std::string& location :
       std::vector<std::string>{"../outside.bin", "a/../../outside.bin", "link.bin", folder_ / "outside.bin"})
    EXPECT_THAT(refusalOf(withExternal(location)), HasSubstr("is outside the model's folder")) << location;
}

TEST_F(OnnxFile, ADownloadCacheMayLinkBothFiles) {
  std::filesystem::create_directory(folder_ / "snapshot");
  std::filesystem::create_symlink(withExternal("w.bin").path, folder_ / "snapshot/m.onnx");
  std::filesystem::create_symlink(folder_ / "model/w.bin", folder_ / "snapshot/w.bin");
  EXPECT_EQ(refusalOf({folder_ / "snapshot/m.onnx"}), "");
}

TEST_F(OnnxFile, ClaimedSizesAreChecked) {
  EXPECT_THAT(refusalOf(withExternal("missing.bin")), HasSubstr("\"missing.bin\", which cannot be read"));
  EXPECT_THAT(refusalOf(withExternal(".")), HasSubstr("is not a regular file"));
  EXPECT_THAT(refusalOf(withExternal("w.bin", "8")), HasSubstr("claims 8 bytes from offset 8"));
  EXPECT_THAT(refusalOf(withExternal("w.bin", "-1")), HasSubstr("has the offset \"-1\""));
  EXPECT_THAT(refusalOf(withExternal("w.bin", "0", "1000000000000")), HasSubstr("which has 12"));
  EXPECT_THAT(refusalOf(withInitializer("dims: 1000000000000 raw_data: 'abcd'")), HasSubstr("but holds 4"));
  EXPECT_THAT(refusalOf(withInitializer("dims: 1000000000000 float_data: 1")), HasSubstr("but holds 4"));
  EXPECT_THAT(refusalOf(withInitializer("dims: [4294967296, 4294967296]")), HasSubstr("impossible shape"));
  EXPECT_THAT(refusalOf(withInitializer("dims: -1")), HasSubstr("impossible shape"));
}

TEST(OnnxDamage, NodesThatAreOutOfOrderAreSorted) {
  expectResults(modelOf(17, R"(g (float[2] x) => (float y) <bool c = {1}> {
    y = If(c) <then_branch = t () => (float p) { p = Add(b, x) }, else_branch = e () => (float q) { q = Neg(x) }>
    b = Mul(a, a)
    a = Neg(x) })"),
                {floats({2}, {2, 3})}, {floats({2}, {6, 12})});
}

TEST(OnnxDamage, CyclesAreRefused) {
  EXPECT_THAT(refusalOf({"m.onnx", serialize(17, "g (float x) => (float b) { a = Add(x, b) b = Neg(a) }")}),
              HasSubstr("form a cycle"));
  EXPECT_THAT(refusalOf({"m.onnx", serialize(17, R"(g (float x) => (float y) { y = local.F(x) }
      <domain: "local", opset_import: ["": 17, "local": 1]> F(a) => (c) { b = local.F(a) c = local.F(b) })")}),
              HasSubstr("nested too deeply"));
}

TEST(OnnxDamage, NoChangedByteOrCutCrashes) {
  const std::string whole =
      serialize(17, R"(g (float[N,1,4] x) => (float y) <float[2,1,2] w = {1, 2, 3, 4}, int64[2] s = {0, -1}> {
    c = Conv<strides = [2], pads = [1, 0]>(x, w) p = MaxPool<kernel_shape = [2]>(c) r = Reshape(p, s) y = Softmax<axis = 1>(r) })");
  ASSERT_EQ(refusalOf({"m.onnx", whole}), "");
  for (size_t at = 0; at < whole.size(); ++at) {
    EXPECT_NO_THROW(refusalOf({"m.onnx", whole.substr(0, at)})) << at;
    for (const int bits : {0x01, 0x02, 0x40, 0xFF}) {
      std::string changed = whole;
      changed[at] = static_cast<char>(changed[at] ^ bits);
      EXPECT_NO_THROW(refusalOf({"m.onnx", changed})) << at;
    }
  }
  EXPECT_THAT(refusalOf({"m.onnx", "plain text"}), HasSubstr("m.onnx is not an ONNX model"));
}

TEST(OnnxWeights, OnlyWeightsAreParams) {
  const CompiledModel model(
      {"m.onnx",
       serialize(
           10,
           R"(g (float[N,2] x) => (float y) <float[2] w = {1, 2}, float half = {0.5}, float[2] scales = {1, 2}> {
    a = Mul(x, w) b = Mul(a, half) y = Resize(b, scales) })")});
  ASSERT_EQ(model.descriptor().state_count, 1);
  EXPECT_STREQ(model.descriptor().states[0].name, "w");
  EXPECT_EQ(model.descriptor().layers[0].parameters, 2);
}

ModelSource modelWithLargeTable() {
  std::string elements = "123456";
  for (int i = 1; i < 2000; ++i) elements += ", " + std::to_string(i);
  return {"m.onnx", serialize(17, "g (int64[2] i) => (int64 y) <int64[2000] table = {" + elements +
                                      "}> { y = Gather(table, i) }")};
}

TEST(OnnxWeights, ALargeConstantHasANameThatSavedFilesCanRelyOn) {
  EXPECT_THAT(inspect(modelWithLargeTable(), {}, {Form::Ir}),
              testing::HasSubstr("constant.c7d4d29e8ce905e7"));
}

TEST(OnnxWeights, ALargeConstantIsNeverPrinted) {
  const ModelSource model = modelWithLargeTable();
  EXPECT_EQ(inspect(model, {}, {Form::Cpp}).find("123456"), std::string::npos);
  EXPECT_TRUE(areClose(runCompiled(model, {}, {integers({2}, {0, -1})}), {integers({2}, {123456, 1999})}));
}

}  // namespace
}  // namespace kiln::onnx
