#include "compiler/onnx/raw_data.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <climits>
#include <functional>

namespace kiln::onnx {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using ::onnx::TensorProto;

void appendVarint(std::string& out, uint32_t number) {
  uint8_t bytes[sizeof number + 1];
  out.append(bytes, CodedOutputStream::WriteVarint32ToArray(number, bytes));
}

/// A serialised message, with `replace(number, value)` for each value of fields that hold messages or bytes.
std::string replaceFields(std::string_view message, std::initializer_list<int> numbers,
                          const std::function<std::string(int, std::string_view)>& replace) {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()), static_cast<int>(message.size()));
  std::string out;
  size_t done = 0;
  for (uint32_t tag = 0; (tag = input.ReadTag()) != 0; done = input.CurrentPosition()) {
    const int number = WireFormatLite::GetTagFieldNumber(tag);
    if (WireFormatLite::GetTagWireType(tag) != WireFormatLite::WIRETYPE_LENGTH_DELIMITED ||
        std::ranges::count(numbers, number) == 0) {
      if (!WireFormatLite::SkipField(&input, tag)) break;
      out += message.substr(done, input.CurrentPosition() - done);
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length) || !input.Skip(length)) break;
    const std::string value = replace(number, message.substr(input.CurrentPosition() - length, length));
    appendVarint(out, tag);
    appendVarint(out, value.size());
    out += value;
  }
  return out += message.substr(done);
}

std::string replaceField(std::string_view message, int number,
                         const std::function<std::string(std::string_view)>& replace) {
  return replaceFields(message, {number}, [&](int, std::string_view value) { return replace(value); });
}

/// Moves a tensor's elements to `data`. A packed list of floats has the same bytes as their `raw_data`.
std::string withoutElements(std::string_view tensor, std::string_view& data) {
  std::vector<std::string_view> floats;
  std::string rest =
      replaceFields(tensor, {TensorProto::kRawDataFieldNumber, TensorProto::kFloatDataFieldNumber},
                    [&](int number, std::string_view piece) {
                      (number == TensorProto::kRawDataFieldNumber ? data : floats.emplace_back()) = piece;
                      return std::string();
                    });
  if (floats.empty() || !data.empty()) return rest;
  TensorProto parsed;
  if (floats.size() > 1 || !parsed.ParseFromString(rest) || parsed.data_type() != TensorProto::FLOAT ||
      !parsed.float_data().empty())
    return std::string(tensor);
  data = floats.front();
  return rest;
}

}  // namespace

SplitModel splitRawData(const MappedFile& file) {
  SplitModel model;
  if (file.contents().size() > INT_MAX) return model;  // No message is that long.
  const auto strip = [&](std::string_view tensor, std::string_view& data) {
    file.dropAllPages();
    return withoutElements(tensor, data);
  };
  const auto stripAttribute = [&](std::string_view attribute) {
    std::string_view& data = model.ofAttributes.emplace_back();
    return replaceField(attribute, ::onnx::AttributeProto::kTFieldNumber,
                        [&](std::string_view tensor) { return strip(tensor, data); });
  };
  const auto stripPart = [&](int number, std::string_view part) {
    return number == ::onnx::GraphProto::kInitializerFieldNumber
               ? strip(part, model.ofInitializers.emplace_back())
               : replaceField(part, ::onnx::NodeProto::kAttributeFieldNumber, stripAttribute);
  };
  model.message =
      replaceField(file.contents(), ::onnx::ModelProto::kGraphFieldNumber, [&](std::string_view graph) {
        return replaceFields(
            graph, {::onnx::GraphProto::kInitializerFieldNumber, ::onnx::GraphProto::kNodeFieldNumber},
            stripPart);
      });
  return model;
}

}  // namespace kiln::onnx
