#include "tools/kiln/terminal/numbered_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <vector>

namespace kiln::cli {
namespace {

constexpr std::string_view kDigits = "0123456789";

/// Text and runs of digits in turn. The first and the last are text, which may be empty.
std::vector<std::string_view> splitAtNumbers(std::string_view name) {
  std::vector<std::string_view> parts;
  for (bool isText = true; isText || !name.empty(); isText = !isText) {
    parts.push_back(name.substr(0, isText ? name.find_first_of(kDigits) : name.find_first_not_of(kDigits)));
    name.remove_prefix(parts.back().size());
  }
  return parts;
}

std::string mergeNumbers(const std::set<std::string_view>& spellings) {
  if (spellings.size() == 1) return std::string(*spellings.begin());
  std::set<uint64_t> numbers;
  for (const std::string_view spelling : spellings) {
    uint64_t number = 0;
    if (std::from_chars(spelling.data(), spelling.data() + spelling.size(), number).ec != std::errc())
      return "*";
    numbers.insert(number);
  }
  const uint64_t least = *numbers.begin();
  const uint64_t most = *numbers.rbegin();
  return most - least + 1 == spellings.size() ? fmt::format("{{{}..{}}}", least, most) : "*";
}

}  // namespace

std::string stemOf(std::string_view name) {
  const std::vector<std::string_view> parts = splitAtNumbers(name);
  std::string stem(parts.front());
  for (size_t i = 2; i < parts.size(); i += 2) stem += fmt::format("0{}", parts[i]);
  return stem.ends_with("_0") ? stem.substr(0, stem.size() - 2) : stem;
}

std::string mergeNames(std::span<const std::string> names) {
  std::vector<std::set<std::string_view>> columns;
  size_t shortest = SIZE_MAX;
  for (const std::string& name : names) {
    const std::vector<std::string_view> parts = splitAtNumbers(name);
    shortest = std::min(shortest, parts.size());
    columns.resize(std::max(columns.size(), parts.size()));
    for (size_t i = 0; i < parts.size(); ++i) columns[i].insert(parts[i]);
  }
  std::string merged;
  for (size_t i = 0; i < shortest; ++i)
    merged += i % 2 == 0 ? std::string(*columns[i].begin()) : mergeNumbers(columns[i]);
  return shortest < columns.size() ? merged + "*" : merged;
}

}  // namespace kiln::cli
