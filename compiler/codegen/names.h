#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace kiln::codegen {

/// The letters and digits of a name, fit to start an identifier; `fallback` if it has none.
std::string identifierFrom(std::string_view name, std::string_view fallback);

/// Hands out the identifiers of one function. Each is new, and as near to the user's own name as C++ allows.
class Names {
 public:
  std::string add(std::string_view hint);
  /// For a name that is in scope before the place where it is first needed.
  std::string addNumbered(std::string_view hint);

  /// A use of `codegen_templates`, such as `load<8>`, with `kn::` before each word that a variable hides.
  std::string unhidden(std::string_view use) const;

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> lastNumbers_;
};

}  // namespace kiln::codegen
