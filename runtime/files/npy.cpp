#include "runtime/files/npy.h"

#include <charconv>

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

using Kind = Encoding::Kind;

constexpr std::pair<char, Kind> kKindCodes[] = {
    {'b', Kind::Bool}, {'i', Kind::Signed}, {'u', Kind::Unsigned}, {'f', Kind::Float}};
constexpr std::pair<char, std::string_view> kOtherContents[] = {{'O', "pickled Python objects"},
                                                                {'U', "strings"},
                                                                {'S', "strings"},
                                                                {'c', "complex numbers"},
                                                                {'M', "dates"},
                                                                {'m', "durations"},
                                                                {'V', "raw records"}};
constexpr uint64_t kLongestHeader = 1 << 20;

/// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  HeaderParser(std::string_view text, std::string_view file) : rest_(text), file_(file) {}

  StoredArray::Layout parse() {
    std::optional<Encoding> encoding;
    std::optional<Shape> shape;
    std::optional<bool> columnMajor;
    expect("{");
    parseItemsUntil("}", [&] {
      const std::string_view key = parseString();
      expect(":");
      if (key == "descr") {
        encoding = parseEncoding();
      } else if (key == "shape") {
        shape = parseShape();
      } else if (key == "fortran_order") {
        columnMajor = accept("True");
        if (!*columnMajor) expect("False");
      } else {
        throw badInput(file_, "damaged header: unknown key {}", quote(key));
      }
    });
    if (!encoding || !shape || !columnMajor) {
      throw badInput(file_, "damaged header: it needs `descr`, `fortran_order` and `shape`");
    }
    return {.encoding = *encoding, .shape = *shape, .columnMajor = *columnMajor};
  }

 private:
  Error expected(std::string_view what) const {
    return badInput(file_, "damaged header: expected {} at {}", what, quote(rest_));
  }

  bool accept(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_ = trim(rest_.substr(token.size()));
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw expected(quote(token));
  }

  void parseItemsUntil(std::string_view closer, const std::function<void()>& parseItem) {
    while (!accept(closer)) {
      parseItem();
      if (!accept(",") && !rest_.starts_with(closer)) throw expected(quote(closer));
    }
  }

  std::string_view parseString() {
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const size_t end = opens ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) throw expected("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Shape parseShape() {
    Shape shape;
    expect("(");
    parseItemsUntil(")", [&] {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (error != std::errc()) throw expected("a size that fits 64 bits");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 marked long integers.
    });
    return shape;
  }

  Encoding parseEncoding() {
    if (accept("["))
      throw badInput(file_, "it holds records with named fields; save each field as its own array");
    const std::string_view descr = parseString();
    const std::string_view type = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (const auto& [code, kind] : kKindCodes) {
      if (!type.starts_with(code)) continue;
      Encoding encoding{.kind = kind, .size = 0, .bigEndian = descr.starts_with('>')};
      const char* end = type.data() + type.size();
      if (std::from_chars(type.data() + 1, end, encoding.size).ptr == end && isSupported(encoding))
        return encoding;
    }
    if (type == "V2")
      throw badInput(
          file_,
          "NumPy did not record its dtype, as happens to bfloat16: save it as float32 or in safetensors");
    for (const auto& [code, contents] : kOtherContents) {
      if (type.starts_with(code)) {
        throw badInput(file_, "it holds {} (dtype {}), not bools, integers or floats", contents,
                       quote(descr));
      }
    }
    throw badInput(file_, "unknown dtype {}", quote(descr));
  }

  std::string_view rest_;
  std::string_view file_;
};

}  // namespace

StoredArray openNpy(const SharedBytes& bytes) {
  const std::string& name = bytes->name();
  if (bytes->readText(0, kNpyMagic.size(), "the signature") != kNpyMagic) {
    throw badInput(name, "this is not a .npy file: it lacks NumPy's signature");
  }
  const uint64_t version = bytes->readLittleEndian(kNpyMagic.size(), 1, "the version");
  if (version < 1 || version > 3) throw badInput(name, "unknown .npy format version {}", version);

  const size_t lengthOffset = kNpyMagic.size() + 2;
  const size_t lengthSize = version == 1 ? 2 : 4;
  const uint64_t length = bytes->readLittleEndian(lengthOffset, lengthSize, "the header's length");
  if (length > kLongestHeader) throw badInput(name, "damaged: it claims a header of {} bytes", length);
  const std::string header = bytes->readText(lengthOffset + lengthSize, length, "the header");
  StoredArray::Layout layout = HeaderParser(header, name).parse();
  layout.offset = lengthOffset + lengthSize + length;
  return {name, bytes, std::move(layout)};
}

std::string npyHeader(const Tensor& tensor) {
  const Encoding encoding = encodingOf(tensor.dtype());
  std::string descr = encoding.size == 1 ? "|" : "<";
  for (const auto& [code, kind] : kKindCodes) {
    if (kind == encoding.kind) descr += code;
  }
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += fmt::format("{},", size);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}", descr,
                                 encoding.size, sizes);

  constexpr size_t kPreamble = kNpyMagic.size() + 4;
  text.append(Tensor::kAlignment - 1 - (kPreamble + text.size()) % Tensor::kAlignment, ' ');
  text += '\n';
  const std::string versionAndLength = {1, 0, static_cast<char>(text.size()),
                                        static_cast<char>(text.size() >> 8)};
  return std::string(kNpyMagic) + versionAndLength + text;
}

}  // namespace kiln::runtime
