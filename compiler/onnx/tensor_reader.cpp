#include "compiler/onnx/tensor_reader.h"

#include <algorithm>
#include <charconv>

#include "compiler/onnx/names.h"

namespace kiln::onnx {
namespace {

namespace fs = std::filesystem;
using ::onnx::TensorProto;

/// Nothing if a size is negative, or the bytes might overflow.
std::optional<int64_t> countElements(const std::vector<int64_t>& shape) {
  int64_t bytes = sizeof(double);
  for (const int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) return std::nullopt;
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes / sizeof(double);
}

template <class Numbers>
ir::Literal literalOfField(ir::DType dtype, const Numbers& numbers) {
  ir::Literal literal(dtype, {numbers.size()});
  for (int i = 0; i < numbers.size(); ++i)
    isFloat(dtype) ? literal.setFloat(i, numbers[i]) : literal.setInteger(i, numbers[i]);
  return literal;
}

ir::Literal copyOfBytes(ir::DType dtype, std::string_view raw) {
  ir::Literal literal(dtype, {std::ssize(raw) / bytesOf(dtype)});
  const std::span<std::byte> bytes = literal.mutableBytes();
  std::ranges::copy(raw, reinterpret_cast<char*>(bytes.data()));
  if (dtype == ir::DType::Bool)
    for (std::byte& truth : bytes) truth = std::min(truth, std::byte{1});
  return literal;
}

/// Small tensors are copied: the compiler reads many of them, and would map the weights around each.
ir::Literal literalInFile(ir::DType dtype, const MappedFile& file, std::string_view raw) {
  constexpr size_t kLeastMappedBytes = 16384;
  if (raw.size() >= kLeastMappedBytes && dtype != ir::DType::Bool)
    return {dtype, {std::ssize(raw) / bytesOf(dtype)}, file.share(raw)};
  ir::Literal literal = copyOfBytes(dtype, raw);
  file.dropAllPages();
  return literal;
}

/// Elements of 16 bits may be listed by their bits, each in an int32.
void moveWordsToRawData(TensorProto& tensor) {
  if (!tensor.raw_data().empty()) return;
  for (const int32_t word : tensor.int32_data())
    tensor.mutable_raw_data()->append({static_cast<char>(word), static_cast<char>(word >> 8)});
}

bool isInside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

Constant TensorReader::take(TensorProto& tensor) {
  Constant constant{tensor.data_type()};
  const std::optional<ir::DType> dtype = dtypeOf(tensor.data_type());
  if (const std::optional<CodeType> codes = codeTypeOf(tensor.data_type()); dtype || codes) {
    std::vector<int64_t> shape(tensor.dims().begin(), tensor.dims().end());
    const std::optional<int64_t> count = countElements(shape);
    if (!count)
      throw damaged(tensor, "claims the impossible shape " + ir::toString({shape.begin(), shape.end()}));
    if (dtype ? isHalf(*dtype) : codes->bits == 16) moveWordsToRawData(tensor);
    if (dtype) {
      constant.contents = readFlat(tensor, *dtype, *count).reshaped(std::move(shape));
    } else {
      const int64_t bytes = codes->bits == 16 ? 2 * *count : (*count * codes->bits + 7) / 8;
      constant.packed = {readFlat(tensor, ir::DType::U8, bytes), std::move(shape)};
    }
  }
  lent_.erase(&tensor);
  TensorProto().Swap(&tensor);
  return constant;
}

ir::Literal TensorReader::readFlat(const TensorProto& tensor, ir::DType dtype, int64_t count) {
  ir::Literal flat = tensor.data_location() == TensorProto::EXTERNAL ? readExternal(tensor, dtype, count)
                                                                     : readInline(tensor, dtype, count);
  if (flat.size() != count)
    throw damaged(tensor, fmt::format("claims {} elements, but holds {}", count, flat.size()));
  return flat;
}

std::vector<std::string> TensorReader::dataFiles() const {
  std::vector<std::string> paths;
  for (const auto& [identity, file] : dataFiles_) paths.push_back(file.path);
  return paths;
}

ir::Literal TensorReader::readInline(const TensorProto& tensor, ir::DType dtype, int64_t count) const {
  const auto lent = lent_.find(&tensor);
  const bool isLent = lent != lent_.end();
  if (const std::string_view raw = isLent ? lent->second.second : std::string_view(tensor.raw_data());
      !raw.empty()) {
    if (raw.size() != count * bytesOf(dtype))
      throw damaged(tensor, fmt::format("claims {} bytes, but holds {}", count * bytesOf(dtype), raw.size()));
    return isLent ? literalInFile(dtype, lent->second.first, raw) : copyOfBytes(dtype, raw);
  }
  switch (dtype) {
    case ir::DType::F32: return literalOfField(dtype, tensor.float_data());
    case ir::DType::F64: return literalOfField(dtype, tensor.double_data());
    case ir::DType::I64: return literalOfField(dtype, tensor.int64_data());
    default: return literalOfField(dtype, tensor.int32_data());
  }
}

ir::Literal TensorReader::readExternal(const TensorProto& tensor, ir::DType dtype, int64_t count) {
  std::map<std::string, std::string> keys;
  for (const auto& entry : tensor.external_data()) keys[entry.key()] = entry.value();
  const auto number = [&](const std::string& key, uint64_t value) {
    const std::string& text = keys[key];
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (!text.empty() && (fault != std::errc() || end != text.data() + text.size()))
      throw damaged(tensor, fmt::format("has the {} \"{}\"", key, printable(text)));
    return value;
  };
  const uint64_t bytes = count * bytesOf(dtype), offset = number("offset", 0);
  if (const uint64_t length = number("length", bytes); length != bytes)
    throw damaged(tensor, fmt::format("claims {} bytes, but its external data has {}", bytes, length));

  const fs::path path = resolve(tensor, keys["location"]);
  DataFile& file = dataFiles_[path];
  file.path = fs::path(modelPath_).parent_path() / keys["location"];
  if (!file.mapping) file.mapping.emplace(path);
  const uint64_t size = file.mapping->contents().size();
  if (offset > size || bytes > size - offset)
    throw damaged(tensor, fmt::format("claims {} bytes from offset {} of {}, which has {}", bytes, offset,
                                      file.path, size));
  const std::tuple range{offset, bytes, dtype};
  if (const auto known = file.ranges.find(range); known != file.ranges.end()) return known->second;
  if ((file.bytesRead += bytes) > size) throw damaged(tensor, "and others overlap in " + file.path);
  return file.ranges[range] =
             literalInFile(dtype, *file.mapping, file.mapping->contents().substr(offset, bytes));
}

/// A download cache links both the model and its data into one other folder, so that folder counts too.
fs::path TensorReader::resolve(const TensorProto& tensor, const std::string& location) const {
  const auto refuse = [&](const std::string& why) {
    return damaged(tensor, fmt::format("is in the file \"{}\", which {}", printable(location), why));
  };
  const std::string outside = "is outside the model's folder";
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || (!relative.empty() && *relative.begin() == "..")) throw refuse(outside);
  std::error_code fault;
  const fs::path model = fs::absolute(modelPath_), folder = fs::weakly_canonical(model.parent_path());
  fs::path path = fs::canonical(folder / relative, fault);
  if (fault) throw refuse("cannot be read: " + fault.message());
  if (!isInside(path, folder) && !isInside(path, fs::weakly_canonical(model).parent_path()))
    throw refuse(outside);
  if (!fs::is_regular_file(path)) throw refuse("is not a regular file");
  return path;
}

Diagnostic TensorReader::damaged(const TensorProto& tensor, const std::string& fault) const {
  return Diagnostic({}, "{}: the tensor `{}` {}", modelPath_, printable(tensor.name()), fault);
}

}  // namespace kiln::onnx
