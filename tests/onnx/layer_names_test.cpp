// The layers that reports find in the names that exporters leave.

#include <fmt/core.h>
#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <sstream>

#include "tests/onnx/serialized.h"
#include "tests/tools/command_fixture.h"

namespace kiln::onnx {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;

class LayerNames : public CommandFixture {
 protected:
  /// Writes four nodes: a product with `w`, a sum with `b`, a Relu, and a product with `v`.
  void writeModel(const std::vector<std::string>& names, const std::map<std::string, std::string>& params,
                  const std::vector<std::string>& namespaces = {}) {
    ::onnx::ModelProto model;
    model.ParseFromString(serialize(17, R"(g (float[N,2] x) => (float y)
      <float[2,3] w = {1, 2, 3, 4, 5, 6}, float[3] b = {1, 2, 3}, float[3,1] v = {1, 2, 3}> {
        product = MatMul(x, w)
        sum = Add(product, b)
        positive = Relu(sum)
        y = MatMul(positive, v) })",
                                    {.renamed = {params.begin(), params.end()}}));
    for (int i = 0; i < std::ssize(names); ++i) {
      ::onnx::NodeProto& node = *model.mutable_graph()->mutable_node(i);
      node.set_name(names[i]);
      if (i >= std::ssize(namespaces) || namespaces[i].empty()) continue;
      ::onnx::StringStringEntryProto entry;
      entry.set_key("namespace");
      entry.set_value(namespaces[i]);
      constexpr int kMetadataField = 9;
      node.GetReflection()->MutableUnknownFields(&node)->AddLengthDelimited(kMetadataField,
                                                                            entry.SerializeAsString());
    }
    write("m.onnx", model.SerializeAsString());
  }

  /// The table's rows, without their padding and the columns after the parameters.
  std::vector<std::string> summary(const std::string& model = "m.onnx") {
    std::istringstream lines(
        succeed(fmt::format(
                    R"(kiln summary {} | sed -E '1,2d; /^$/,$d; s/( +[0-9]+ B)* +cpu$//; s/([^ ]) +/\1 /g')",
                    model))
            .out);
    std::vector<std::string> rows;
    for (std::string line; std::getline(lines, line);) rows.push_back(line);
    return rows;
  }
};

TEST_F(LayerNames, ComeFromTheNamesOfNodes) {
  writeModel({"/body/fc.0/MatMul", "added_by_a_tool", "/body/Relu", "/MatMul"}, {});
  EXPECT_THAT(summary(), ElementsAre("/body [N, 3] (9)", "  /body/fc.0 [N, 3] (9)",
                                     "    /body/fc.0/MatMul (MatMul) [N, 3] 6",
                                     "    added_by_a_tool (Add) [N, 3] 3", "/MatMul (MatMul) [N, 1] 3"));
  EXPECT_THAT(succeed("kiln bench m.onnx x=[[1,2]] -O0 --profile --seconds 0").out,
              ContainsRegex("/body/fc.0 +m.onnx:1"));
}

TEST_F(LayerNames, ComeFromPyTorchsMetadata) {
  const std::string body = ": my.Net/body: torch.nn.Sequential/";
  // The first node has absorbed a normalisation, and the second has no metadata.
  writeModel({"n1", "n2", "n3", "n4"}, {{"w", "body.fc.weight"}, {"v", "head.weight"}},
             {body + "body.bn: torch.nn.BatchNorm1d/bn_1: aten.batch_norm", "",
              body + "body.act: torch.nn.ReLU/relu: aten.relu",
              ": my.Net/head: torch.nn.Linear/linear: aten.linear"});
  EXPECT_THAT(summary(),
              ElementsAre("body (Sequential) [N, 3] (9)", "  body.fc (MatMul) [N, 3] (9)",
                          "    n1 (MatMul) [N, 3] 6", "    n2 (Add) [N, 3] 3", "  body.act (ReLU) [N, 3] 0",
                          "head (Linear) [N, 1] (3)", "  n4 (MatMul) [N, 1] 3"));
}

TEST_F(LayerNames, ComeFromTheNamesOfParams) {
  writeModel({"MatMul_0", "Add_1", "Relu_2", "head"},
             {{"w", "onnx::MatMul_7"}, {"b", "fc.bias"}, {"v", "head.weight.1"}});
  EXPECT_THAT(summary(), ElementsAre("fc [N, 3] (9)", "  MatMul_0 (MatMul) [N, 3] 6",
                                     "  Add_1 (Add) [N, 3] 3", "head (MatMul) [N, 1] 3"));
}

TEST_F(LayerNames, LieInsideAnInstanceOnceHoweverOftenItIsCalled) {
  writeModel({"/fc/MatMul", "/fc/Add", "/Relu", "last"}, {});
  write("tune.kiln", R"(import "m.onnx" as Net
    net = Net()
    export fn predict(x: f32[5, 2]) -> (y) { return net(x) + net(-x) }
    export fn train(x: f32[5, 2]) -> (loss) {
      loss = sum(net(x))
      minimize loss over net with momentum()
      return loss
    })");
  EXPECT_THAT(
      summary("tune.kiln"),
      ElementsAre("net (Net) [5, 1] (12)", "  net/fc [5, 3] (9)", "    net/fc/MatMul (MatMul) [5, 3] 6",
                  "    net/fc/Add (Add) [5, 3] 3", "  net.last (MatMul) [5, 1] 3"));
  EXPECT_EQ(succeed("kiln summary tune.kiln --json").number("/state_bytes"), 4 * 12);
}

}  // namespace
}  // namespace kiln::onnx
