#include "compiler/onnx/raw_data.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <climits>
#include <functional>

namespace kiln::onnx {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

void appendVarint(std::string& out, uint32_t number) {
  uint8_t bytes[sizeof number + 1];
  out.append(bytes, CodedOutputStream::WriteVarint32ToArray(number, bytes));
}

/// A serialised message, with `replace(value)` for each value of a field that holds messages or bytes.
std::string replaceField(std::string_view message, int number,
                         const std::function<std::string(std::string_view)>& replace) {
  const uint32_t wanted = WireFormatLite::MakeTag(number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
  CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()), static_cast<int>(message.size()));
  std::string out;
  size_t done = 0;
  for (uint32_t tag = 0; (tag = input.ReadTag()) != 0; done = input.CurrentPosition()) {
    if (tag != wanted) {
      if (!WireFormatLite::SkipField(&input, tag)) break;
      out += message.substr(done, input.CurrentPosition() - done);
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length) || !input.Skip(length)) break;
    const std::string value = replace(message.substr(input.CurrentPosition() - length, length));
    appendVarint(out, tag);
    appendVarint(out, value.size());
    out += value;
  }
  return out += message.substr(done);
}

}  // namespace

SplitModel splitRawData(const MappedFile& file) {
  SplitModel model;
  if (file.contents().size() > INT_MAX) return model;  // No message is that long.
  const auto takeData = [&](std::string_view data) {
    model.rawData.back() = data;
    return std::string();
  };
  const auto stripTensor = [&](std::string_view tensor) {
    file.dropAllPages();
    model.rawData.emplace_back();
    return replaceField(tensor, ::onnx::TensorProto::kRawDataFieldNumber, takeData);
  };
  model.message =
      replaceField(file.contents(), ::onnx::ModelProto::kGraphFieldNumber, [&](std::string_view graph) {
        return replaceField(graph, ::onnx::GraphProto::kInitializerFieldNumber, stripTensor);
      });
  return model;
}

}  // namespace kiln::onnx
