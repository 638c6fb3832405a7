#include "runtime/model/name_patterns.h"

#include <algorithm>
#include <map>

#include "runtime/text.h"

namespace kiln::runtime {
namespace {

/// Sorted. A name's ends count as dots, as do underscores.
std::vector<std::pair<char, char>> letterPairs(std::string_view name) {
  std::string text = "." + toLower(name) + ".";
  std::ranges::replace(text, '_', '.');
  std::vector<std::pair<char, char>> pairs;
  for (size_t i = 1; i < text.size(); ++i) pairs.emplace_back(text[i - 1], text[i]);
  std::ranges::sort(pairs);
  return pairs;
}

}  // namespace

std::optional<std::vector<std::string_view>> matchPattern(std::string_view pattern, std::string_view name) {
  std::vector<std::string_view> matches;
  for (bool isFirst = true;; isFirst = false) {
    const std::string_view literal = pattern.substr(0, pattern.find('*'));
    const bool isLast = literal.size() == pattern.size();
    const size_t start = isLast ? name.rfind(literal) : name.find(literal);
    if (start == std::string_view::npos || (isFirst && start > 0)) return std::nullopt;
    if (!isFirst) matches.push_back(name.substr(0, start));
    name.remove_prefix(start + literal.size());
    if (isLast) return name.empty() ? std::optional(matches) : std::nullopt;
    pattern.remove_prefix(literal.size() + 1);
  }
}

double likeness(std::string_view one, std::string_view other) {
  const auto ones = letterPairs(one), others = letterPairs(other);
  std::vector<std::pair<char, char>> common;
  std::ranges::set_intersection(ones, others, std::back_inserter(common));
  return 2.0 * common.size() / (ones.size() + others.size());
}

std::vector<std::string> nearestNames(std::string_view name, std::span<const std::string> names) {
  constexpr size_t kMostNames = 3;
  std::multimap<double, std::string, std::greater<>> ranked;
  for (const std::string& each : names) ranked.emplace(likeness(name, each), each);
  std::vector<std::string> nearest;
  for (const auto& [score, each] : ranked) {
    if (nearest.size() < kMostNames) nearest.push_back(each);
  }
  return nearest;
}

}  // namespace kiln::runtime
