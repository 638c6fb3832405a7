#pragma once

#include <string>
#include <string_view>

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

/// Kiln's form for a name from Python or its tensor libraries, or "".
std::string_view adviceForForeignName(std::string_view name);

}  // namespace kiln::frontend
