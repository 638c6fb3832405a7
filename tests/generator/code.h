#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/type.h"

namespace kiln::generator {

/// Source text as a tree, which says enough to shrink it.
struct Code {
  /// Each `$` in the pattern stands for the next part.
  Code(std::string pattern = "", std::vector<Code> parts = {})
      : pattern(std::move(pattern)), parts(std::move(parts)) {}
  Code(const char* text) : pattern(text) {}
  Code(int number) : pattern(std::to_string(number)) {}
  Code(const ir::Size& size);
  Code(const ir::Shape& shape) : pattern(ir::toString(shape)) {}
  Code(ir::DType dtype) : pattern(ir::nameOf(dtype)) {}

  /// Parts with a separator between them, of which any may be left out.
  static Code list(std::string separator, std::vector<Code> parts = {});
  /// `[1, 2]`.
  static Code numbers(const std::vector<int>& numbers);

  std::string text() const;

  std::string pattern;
  std::vector<Code> parts;
  bool isList = false;
  std::optional<ir::Type> type;  // Any other expression of this type could stand here.
};

}  // namespace kiln::generator
