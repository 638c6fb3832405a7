#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "compiler/interpreter/interpreter.h"
#include "compiler/support/target.h"

namespace kiln::loops {

/// What the loop passes have made of a function. Replays count, since they are code.
struct Structure {
  bool runsInParallel = false;  // Some tiles are shared between threads.
  bool batchesSteps = false;    // Some loop runs in chunks, with work before or after each.
  bool tilesForCache = false;   // A thread goes through its rows a few at a time.
  bool tilesSteps = false;      // A step of a loop has tiles of its own.
  int productsInSteps = 0;      // Matrix products and convolutions that a loop repeats at each step,
  int otherProducts = 0;        // and the rest.
  int packedMatrices = 0;

  static Structure of(const ir::Function& function);
  bool operator==(const Structure&) const = default;
};

void PrintTo(const Structure& structure, std::ostream* out);  // NOLINT(readability-identifier-naming)

/// A program with one entry, compiled as far as some pass.
class Model {
 public:
  /// With `optimize` off, only the required passes run.
  Model(const std::string& text, std::string_view lastPass, bool optimize = true, const Target& target = {});
  Model(ir::Module module, std::string_view lastPass, bool optimize = true, const Target& target = {});

  const ir::Function& function() const { return module_.functions.front(); }

  /// Interprets it on seeded arguments: floats in (-1, 1), and integers from 0 to 2.
  interpreter::Outcome run(const interpreter::Symbols& symbols) const;

  Structure structure() const { return Structure::of(function()); }

 private:
  ir::Module module_;
};

void expectSameResults(const interpreter::Outcome& found, const interpreter::Outcome& expected);

}  // namespace kiln::loops
