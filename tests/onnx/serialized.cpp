#include "tests/onnx/serialized.h"

#include <google/protobuf/text_format.h>
#include <onnx/defs/parser.h>

#include "compiler/onnx/tensor_reader.h"
#include "tests/support/file_contents.h"

namespace kiln::onnx {

std::string serialize(int opset, const std::string& graph, const Edits& edits) {
  const std::string text = fmt::format(
      R"(<ir_version: 10, opset_import: ["": {}, "ai.onnx.ml": 3, "com.microsoft": 1, "local": 1]> {})",
      opset, graph);
  ::onnx::ModelProto model;
  if (const auto status = ::onnx::OnnxParser::Parse(model, text.c_str()); !status.IsOK())
    throw std::invalid_argument(status.ErrorMessage());
  if (!google::protobuf::TextFormat::MergeFromString(edits.merged, &model))
    throw std::invalid_argument(edits.merged);

  const auto rename = [&](std::string& name) {
    if (edits.renamed.contains(name)) name = edits.renamed.at(name);
  };
  ::onnx::GraphProto& main = *model.mutable_graph();
  for (auto* ports : {main.mutable_input(), main.mutable_output()})
    for (auto& port : *ports) rename(*port.mutable_name());
  for (auto& initializer : *main.mutable_initializer()) rename(*initializer.mutable_name());
  for (auto& node : *main.mutable_node())
    for (auto* names : {node.mutable_input(), node.mutable_output()})
      for (std::string& name : *names) rename(name);
  return model.SerializeAsString();
}

Constant readTensorFile(const std::string& path) {
  ::onnx::TensorProto tensor;
  if (!tensor.ParseFromString(readContents(path))) throw std::invalid_argument(path + " is no tensor");
  // ONNX 1.12 saved bfloat16 as uint16, which Kiln has not otherwise.
  if (tensor.data_type() == ::onnx::TensorProto::UINT16) tensor.set_data_type(::onnx::TensorProto::BFLOAT16);
  return TensorReader(path).take(tensor);
}

}  // namespace kiln::onnx
