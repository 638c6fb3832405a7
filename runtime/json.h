#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::runtime {

/// A value to be printed as JSON. It keeps the JSON library, which is slow to compile, in one file.
class Json {
 public:
  static Json object();
  static Json array();

  Json(std::nullptr_t);
  Json(bool value);
  Json(int64_t value);
  Json(int value) : Json(int64_t{value}) {}
  /// JSON has no NaN or infinity, so they become the strings "nan", "inf" and "-inf".
  Json(double value);
  Json(std::string_view value);
  Json(const char* value) : Json(std::string_view(value)) {}
  Json(const std::string& value) : Json(std::string_view(value)) {}

  template <class T>
  Json(const std::vector<T>& values) : Json(array()) {
    for (const T& value : values) push(value);
  }

  Json(const Json& other);
  Json& operator=(const Json&) = delete;
  ~Json();

  Json& set(const std::string& key, const Json& value);
  Json& push(const Json& value);

  std::string text() const;
  /// Writes it to standard output as one line.
  void print() const;

 private:
  std::unique_ptr<nlohmann::ordered_json> value_;
};

}  // namespace kiln::runtime
