#pragma once

#include "compiler/frontend/evaluator/arguments.h"

namespace kiln::frontend {

class BuiltinCall;

struct Builtin {
  using Implementation = Value (*)(const BuiltinCall&);

  /// The signature is as a `fn` would have it: `sum(x, axis=None)`. A `*` stands for any further positional
  /// arguments.
  Builtin(std::string_view signature, Implementation run);

  std::string_view name;
  std::vector<ParameterForm> parameters;
  Values defaults;
  std::optional<size_t> restAt;  // The place of the `*`.
  Implementation run;
  /// It takes halves as f32, and rounds its results once, however many operations it is made of.
  bool widensHalves = false;
};

const std::vector<Builtin>& builtins();
const Builtin* findBuiltin(std::string_view name);
Value callBuiltin(Context& c, const Builtin& builtin, Arguments arguments);

/// The arguments of one call by name. Each accessor throws unless the argument is what it asks for.
class BuiltinCall {
 public:
  BuiltinCall(Context& c, const Builtin& builtin, Arguments arguments);

  Context& c;
  numpy::Builder& b;

  const Argument& argument(std::string_view name) const;
  const Value& value(std::string_view name) const { return argument(name).value; }
  bool has(std::string_view name) const { return !value(name).as<ast::None>(); }
  const Arguments& rest() const { return rest_; }

  Array array(std::string_view name) const;
  std::optional<Array> optionalArray(std::string_view name) const;
  /// A list of at least one.
  Arrays arrays(std::string_view name) const;
  ir::Size size(std::string_view name) const;
  ir::Shape shape(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  /// An integer or a list of them.
  std::vector<int64_t> integers(std::string_view name) const;
  double number(std::string_view name) const;
  bool flag(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  ir::DType dtype() const;
  /// That of the argument `dtype`, or `otherwise` if it is left out.
  numpy::Kind kindOr(numpy::Kind otherwise) const { return has("dtype") ? numpy::Kind{dtype()} : otherwise; }

  int axis(int rank, std::string_view name = "axis") const;
  /// The argument `axis` in increasing order: an axis, a list of them, or None for all.
  ir::Axes axes(int rank) const;

 private:
  template <class Convert>
  decltype(auto) take(std::string_view name, Convert convert) const;

  const Builtin& builtin_;
  Arguments named_;  // One for each parameter.
  Arguments rest_;
};

}  // namespace kiln::frontend
