#include "compiler/codegen/names.h"

#include <algorithm>

namespace kiln::codegen {
namespace {

constexpr std::string_view kReservedWords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t"
    " class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float for friend"
    " goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires return short signed sizeof static static_assert"
    " static_cast struct switch template this thread_local throw true try typedef typeid typename typeof"
    " union unsigned using virtual void volatile wchar_t while xor xor_eq"
    // Macros of one compiler or another.
    " assert errno linux offsetof unix"
    // What the printer itself spells.
    " Call Frame Grid Timer Vec bf16 call f16 f32 f64 frame i32 i64 i8 kn launch maximum minimum team timer "
    "u8 ";

bool isLower(char c) { return c >= 'a' && c <= 'z'; }
bool isUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isInWord(char c) { return isLower(c) || isUpper(c) || isDigit(c) || c == '_'; }

/// Words in the style of a macro, or in camel case like the templates and CUDA's variables, are left to them.
bool isReserved(const std::string& word) {
  const auto isHump = [](char a, char b) { return isLower(a) && isUpper(b); };
  return (word.size() > 2 && std::none_of(word.begin(), word.end(), isLower)) ||
         std::adjacent_find(word.begin(), word.end(), isHump) != word.end() ||
         kReservedWords.find(' ' + word + ' ') != std::string_view::npos;
}

}  // namespace

std::string identifierFrom(std::string_view name, std::string_view fallback) {
  std::string identifier;
  for (const char c : name) {
    if (isLower(c) || isUpper(c) || (isDigit(c) && !identifier.empty())) {
      identifier += c;
    } else if (!identifier.empty() && identifier.back() != '_') {
      identifier += '_';
    }
  }
  if (identifier.ends_with('_')) identifier.pop_back();
  return identifier.empty() ? std::string(fallback) : identifier;
}

std::string Names::add(std::string_view hint) {
  std::string name = identifierFrom(hint, "");
  return !name.empty() && !isReserved(name) && taken_.insert(name).second ? name : addNumbered(hint);
}

std::string Names::addNumbered(std::string_view hint) {
  const std::string name = identifierFrom(hint, "");
  const std::string stem = name.empty() ? "t" : name + "_";
  for (int& number = lastNumbers_[stem];;) {
    const auto [numbered, isNew] = taken_.insert(stem + std::to_string(++number));
    if (isNew) return *numbered;
  }
}

std::string Names::unhidden(std::string_view use) const {
  std::string text;
  for (auto next = use.begin(); next != use.end();) {
    const std::string word(next, std::max(std::find_if_not(next, use.end(), isInWord), next + 1));
    text += taken_.contains(word) ? "kn::" + word : word;
    next += word.size();
  }
  return text;
}

}  // namespace kiln::codegen
