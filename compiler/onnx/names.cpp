#include "compiler/onnx/names.h"

#include <utf8proc.h>

#include <algorithm>

namespace kiln::onnx {
namespace {

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace

std::string printable(std::string_view name) {
  std::string shown;
  while (!name.empty()) {
    utf8proc_int32_t code = 0;
    const auto bytes =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(name.data()), name.size(), &code);
    shown += bytes > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC ? name.substr(0, bytes) : "_";
    name.remove_prefix(bytes > 0 ? bytes : 1);
  }
  return shown;
}

std::string portName(std::string_view name) {
  std::string usable = printable(name);
  std::ranges::replace_if(
      usable, [](char c) { return std::string_view("=*?\\").find(c) != std::string_view::npos; }, '_');
  return usable.empty() || usable.front() == '-' ? "_" + usable : usable;
}

std::string identifier(std::string_view name) {
  std::string spelled(name);
  std::ranges::replace_if(spelled, [](char c) { return !isLetter(c) && !isDigit(c); }, '_');
  return spelled.empty() || isDigit(spelled.front()) ? "_" + spelled : spelled;
}

std::string UniqueNames::claim(const std::string& name) {
  std::string unique = name;
  while (!claims_.emplace(unique, 1).second) unique = name + "_" + std::to_string(++claims_[name]);
  return unique;
}

}  // namespace kiln::onnx
