#pragma once

#include <string>
#include <string_view>

#include "compiler/interpreter/interpreter.h"

namespace kiln::loops {

/// A program with one entry, compiled as far as some pass.
class Model {
 public:
  /// With `optimize` off, only the required passes run.
  Model(const std::string& text, std::string_view lastPass, bool optimize = true);

  const ir::Function& function() const { return module_.functions.front(); }

  /// Interprets it on seeded arguments: floats in (-1, 1), and integers from 0 to 2.
  interpreter::Outcome run(const interpreter::Symbols& symbols) const;

  /// One letter for each loop, tile and product, with brackets for what is inside: `L` is a loop, `P` a
  /// parallel tile, `T` a serial one, `m` a matrix product, `c` a convolution and `k` a `Pack`.
  std::string outline() const;

 private:
  ir::Module module_;
};

void expectSameResults(const interpreter::Outcome& found, const interpreter::Outcome& expected);

}  // namespace kiln::loops
