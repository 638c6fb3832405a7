#include "runtime/files/safetensors.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

using JsonNode = nlohmann::json;
using Kind = Encoding::Kind;

constexpr std::pair<std::string_view, Encoding> kDTypes[] = {
    {"BOOL", {Kind::Bool, 1}},    {"U8", {Kind::Unsigned, 1}},     {"U16", {Kind::Unsigned, 2}},
    {"U32", {Kind::Unsigned, 4}}, {"U64", {Kind::Unsigned, 8}},    {"I8", {Kind::Signed, 1}},
    {"I16", {Kind::Signed, 2}},   {"I32", {Kind::Signed, 4}},      {"I64", {Kind::Signed, 8}},
    {"F16", {Kind::Float, 2}},    {"BF16", {Kind::BrainFloat, 2}}, {"F32", {Kind::Float, 4}},
    {"F64", {Kind::Float, 8}}};
constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kVersionKey = "kiln.format";
constexpr const char* kVersion = "1";
constexpr uint64_t kLongestJson = 100'000'000;  // The format's own limit.

JsonNode parseHeader(const std::string& text, std::string_view file) {
  // A size in a tensor's shape is as deep as a header goes.
  const auto limitDepth = [&](int depth, JsonNode::parse_event_t, const JsonNode&) {
    if (depth > 8) throw badInput(file, "damaged header: it is nested too deeply");
    return true;
  };
  JsonNode header = JsonNode::parse(text, limitDepth, /*allow_exceptions=*/false);
  if (!header.is_object()) throw badInput(file, "damaged header: it is not a JSON object");
  return header;
}

Shape readSizes(const JsonNode& entry, const char* field, std::string_view name) {
  const auto sizes = entry.find(field);
  const auto isSize = [](const JsonNode& size) {
    return size.is_number_unsigned() && size.get<int64_t>() >= 0;
  };
  if (sizes == entry.end() || !sizes->is_array() || !std::all_of(sizes->begin(), sizes->end(), isSize)) {
    throw badInput(name, "damaged header: `{}` is not a list of sizes", field);
  }
  return sizes->get<Shape>();
}

Encoding readEncoding(const JsonNode& entry, std::string_view name) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string())
    throw badInput(name, "damaged header: there is no `dtype`");
  const auto& text = dtype->get_ref<const std::string&>();
  for (const auto& [spelling, encoding] : kDTypes) {
    if (spelling == text) return encoding;
  }
  throw badInput(name, "the dtype {} is not supported", quote(text));
}

StoredArray openTensor(const SharedBytes& bytes, uint64_t dataStart, const JsonNode& entry,
                       const std::string& name) {
  const Encoding encoding = readEncoding(entry, name);
  const Shape shape = readSizes(entry, "shape", name);
  const Shape range = readSizes(entry, "data_offsets", name);
  if (range.size() != 2 || byteCount(shape, encoding.size) != range[1] - range[0]) {
    throw badInput(name, "damaged header: the offsets {} do not fit the shape {} with {} bytes to an element",
                   formatShape(range), formatShape(shape), encoding.size);
  }
  return {name, bytes, {.encoding = encoding, .shape = shape, .offset = dataStart + range[0]}};
}

Metadata readMetadata(const JsonNode& entries, std::string_view file) {
  Metadata metadata;
  for (const auto& entry : entries.items()) {
    if (entry.value().is_string()) metadata[entry.key()] = entry.value().get<std::string>();
  }
  if (const auto version = metadata.find(kVersionKey);
      version != metadata.end() && version->second != kVersion) {
    throw badInput(file, "it was saved in Kiln's format {}, but this Kiln reads format {}",
                   quote(version->second), kVersion);
  }
  return metadata;
}

std::string_view spellingOf(DType dtype) {
  return std::ranges::find(kDTypes, encodingOf(dtype), [](const auto& row) { return row.second; })->first;
}

}  // namespace

Archive openSafetensors(const SharedBytes& bytes) {
  Archive archive{.name = bytes->name()};
  const uint64_t length = bytes->readLittleEndian(0, sizeof length, "the header's length");
  if (length > kLongestJson) {
    throw badInput(archive.name, "damaged or not a safetensors file: it claims a header of {} bytes", length);
  }
  const JsonNode header = parseHeader(bytes->readText(sizeof length, length, "the header"), archive.name);
  for (const auto& item : header.items()) {
    if (item.key() == kMetadataKey) {
      archive.metadata = readMetadata(item.value(), archive.name);
      continue;
    }
    archive.members[item.key()] = [=, entry = item.value(), name = memberName(archive.name, item.key())] {
      return openTensor(bytes, sizeof length + length, entry, name);
    };
  }
  return archive;
}

void writeSafetensors(AtomicFile& file, std::span<const NamedTensor> tensors, Metadata metadata) {
  std::vector<TensorWriter> writers;
  for (const NamedTensor& each : tensors)
    writers.push_back(
        {each.name, each.tensor.dtype(), each.tensor.shape(), [&] { file.write(each.tensor.bytes()); }});
  writeSafetensors(file, std::move(writers), std::move(metadata));
}

void writeSafetensors(AtomicFile& file, std::vector<TensorWriter> tensors, Metadata metadata) {
  // With the widest elements first, every tensor is aligned without the gaps that the format forbids.
  std::ranges::sort(tensors, std::greater(), [](const auto& each) { return sizeOf(each.dtype); });

  metadata[kVersionKey] = kVersion;
  JsonNode header = {{kMetadataKey, metadata}};
  uint64_t offset = 0;
  for (const TensorWriter& tensor : tensors) {
    const uint64_t end = offset + byteCount(tensor.shape, sizeOf(tensor.dtype)).value();
    header[tensor.name] = {
        {"dtype", spellingOf(tensor.dtype)}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  text.append(-(sizeof(uint64_t) + text.size()) % Tensor::kAlignment, ' ');
  const uint64_t length = text.size();
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(text);
  for (const TensorWriter& tensor : tensors) tensor.write();
}

}  // namespace kiln::runtime
