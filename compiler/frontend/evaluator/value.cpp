#include "compiler/frontend/evaluator/value.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "compiler/frontend/evaluator/builtin.h"
#include "compiler/frontend/evaluator/environment.h"
#include "compiler/frontend/limits.h"
#include "compiler/frontend/syntax/number.h"
#include "compiler/support/overloaded.h"

namespace kiln::frontend {
namespace {

void appendTensors(const Value& value, Arrays& tensors) {
  if (value.array()) tensors.push_back(*value.array());
  if (value.items())
    for (const Value& item : *value.items()) appendTensors(item, tensors);
}

Value replaceTensors(const Value& value, Arrays::const_iterator& next) {
  if (const Array* array = value.array()) {
    const Array& replacement = *next++;
    return replacement == *array ? value : Value(replacement);
  }
  if (!value.items()) return value;
  Values items;
  for (const Value& item : *value.items()) items.push_back(replaceTensors(item, next));
  List list = *value.as<List>();
  list.items = std::make_shared<const Values>(std::move(items));
  return list;
}

std::string describeCallable(const Callable& callable) {
  const auto* function = callable.declaration->as<ast::Function>();
  const char* kind = !function                                          ? "layer"
                     : function->kind == ast::Function::Kind::Optimizer ? "optimizer"
                                                                        : "function";
  return fmt::format("the {} `{}`", kind, callable.declaration->name.text);
}

}  // namespace

void checkListLength(const numpy::Builder& b, int64_t length) {
  if (length > kMaxListLength)
    throw b.error("a list of {} items is too long: the limit is {}", length, kMaxListLength)
        .note({},
              "a list is unrolled while compiling; for long sequences use tensors, or a `for` over `range`");
}

Value makeList(const numpy::Builder& b, Values items) {
  List list{nullptr, static_cast<int64_t>(items.size()), 1};
  for (const Value& item : items) {
    if (const auto* inner = item.as<List>()) {
      list.weight += inner->weight;
      list.depth = std::max(list.depth, inner->depth + 1);
    }
  }
  checkListLength(b, list.weight);
  if (list.depth > kMaxSyntaxDepth)
    throw b.error("lists are nested too deeply: the limit is {} levels", kMaxSyntaxDepth);
  list.items = std::make_shared<const Values>(std::move(items));
  return list;
}

std::string describe(const Value& value) {
  using Text = std::string;
  return std::visit(
      Overloaded{
          [](Nothing) -> Text { return "nothing"; },
          [](ast::None) -> Text { return "None"; },
          [](ast::Ellipsis) -> Text { return "`...`"; },
          [](const Tensor& tensor) { return tensor.array.str(); },
          [](const List& list) { return fmt::format("a list of {}", list.items->size()); },
          [](const std::string&) -> Text { return "a string"; },
          [](ir::DType dtype) { return fmt::format("the dtype `{}`", nameOf(dtype)); },
          [](const numpy::Range&) -> Text { return "a range (the tensor is `arange`)"; },
          [](const DataRange&) -> Text { return "a range whose length is data"; },
          [](const Callback& callback) { return fmt::format("the function `{}`", callback.name); },
          [](const Callable& callable) { return describeCallable(callable); },
          [](const Builtin* builtin) { return fmt::format("the function `{}`", builtin->name); },
          [](Namespace* space) {
            return space->isInstance()
                       ? fmt::format("an instance of `{}`", space->layer.declaration->name.text)
                       : fmt::format("the module `{}`", space->path);
          },
          [](const Optimizer& optimizer) { return describeCallable(optimizer.rule); },
          [](const Distribution&) -> Text {
            return "a random initial value, which only a param or state can take";
          },
          [](Device) -> Text { return "a device"; },
          [](StoredName) -> Text { return "a param or state"; },
          [](DimName) -> Text { return "a dim"; },
      },
      value.content);
}

bool sameStructure(const Value& first, const Value& second) {
  if (first.content.index() != second.content.index()) return false;
  return std::visit(
      [&]<class T>(const T& own) {
        const T& other = *second.as<T>();
        if constexpr (std::is_same_v<T, List>) {
          return std::equal(own.items->begin(), own.items->end(), other.items->begin(), other.items->end(),
                            sameStructure);
        } else if constexpr (std::equality_comparable<T>) {
          return own == other;
        } else {
          return std::is_same_v<T, Tensor> || std::is_empty_v<T>;
        }
      },
      first.content);
}

Arrays tensorsOf(const Value& value) {
  Arrays tensors;
  appendTensors(value, tensors);
  return tensors;
}

Value withTensors(const Value& value, const Arrays& tensors) {
  auto next = tensors.begin();
  return replaceTensors(value, next);
}

bool holdsRunTimeState(const Value& value) {
  if (value.items()) return std::ranges::any_of(*value.items(), holdsRunTimeState);
  const auto* callable = value.as<Callable>();
  return (callable && callable->home->closure) || value.as<Callback>() || value.as<DataRange>() ||
         value.as<Optimizer>();
}

Array zerosLike(numpy::Builder& b, const Array& x) {
  return x.type() == ir::Type{ir::DType::Bool, {}} ? Array::ofBool(false) : zeros(b, x.shape(), x.kind());
}

std::optional<Value> readConstant(std::string_view text) {
  if (const std::optional<ir::DType> dtype = ir::dtypeNamed(text)) return *dtype;
  if (text == "true" || text == "false") return Array::ofBool(text == "true");
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const double sign = negative ? -1 : 1;
  if (text == "pi") return Array::ofFloat(sign * std::numbers::pi);
  if (text == "inf") return Array::ofFloat(sign * std::numeric_limits<double>::infinity());
  if (text == "nan") return Array::ofFloat(std::numeric_limits<double>::quiet_NaN());
  if (text.find_first_of("0123456789.") != 0) return std::nullopt;
  try {
    return std::visit(Overloaded{[](int64_t number) { return Array::ofSize(number); },
                                 [](double number) { return Array::ofFloat(number); }},
                      readNumber(text, negative, {}));
  } catch (const Diagnostic&) {
    return std::nullopt;
  }
}

}  // namespace kiln::frontend
