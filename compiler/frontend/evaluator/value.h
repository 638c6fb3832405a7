#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "compiler/frontend/syntax/ast.h"
#include "compiler/numpy/indexing.h"
#include "compiler/numpy/making.h"

namespace kiln::frontend {

using numpy::Array;
using numpy::Arrays;

struct Argument;
struct Builtin;
struct Namespace;
struct Value;
using Arguments = std::vector<Argument>;
using Values = std::vector<Value>;

/// What a function without a `return` gives.
struct Nothing {};

/// Numbers, bools and sizes are tensors too.
struct Tensor {
  Array array;
  int stored = -1;  // The param or state that it was read from, in `ir::Module::stored`.
};

struct List {
  std::shared_ptr<const Values> items;
  int64_t weight;  // Its items, with those of the lists inside it.
  int depth;
};

/// A function, an optimizer or a layer, and where its body looks up names.
struct Callable {
  const ast::Declaration* declaration;
  Namespace* home;
  bool operator==(const Callable&) const = default;
};

/// A function of one tensor that the compiler hands to the user's code, such as the `apply` of `implicit`.
struct Callback {
  std::string_view name;
  std::shared_ptr<const std::function<Array(const Array&)>> run;
  bool operator==(const Callback&) const = default;
};

/// A range whose bounds are data. Only a `for` can step along it.
struct DataRange {
  Array start;
  Array step;
  Array count;        // An i64 that is not negative.
  ir::Size capacity;  // The most that it can be.
};

/// `adam(lr=0.1)`, which waits for a param and its gradient.
struct Optimizer {
  Callable rule;
  std::shared_ptr<const Arguments> settings;
  bool operator==(const Optimizer&) const = default;
};

/// `normal()`, `uniform(low, high)`, `glorot()` or `he()`.
struct Distribution {
  enum class Kind { Normal, Uniform, Glorot, He };
  Kind kind;
  double offset = 0;
  double scale = 1;
};

struct Device {
  int index;  // In `ir::Module::devices`.
  bool operator==(const Device&) const = default;
};

/// What the name of a param, state or dim is bound to. Looking the name up gives the current value instead.
struct StoredName {
  int index;
};
struct DimName {
  std::string_view name;
};

/// What an expression gives while compiling. A `Namespace` is a module, or an instance of a layer.
struct Value {
  std::variant<Nothing, ast::None, ast::Ellipsis, Tensor, List, std::string, ir::DType, numpy::Range,
               DataRange, Callable, Callback, const Builtin*, Namespace*, Optimizer, Distribution, Device,
               StoredName, DimName>
      content;

  Value() = default;
  Value(Array array) : content(Tensor{std::move(array)}) {}
  template <class T>
    requires std::is_constructible_v<decltype(content), T>
  Value(T alternative) : content(std::move(alternative)) {}

  template <class T>
  const T* as() const {
    return std::get_if<T>(&content);
  }
  const Array* array() const { return as<Tensor>() ? &as<Tensor>()->array : nullptr; }
  const Values* items() const { return as<List>() ? as<List>()->items.get() : nullptr; }
};

struct Argument {
  std::string_view keyword;  // Empty if it is given by position.
  Value value;
  Span span;
};

/// Each throws past the limits on lists.
Value makeList(const numpy::Builder& b, Values items);
void checkListLength(const numpy::Builder& b, int64_t length);

/// For messages: "f32[3]", "a list of 2", "the function `f`".
std::string describe(const Value& value);

/// Whether the two are alike in everything but their tensors.
bool sameStructure(const Value& first, const Value& second);
/// The tensors of a value and of the lists inside it, in order.
Arrays tensorsOf(const Value& value);
/// The value with other tensors in their places.
Value withTensors(const Value& value, const Arrays& tensors);

/// Whether the value refers to tensors that `tensorsOf` does not give, as a nested function does. It cannot
/// leave the region that it was made in.
bool holdsRunTimeState(const Value& value);
/// Of the same kind and shape.
Array zerosLike(numpy::Builder& b, const Array& x);

/// A number, bool or dtype as it is written, without any expression around it.
std::optional<Value> readConstant(std::string_view text);

}  // namespace kiln::frontend
