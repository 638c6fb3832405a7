#include "runtime/files/number.h"

#include <charconv>

#include "runtime/files/encoding.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

template <class T>
std::optional<T> parseAll(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool isBeyondEveryType(std::string_view text) {
  long double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc::result_out_of_range && end == text.data() + text.size();
}

template <class To>
Parsed parseAs(std::string_view text, To& out) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto fitsIf = [](bool fits) { return fits ? Parsed::Fits : Parsed::DoesNotFit; };
  if constexpr (kn::kHoldsFractions<To>) {
    if (const auto real = parseAll<double>(text)) {
      if (!convertValue(*real, out)) return Parsed::Overflows;
      const auto integer = parseAll<int64_t>(text);
      return integer && !convertValue(*integer, out) ? Parsed::RoundedInteger : Parsed::Fits;
    }
  } else if (const auto integer = parseAll<int64_t>(text)) {
    return fitsIf(convertValue(*integer, out));
  }
  // The wider type keeps every digit of "9007199254740993.0", and lets "1e-999" round to zero.
  if (const auto wide = parseAll<long double>(text)) {
    if (convertValue(*wide, out)) return Parsed::Fits;
    return kn::kHoldsFractions<To> ? Parsed::Overflows : Parsed::DoesNotFit;
  }
  if (isBeyondEveryType(text)) return Parsed::DoesNotFit;
  const std::string word = toLower(text);
  if (word == "true" || word == "false") return fitsIf(convertValue(word == "true", out));
  return Parsed::NotANumber;
}

}  // namespace

bool isNumber(std::string_view text) {
  double ignored = 0;
  return parseAs(text, ignored) != Parsed::NotANumber;
}

Parsed parseNumber(std::string_view text, DType dtype, std::byte* out) {
  return visitDType(dtype, [&]<class To>(To) { return parseAs(text, *reinterpret_cast<To*>(out)); });
}

}  // namespace kiln::runtime
