#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::frontend {

/// Finds the name that a typo was meant to be.
class NearestName {
 public:
  explicit NearestName(std::string_view written);
  void consider(std::string_view name);
  /// "; did you mean `softmax`?", or "" if nothing was near.
  std::string hint() const;

 private:
  std::string_view written_;
  std::string nearest_;
  size_t distance_;
};

// Each of these gives "" if it has no advice.

/// Kiln's form for a name from Python or its libraries, or for one of `std/` that lacks its import. The name
/// may be dotted, as `np.linalg.eigh` is.
std::string adviceForForeignName(std::string_view name);
/// How to call a function of `std/`, from any of its files or from the one with that stem.
std::string adviceForLibraryName(std::string_view name, std::string_view module = {});
/// For a keyword that is none of a function's `parameters`.
std::string adviceForKeyword(std::string_view keyword, const std::vector<std::string_view>& parameters);

/// Whether a name before a dot would be a package or a distribution in Python, or a file of `std/`.
bool looksLikePackage(std::string_view name);

}  // namespace kiln::frontend
