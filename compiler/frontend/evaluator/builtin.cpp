#include "compiler/frontend/evaluator/builtin.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/frontend/evaluator/operands.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {
namespace {

Value readDefault(std::string_view text) {
  if (text.starts_with('"')) return std::string(text.substr(1, text.size() - 2));
  return readConstant(text).value_or(ast::None{});
}

/// Widens the halves among the arguments. If those are the only floats with a dtype, gives their kind.
std::optional<numpy::Kind> widenHalves(numpy::Builder& b, Arguments& arguments) {
  Arrays floats;
  for (const Argument& argument : arguments)
    for (const Array& x : tensorsOf(argument.value))
      if (isFloat(x.dtype()) && !x.weak()) floats.push_back(x);
  if (std::ranges::none_of(floats, ir::isHalf, &Array::dtype)) return std::nullopt;
  for (Argument& argument : arguments) {
    Arrays tensors = tensorsOf(argument.value);
    for (Array& x : tensors) x = widen(b, x);
    argument.value = withTensors(argument.value, tensors);
  }
  const numpy::Kind kind = commonKind(b, floats);
  return isHalf(kind.dtype) ? std::optional(kind) : std::nullopt;
}

}  // namespace

Builtin::Builtin(std::string_view signature, Implementation run)
    : name(signature.substr(0, signature.find('('))), run(run) {
  for (size_t begin = name.size() + 1; begin + 1 < signature.size();) {
    const std::string_view parameter = signature.substr(begin, signature.find_first_of(",)", begin) - begin);
    begin += parameter.size() + 2;
    const size_t equals = parameter.find('=');
    if (parameter == "*") {
      restAt = parameters.size();
    } else {
      parameters.push_back({parameter.substr(0, equals), equals != std::string_view::npos});
      defaults.push_back(parameters.back().isOptional ? readDefault(parameter.substr(equals + 1)) : Value());
    }
  }
}

const Builtin* findBuiltin(std::string_view name) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, const Builtin*> byName;
    for (const Builtin& builtin : builtins()) byName.emplace(builtin.name, &builtin);
    return byName;
  }();
  const auto found = kByName.find(name);
  return found == kByName.end() ? nullptr : found->second;
}

Value callBuiltin(Context& c, const Builtin& builtin, Arguments arguments) {
  const std::optional<numpy::Kind> half = builtin.widensHalves ? widenHalves(c.b, arguments) : std::nullopt;
  Value result = builtin.run(BuiltinCall(c, builtin, std::move(arguments)));
  if (!half) return result;
  Arrays tensors = tensorsOf(result);
  for (Array& x : tensors)
    if (x.kind() == workingKind(*half)) x = cast(c.b, x, *half);
  return withTensors(result, tensors);
}

BuiltinCall::BuiltinCall(Context& c, const Builtin& builtin, Arguments arguments)
    : c(c), b(c.b), builtin_(builtin) {
  const auto isNamed = [](const Argument& argument) { return !argument.keyword.empty(); };
  const auto firstNamed = std::find_if(arguments.begin(), arguments.end(), isNamed);
  const size_t positional = firstNamed - arguments.begin();
  if (builtin.restAt && positional > *builtin.restAt) {
    rest_.assign(arguments.begin() + *builtin.restAt, firstNamed);
    arguments.erase(arguments.begin() + *builtin.restAt, firstNamed);
  } else if (positional > 1 && firstNamed[-1].value.as<ir::DType>() &&
             positional <= builtin.parameters.size() && builtin.parameters.back().name == "dtype") {
    firstNamed[-1].keyword = "dtype";  // It is last however many others are given, as in `arange(5, f32)`.
  }
  const std::vector<const Argument*> given =
      matchArguments(c, builtin.name, {}, builtin.parameters, arguments);
  for (size_t i = 0; i < given.size(); ++i)
    named_.push_back({builtin.parameters[i].name, given[i] ? given[i]->value : builtin.defaults[i],
                      given[i] ? given[i]->span : b.origin.span});
}

const Argument& BuiltinCall::argument(std::string_view name) const {
  for (const Argument& argument : named_)
    if (argument.keyword == name) return argument;
  throw InternalError("`{}` has no parameter `{}`", builtin_.name, name);
}

template <class Convert>
decltype(auto) BuiltinCall::take(std::string_view name, Convert convert) const {
  const Argument& given = argument(name);
  const Setting<Span> here = c.at(given.span);
  return convert(b, given.value, fmt::format("`{}` of `{}`", name, builtin_.name));
}

Array BuiltinCall::array(std::string_view name) const {
  return take(name, [](numpy::Builder& b, const Value& value, std::string_view what) {
    return toArray(b, value, what);
  });
}

std::optional<Array> BuiltinCall::optionalArray(std::string_view name) const {
  return has(name) ? std::optional(array(name)) : std::nullopt;
}

Arrays BuiltinCall::arrays(std::string_view name) const {
  return take(name, [](numpy::Builder& b, const Value& value, std::string_view what) {
    if (!value.items() || value.items()->empty())
      throw mustBe(b, what, "a list of tensors, as in `[a, b]`", value);
    Arrays arrays;
    for (const Value& item : *value.items()) arrays.push_back(toArray(b, item, "each item"));
    return arrays;
  });
}

ir::Size BuiltinCall::size(std::string_view name) const { return take(name, toSize); }
ir::Shape BuiltinCall::shape(std::string_view name) const { return take(name, toShape); }
int64_t BuiltinCall::integer(std::string_view name) const { return take(name, toInteger); }
double BuiltinCall::number(std::string_view name) const { return take(name, toNumber); }
bool BuiltinCall::flag(std::string_view name) const { return take(name, toFlag); }
const std::string& BuiltinCall::text(std::string_view name) const { return take(name, toText); }

ir::DType BuiltinCall::dtype() const {
  if (value("dtype").array() && builtin_.parameters.front().name == "shape")
    throw b.error("a shape is one list: write `{}([rows, columns])`", builtin_.name);
  return take("dtype", toDType);
}

std::vector<int64_t> BuiltinCall::integers(std::string_view name) const {
  return take(name, [](numpy::Builder& b, const Value& value, std::string_view what) {
    std::vector<int64_t> integers;
    for (const Value& item : itemsOrSelf(value)) integers.push_back(toInteger(b, item, what));
    return integers;
  });
}

int BuiltinCall::axis(int rank, std::string_view name) const { return normalizeAxis(b, integer(name), rank); }

ir::Axes BuiltinCall::axes(int rank) const {
  if (!has("axis")) return ir::axisRange(0, rank);
  ir::Axes axes = normalizeAxes(b, integers("axis"), rank);
  std::ranges::sort(axes);
  return axes;
}

}  // namespace kiln::frontend
