#pragma once

#include <map>
#include <string>
#include <string_view>

/// A name in an ONNX file may hold any bytes.
namespace kiln::onnx {

/// With `_` for control characters, and for bytes that are not UTF-8.
std::string printable(std::string_view name);
/// Also without what would break a `NAME=VALUE` word or a C comment. `onnx::Conv_0` stays as it is.
std::string portName(std::string_view name);
/// A name that the language could spell: `input_1` for `input.1`.
std::string identifier(std::string_view name);

class UniqueNames {
 public:
  /// The name itself the first time, and then with `_2`, `_3`, ….
  std::string claim(const std::string& name);

 private:
  std::map<std::string, int> claims_;
};

}  // namespace kiln::onnx
