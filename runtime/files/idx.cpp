#include "runtime/files/idx.h"

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

using Kind = Encoding::Kind;

/// The signature is two zero bytes, the code of a type and the rank. A big-endian size follows for each axis.
constexpr size_t kFieldSize = 4;
constexpr std::pair<char, Encoding> kTypeCodes[] = {
    {0x08, {Kind::Unsigned, 1}},     {0x09, {Kind::Signed, 1}},      {0x0b, {Kind::Signed, 2, true}},
    {0x0c, {Kind::Signed, 4, true}}, {0x0d, {Kind::Float, 4, true}}, {0x0e, {Kind::Float, 8, true}}};

std::optional<Encoding> readSignature(std::string_view start) {
  if (start.size() < kFieldSize || start[0] != 0 || start[1] != 0) return std::nullopt;
  for (const auto& [code, encoding] : kTypeCodes) {
    if (code == start[2]) return encoding;
  }
  return std::nullopt;
}

}  // namespace

bool hasIdxSignature(std::string_view start) { return readSignature(start).has_value(); }

StoredArray openIdx(const SharedBytes& bytes) {
  const std::string signature = bytes->readText(0, kFieldSize, "the signature");
  const auto encoding = readSignature(signature);
  if (!encoding) throw badInput(bytes->name(), "this is not an IDX file: it lacks the signature");
  Shape shape(static_cast<unsigned char>(signature[3]));
  uint64_t offset = kFieldSize;
  for (int64_t& size : shape) {
    size = __builtin_bswap32(bytes->readLittleEndian(offset, kFieldSize, "the header"));
    offset += kFieldSize;
  }
  StoredArray array(bytes->name(), bytes, {.encoding = *encoding, .shape = shape, .offset = offset});
  if (offset + array.byteSize() != bytes->size()) {
    throw badInput(bytes->name(), "damaged: {} bytes follow an array of shape {}",
                   bytes->size() - offset - array.byteSize(), formatShape(shape));
  }
  return array;
}

}  // namespace kiln::runtime
