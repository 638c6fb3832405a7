#include "runtime/json.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace kiln::runtime {

using JsonValue = nlohmann::ordered_json;

Json Json::object() {
  Json json(nullptr);
  *json.value_ = JsonValue::object();
  return json;
}

Json Json::array() {
  Json json(nullptr);
  *json.value_ = JsonValue::array();
  return json;
}

Json::Json(std::nullptr_t) : value_(std::make_unique<JsonValue>()) {}
Json::Json(bool value) : value_(std::make_unique<JsonValue>(value)) {}
Json::Json(int64_t value) : value_(std::make_unique<JsonValue>(value)) {}
Json::Json(std::string_view value) : value_(std::make_unique<JsonValue>(value)) {}
Json::Json(const Json& other) : value_(std::make_unique<JsonValue>(*other.value_)) {}
Json::~Json() = default;

Json::Json(double value) : value_(std::make_unique<JsonValue>(value)) {
  if (std::isinf(value)) *value_ = value > 0 ? "inf" : "-inf";
  if (std::isnan(value)) *value_ = "nan";
}

Json& Json::set(const std::string& key, const Json& value) {
  (*value_)[key] = *value.value_;
  return *this;
}

Json& Json::push(const Json& value) {
  value_->push_back(*value.value_);
  return *this;
}

// A file's name need not be UTF-8.
std::string Json::text() const { return value_->dump(-1, ' ', false, JsonValue::error_handler_t::replace); }

void Json::print() const { fmt::print("{}\n", text()); }

}  // namespace kiln::runtime
