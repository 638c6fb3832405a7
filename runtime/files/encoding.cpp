#include "runtime/files/encoding.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace kiln::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

using Kind = Encoding::Kind;

template <class T>
T asIs(T stored) {
  return stored;
}

bool decodeBool(uint8_t stored) { return stored != 0; }

template <class Format>
float decodeHalf(kn::Half<Format> stored) {
  return stored;
}

template <class Stored>
Stored load(const std::byte* unaligned, bool bigEndian) {
  std::array<std::byte, sizeof(Stored)> bytes{};
  std::memcpy(bytes.data(), unaligned, bytes.size());
  if (bigEndian) std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<Stored>(bytes);
}

template <class Stored, auto decode>
std::optional<Misfit> convertFrom(std::span<const std::byte> stored, bool bigEndian, DType dtype,
                                  std::byte* out) {
  return visitDType(dtype, [&]<class To>(To) -> std::optional<Misfit> {
    const auto valueAt = [=](size_t i) {
      return decode(load<Stored>(&stored[i * sizeof(Stored)], bigEndian));
    };
    To* const elements = reinterpret_cast<To*>(out);
    // A loop that cannot stop early can be vectorised, so the first misfit is sought only if there is one.
    size_t misfits = 0;
    for (size_t i = 0; i < stored.size() / sizeof(Stored); ++i)
      misfits += !convertValue(valueAt(i), elements[i]);
    if (misfits == 0) return std::nullopt;
    size_t first = 0;
    while (convertValue(valueAt(first), elements[first])) ++first;
    return Misfit{static_cast<int64_t>(first), fmt::format("{}", valueAt(first)),
                  kn::kHoldsFractions<To> && std::is_floating_point_v<decltype(valueAt(first))>};
  });
}

struct Converter {
  Kind kind;
  size_t size;
  std::optional<Misfit> (*run)(std::span<const std::byte>, bool, DType, std::byte*);
};

template <class Stored, auto decode = asIs<Stored>>
constexpr Converter converter(Kind kind) {
  return {kind, sizeof(Stored), convertFrom<Stored, decode>};
}

constexpr std::array kConverters = {
    converter<uint8_t, decodeBool>(Kind::Bool),
    converter<int8_t>(Kind::Signed),
    converter<int16_t>(Kind::Signed),
    converter<int32_t>(Kind::Signed),
    converter<int64_t>(Kind::Signed),
    converter<uint8_t>(Kind::Unsigned),
    converter<uint16_t>(Kind::Unsigned),
    converter<uint32_t>(Kind::Unsigned),
    converter<uint64_t>(Kind::Unsigned),
    converter<kn::Half<kn::f16>, decodeHalf<kn::f16>>(Kind::Float),
    converter<float>(Kind::Float),
    converter<double>(Kind::Float),
    converter<long double>(Kind::Float),
    converter<kn::Half<kn::bf16>, decodeHalf<kn::bf16>>(Kind::BrainFloat),
};

const Converter* findConverter(Encoding encoding) {
  for (const Converter& each : kConverters) {
    if (each.kind == encoding.kind && each.size == encoding.size) return &each;
  }
  return nullptr;
}

}  // namespace

Encoding encodingOf(DType dtype) {
#define KN_KIND(dtype, name, abi, Element, kind, ...) Kind::kind,
  constexpr Kind kKinds[] = {KN_DTYPE_TABLE(KN_KIND)};
#undef KN_KIND
  return {dtype == DType::BF16 ? Kind::BrainFloat : kKinds[static_cast<size_t>(dtype)], sizeOf(dtype)};
}

bool isSupported(Encoding encoding) { return findConverter(encoding) != nullptr; }

std::optional<Misfit> convert(std::span<const std::byte> stored, Encoding encoding, DType dtype,
                              std::byte* out) {
  return findConverter(encoding)->run(stored, encoding.bigEndian, dtype, out);
}

std::string describeMisfit(bool overflows, DType dtype) {
  return fmt::format("{} {}", overflows ? "is too large for" : "cannot be held exactly as", nameOf(dtype));
}

Error misfitError(std::string_view name, const Misfit& misfit, const Shape& position, DType dtype) {
  return badInput(name, "the value {} at {} {}", misfit.value, formatShape(position),
                  describeMisfit(misfit.overflows, dtype));
}

}  // namespace kiln::runtime
