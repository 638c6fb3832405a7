#include "runtime/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <system_error>
#include <vector>

#include "runtime/error.h"

namespace kiln::runtime {

std::string formatBytes(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, kUnits[unit]);
}

uint64_t parseSize(std::string_view text, std::string_view what) {
  constexpr std::string_view kPrefixes = "kmgtpe";
  long double amount = 0;
  const auto number = std::from_chars(text.data(), text.data() + text.size(), amount);
  std::string unit = toLower(trim(text.substr(number.ptr - text.data())));
  if (const size_t prefix = unit.empty() ? std::string::npos : kPrefixes.find(unit[0]);
      prefix != std::string::npos) {
    unit.erase(0, 1);
    amount *= std::pow(unit == "b" ? 1000.0L : 1024.0L, prefix + 1);
    if (unit.starts_with('i')) unit.erase(0, 1);
  }
  if (number.ec != std::errc() || !(unit.empty() || unit == "b") || !std::isfinite(amount) || amount < 0) {
    throw Error(Fault::Usage, "{} takes a size such as 512MiB, 2GB, 1.5g or 4096, not {}", what, quote(text));
  }
  return static_cast<uint64_t>(std::min<long double>(std::round(amount), INT64_MAX));
}

std::string formatCount(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string listNames(std::span<const std::string> names) {
  constexpr size_t kMostShown = 8;
  if (names.empty()) return "none";
  std::vector<std::string> shown;
  for (const std::string& name : names.first(std::min(names.size(), kMostShown)))
    shown.push_back(quote(name));
  if (names.size() == shown.size()) return join(shown);
  return fmt::format("{} and {} more", join(shown), names.size() - shown.size());
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 80;
  std::string shown(text.substr(0, kLongest));
  std::replace_if(shown.begin(), shown.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return fmt::format("`{}{}`", shown, text.size() > kLongest ? "..." : "");
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

std::string toLower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::string systemMessage(int code) { return std::generic_category().message(code); }

}  // namespace kiln::runtime
