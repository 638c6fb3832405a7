#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

namespace kiln::runtime {

/// A value in one of Python's pickles. Nothing is imported or run: a call is only recorded.
struct PickledValue {
  enum class Kind { Other, Integer, Text, Global, Sequence, Dict, Call, PersistentId };

  Kind kind = Kind::Other;
  int64_t integer = 0;
  std::string_view text;                   ///< Of a global, its name without the module's.
  std::vector<const PickledValue*> parts;  ///< A call's function and arguments, or the id.
  std::vector<const PickledValue*> items;  ///< Of a dict, or a call that makes one, keys and values in turn.
};

/// Reads the pickles of a text one after another. Values may form cycles, and last as long as this and the
/// text.
class Unpickler {
 public:
  /// Messages call it `name`.
  Unpickler(std::string_view text, std::string_view name) : text_(text), name_(name) {}

  const PickledValue& next();
  size_t position() const { return position_; }
  /// All that have been read.
  const std::deque<PickledValue>& values() const { return values_; }

 private:
  class Machine;

  std::string_view text_;
  std::string_view name_;
  size_t position_ = 0;
  std::deque<PickledValue> values_;
};

}  // namespace kiln::runtime
