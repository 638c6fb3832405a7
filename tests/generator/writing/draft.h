#pragma once

#include <functional>

#include "tests/generator/choices.h"
#include "tests/generator/program.h"

namespace kiln::generator {

using ir::DType;
using ir::Shape;
using ir::Size;
using ir::Type;

struct Variable {
  enum class Kind : uint8_t { Local, Fixed, Param, State };

  std::string name;
  Type type;
  Kind kind = Kind::Local;
  bool isRead = false;  // Since it was last assigned.

  bool isStored() const { return kind == Kind::Param || kind == Kind::State; }
};

/// A program that is being written: what is in scope, and how large its tensors may be.
class Draft : public Choices {
 public:
  explicit Draft(uint64_t seed);

  /// The extremes of a size over the program's calls.
  int64_t least(const Size& size) const;
  int64_t most(const Size& size) const;
  /// Whether such a tensor is cheap enough to interpret here, with `factor` times the usual elements.
  bool fits(const Shape& shape, int factor = 1) const;

  /// A size for one more axis of a tensor. A program has few sizes, so that its tensors often match.
  Size sizeBeside(const Shape& shape, int64_t atLeast = 0, int64_t atMost = INT64_MAX);
  Shape anyShape();
  Shape constantShape();
  Type anyType();

  std::string newName(std::string_view stem) { return std::string(stem) + std::to_string(++names_); }
  /// A name for a declaration, which differs from those of all other programs.
  std::string newGlobalName(std::string_view stem) { return program.entryName() + "_" + newName(stem); }
  Variable addArgument(const Type& type);
  Variable addStored(const Type& type);

  /// One of the variables in scope that are wanted and fit, and more likely a recent one.
  std::optional<Variable> find(const std::function<bool(const Variable&)>& isWanted);
  void setRead(const std::string& name, bool isRead);

  Program program;
  DType real;     // Of most floats.
  bool isSmooth;  // Its derivatives must be true ones, so that finite differences can check them.
  bool isLarge;   // It has enough work for tiles and threads.
  std::vector<Variable> locals;
  std::vector<Variable> globals;  // Arguments, params and state.
  int64_t repeats = 1;            // How often the code that is being written can run.
  int nesting = 0;

 private:
  void chooseSizes();

  std::vector<Size> sizes_;
  int names_ = 0;
};

}  // namespace kiln::generator
