#include "compiler/onnx/reader.h"

#include <fmt/format.h>
#include <strings.h>

#include <fstream>
#include <set>

#include "compiler/onnx/fields.h"
#include "compiler/onnx/module_paths.h"
#include "compiler/onnx/names.h"
#include "compiler/onnx/node_order.h"
#include "compiler/onnx/raw_data.h"
#include "compiler/onnx/tensor_reader.h"

namespace kiln::onnx {
namespace {

namespace proto = ::onnx;

// Fields that came with ONNX 1.14 and 1.16, so the library that Kiln is built with may not know them.
constexpr int kNodeOverloadField = 8;
constexpr int kNodeMetadataField = 9;
constexpr int kFunctionDefaultField = 11;
constexpr int kFunctionOverloadField = 13;

constexpr size_t kMaxListedBytes = 400;

std::string domainNamed(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

std::string qualified(const std::string& domain, const std::string& op,
                      const std::vector<std::string>& overload) {
  const std::string name = domainNamed(domain).empty() ? op : domain + "." + op;
  return printable(overload.empty() || overload.back().empty() ? name : name + ":" + overload.back());
}

template <class Message>
Opsets opsetsOf(const Message& message) {
  Opsets opsets;
  for (const auto& opset : message.opset_import()) opsets[domainNamed(opset.domain())] = opset.version();
  return opsets;
}

Input inputOf(const proto::ValueInfoProto& info) {
  Input input{info.name()};
  const proto::TypeProto::Tensor& tensor = info.type().tensor_type();
  if (const std::optional<ir::DType> dtype = dtypeOf(tensor.elem_type())) {
    input.dtype = *dtype;
  } else {
    input.unsupported =
        info.type().has_tensor_type() ? nameOfElementType(tensor.elem_type()) : "not a dense tensor";
  }
  if (!tensor.has_shape()) return input;
  input.shape.emplace();
  for (const auto& axis : tensor.shape().dim()) {
    const bool isNumber = axis.has_dim_value() && axis.dim_value() >= 0;
    input.shape->push_back({isNumber ? std::optional(axis.dim_value()) : std::nullopt, axis.dim_param()});
  }
  return input;
}

std::optional<ModulePath> modulesOf(const proto::NodeProto& node) {
  for (const std::string& bytes : bytesOfField(node, kNodeMetadataField))
    if (proto::StringStringEntryProto entry; entry.ParseFromString(bytes) && entry.key() == "namespace")
      return parseNamespace(entry.value());
  return std::nullopt;
}

class Reader {
 public:
  Reader(std::string path, TensorReader& tensors) : path_(std::move(path)), tensors_(tensors) {}

  Model read(proto::ModelProto& message) {
    Model model{readGraph(*message.mutable_graph()), opsetsOf(message)};
    for (proto::FunctionProto& function : *message.mutable_functions()) {
      const std::string op =
          qualified(function.domain(), function.name(), bytesOfField(function, kFunctionOverloadField));
      model.functions[op] = readFunction(function);
    }
    model.listing = std::make_shared<const SourceFile>(path_, std::move(listing_));
    model.dataFiles = tensors_.dataFiles();
    return model;
  }

 private:
  Graph readGraph(proto::GraphProto& message) {
    if (message.sparse_initializer_size() > 0)
      throw Diagnostic({}, "{}: the initializer `{}` is sparse, and Kiln reads only dense tensors", path_,
                       printable(message.sparse_initializer(0).values().name()));
    Graph graph{.nodes = readNodes(*message.mutable_node())};
    std::set<std::string> initialized;
    for (proto::TensorProto& tensor : *message.mutable_initializer()) {
      const std::string name = tensor.name();
      if (!initialized.insert(name).second)
        throw Diagnostic({}, "{}: there are two initializers called `{}`", path_, printable(name));
      graph.initializers.push_back({name, tensors_.take(tensor)});
    }
    for (const proto::ValueInfoProto& input : message.input())
      if (!initialized.contains(input.name())) graph.inputs.push_back(inputOf(input));
    for (const proto::ValueInfoProto& output : message.output()) graph.outputs.push_back(output.name());
    return graph;
  }

  Function readFunction(proto::FunctionProto& message) {
    Function function{{.nodes = readNodes(*message.mutable_node()),
                       .outputs = {message.output().begin(), message.output().end()}},
                      opsetsOf(message)};
    for (const std::string& name : message.input()) function.body.inputs.push_back({name});
    for (const std::string& bytes : bytesOfField(message, kFunctionDefaultField)) {
      proto::AttributeProto attribute;
      if (!attribute.ParseFromString(bytes))
        throw Diagnostic({}, "{}: the function `{}` is damaged", path_, printable(message.name()));
      function.defaults[attribute.name()] = readAttribute(attribute);
    }
    return function;
  }

  /// A graph's own nodes are listed before those of its subgraphs, so a line's number is a node's.
  std::vector<Node> readNodes(google::protobuf::RepeatedPtrField<proto::NodeProto>& messages) {
    std::vector<Node> nodes;
    for (const proto::NodeProto& message : messages) {
      Node& node = nodes.emplace_back(Node{
          .name = message.name().empty() && message.output_size() > 0 ? message.output(0) : message.name(),
          .domain = domainNamed(message.domain()),
          .op = qualified(message.domain(), message.op_type(), bytesOfField(message, kNodeOverloadField)),
          .inputs = {message.input().begin(), message.input().end()},
          .outputs = {message.output().begin(), message.output().end()},
          .listedAt = static_cast<uint32_t>(listing_.size()),
          .modules = modulesOf(message)});
      const std::string call =
          fmt::format("{}({}) -> {}", node.op, fmt::join(node.inputs, ", "), fmt::join(node.outputs, ", "));
      listing_ += printable(node.name + ": " + call.substr(0, kMaxListedBytes)) + '\n';
    }
    for (int i = 0; i < messages.size(); ++i)
      for (proto::AttributeProto& attribute : *messages[i].mutable_attribute())
        nodes[i].attributes[attribute.name()] = readAttribute(attribute);
    return sortedTopologically(std::move(nodes));
  }

  Attribute readAttribute(proto::AttributeProto& message) {
    using Kind = proto::AttributeProto;
    if (!message.ref_attr_name().empty()) return AttributeReference{message.ref_attr_name()};
    switch (message.type()) {
      case Kind::INT: return std::vector<int64_t>{message.i()};
      case Kind::INTS: return std::vector<int64_t>(message.ints().begin(), message.ints().end());
      case Kind::FLOAT: return std::vector<double>{message.f()};
      case Kind::FLOATS: return std::vector<double>(message.floats().begin(), message.floats().end());
      case Kind::STRING: return std::vector<std::string>{message.s()};
      case Kind::STRINGS: return std::vector<std::string>(message.strings().begin(), message.strings().end());
      case Kind::TENSOR: return tensors_.take(*message.mutable_t());
      case Kind::GRAPH: return std::make_shared<const Graph>(readGraph(*message.mutable_g()));
      default: return {};
    }
  }

  std::string path_;
  TensorReader& tensors_;
  std::string listing_;
};

bool parseModelFile(const std::string& path, proto::ModelProto& message, TensorReader& tensors) {
  if (std::error_code absent; std::filesystem::is_regular_file(path, absent)) {
    const MappedFile file(path);
    const SplitModel model = splitRawData(file);
    if (!message.ParseFromString(model.message)) return false;
    const auto lend = [&](const proto::TensorProto& tensor, std::span<const std::string_view> data,
                          size_t i) {
      if (i < data.size() && !data[i].empty()) tensors.lend(tensor, file, data[i]);
    };
    size_t initializers = 0, attributes = 0;
    for (const proto::TensorProto& tensor : message.graph().initializer())
      lend(tensor, model.ofInitializers, initializers++);
    for (const proto::NodeProto& node : message.graph().node())
      for (const proto::AttributeProto& attribute : node.attribute())
        lend(attribute.t(), model.ofAttributes, attributes++);
    return true;
  }
  std::ifstream file(path, std::ios::binary);
  const bool isParsed = file && message.ParseFromIstream(&file);
  if (!file.is_open() || file.bad())
    throw Diagnostic({}, "cannot read {}: {}", path, std::generic_category().message(errno));
  return isParsed;
}

}  // namespace

bool isModelPath(const std::string& path) {
  constexpr std::string_view kEnding = ".onnx";
  return path.size() >= kEnding.size() && strcasecmp(&path[path.size() - kEnding.size()], ".onnx") == 0;
}

Model readModel(const std::string& path, const std::optional<std::string>& bytes) try {
  proto::ModelProto message;
  TensorReader tensors(path);
  const bool isParsed = bytes ? message.ParseFromString(*bytes) : parseModelFile(path, message, tensors);
  if (!isParsed || !message.has_graph() || message.opset_import().empty())
    throw Diagnostic({}, "{} is not an ONNX model, or is damaged or cut short", path);
  return Reader(path, tensors).read(message);
} catch (const std::filesystem::filesystem_error& error) {
  if (error.code() == std::errc::not_enough_memory) throw;
  throw Diagnostic({}, "cannot read {}: {}", error.path1() == path ? path : "the external data of " + path,
                   error.code().message());
}

}  // namespace kiln::onnx
