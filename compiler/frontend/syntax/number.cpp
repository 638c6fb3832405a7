#include "compiler/frontend/syntax/number.h"

#include <charconv>
#include <limits>
#include <sstream>
#include <string>

#include "compiler/support/diagnostic.h"

namespace kiln::frontend {
namespace {

int baseOf(std::string_view text) {
  if (text.size() < 2 || text[0] != '0') return 10;
  switch (text[1] | 0x20) {
    case 'x': return 16;
    case 'o': return 8;
    case 'b': return 2;
    default: return 10;
  }
}

Diagnostic malformed(std::string_view text, Span span) {
  Diagnostic error(span, "`{}` is not a number", text);
  if (text.ends_with("f32") || text.ends_with('f'))
    return error.note({}, "a number takes the dtype that it meets");
  return error.note({}, "numbers are written `12`, `1_000`, `0.5` or `1e-3`, and a product needs `*`");
}

/// An underscore may only stand between digits.
std::string digitsOf(std::string_view text, int base, Span span) {
  const auto isDigit = [&](size_t at) {
    return at < text.size() && (base != 10 || (text[at] >= '0' && text[at] <= '9'));
  };
  std::string digits;
  for (size_t at = base == 10 ? 0 : 2; at < text.size(); ++at) {
    if (text[at] != '_') {
      digits += text[at];
    } else if (!isDigit(at - 1) || !isDigit(at + 1) || text[at + 1] == '_') {
      throw malformed(text, span);
    }
  }
  return digits;
}

/// For a float that is out of range, of which `from_chars` does not say at which end.
bool isAboveOne(const std::string& digits) {
  std::istringstream stream(digits);
  stream.imbue(std::locale::classic());
  double nearest = 0;
  stream >> nearest;
  return nearest > 1;
}

}  // namespace

std::variant<int64_t, double> readNumber(std::string_view text, bool negative, Span span) {
  const int base = baseOf(text);
  const std::string digits = digitsOf(text, base, span);
  const char* const end = digits.data() + digits.size();

  if (base == 10 && digits.find_first_of(".eE") != std::string::npos) {
    double value = 0;
    const auto [stop, fault] = std::from_chars(digits.data(), end, value);
    if (stop != end) throw malformed(text, span);
    if (fault == std::errc::result_out_of_range && isAboveOne(digits))
      value = std::numeric_limits<double>::infinity();
    return negative ? -value : value;
  }

  uint64_t magnitude = 0;
  const auto [stop, fault] = std::from_chars(digits.data(), end, magnitude, base);
  if (stop != end || digits.empty()) throw malformed(text, span);
  if (fault == std::errc::result_out_of_range || magnitude > uint64_t{INT64_MAX} + negative)
    throw Diagnostic(span, "{} does not fit i64; for a float, write `{}.0`", text, text);
  if (base == 10 && digits[0] == '0' && magnitude != 0)
    throw Diagnostic(span, "an integer cannot start with 0; an octal one starts with `0o`");
  return static_cast<int64_t>(negative ? 0 - magnitude : magnitude);
}

}  // namespace kiln::frontend
